//! The sealed traits, for sqlx 0.9.

use sqlx::{AssertSqlSafe, Executor, MySql, MySqlPool};

use super::fence::{Pool, Transaction, sealed};
use crate::error::{Error, ErrorKind, Result};
use crate::store::mysql::{classify, error_number, sql};

/// The savepoint, or the procedure, is not there.
const DOES_NOT_EXIST: u16 = 1305;

fn explain(error: sqlx::Error) -> Error {
    classify(&error, "the transaction's server", "of the locks")
}

impl Transaction for sqlx::Transaction<'_, MySql> {}

impl sealed::Transaction for sqlx::Transaction<'_, MySql> {
    async fn run(&mut self, statement: String) -> Result<()> {
        let done = self.execute(sqlx::raw_sql(AssertSqlSafe(statement))).await;
        done.map(drop).map_err(explain)
    }

    async fn finish(mut self, commit: bool) -> Result<()> {
        if !commit {
            return self.rollback().await.map_err(explain);
        }
        // After a rollback on the server, sqlx's own commit would report success.
        match self.execute(sqlx::raw_sql(sql("same_transaction"))).await {
            Ok(_) => self.commit().await.map_err(explain),
            Err(error) if error_number(&error) == Some(DOES_NOT_EXIST) => Err(Error::new(
                ErrorKind::Lost,
                "the transaction had ended before its commit, and its lock with it; run it again",
            )),
            Err(error) => Err(explain(error)),
        }
    }
}

impl Pool for MySqlPool {
    type Transaction = sqlx::Transaction<'static, MySql>;
}

impl sealed::Pool<sqlx::Transaction<'static, MySql>> for MySqlPool {
    async fn start(&self) -> Result<sqlx::Transaction<'static, MySql>> {
        self.begin().await.map_err(explain)
    }
}
