//! The sealed traits, for sqlx 0.9.

use sqlx::mysql::MySqlDatabaseError;
use sqlx::{AssertSqlSafe, Executor, MySql, MySqlPool};

use super::fence::{Pool, Transaction, sealed};
use crate::error::{Error, ErrorKind, Result};
use crate::store::mysql::{classify_reply, sql};

/// The savepoint, or the procedure, is not there.
const DOES_NOT_EXIST: u16 = 1305;

fn reply(error: &sqlx::Error) -> Option<&MySqlDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

fn explain(error: sqlx::Error) -> Error {
    let place = "the transaction's server";
    match (reply(&error), &error) {
        (Some(reply), _) => classify_reply(reply.number(), reply.message(), place, "of the locks"),
        (None, sqlx::Error::Configuration(cause)) => {
            Error::invalid(format!("{cause}; check the pool's options"))
        }
        (None, other) => Error::unavailable(format!(
            "cannot talk to {place}: {other}; check the pool and the server"
        )),
    }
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
            Err(error) if reply(&error).is_some_and(|it| it.number() == DOES_NOT_EXIST) => {
                Err(Error::new(
                    ErrorKind::Lost,
                    "the transaction had ended before its commit, and its lock with it; run it again",
                ))
            }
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
