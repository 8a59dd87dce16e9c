//! The server's own `GET_LOCK`, which lives in its memory.

use anyhow::{Result, ensure};
use sqlx::{Connection, MySqlConnection};

use super::with_own_connections;
use crate::race::{Locker, Outcome, race};
use crate::workload::Plan;

pub async fn run(url: &str, plan: Plan) -> Result<Outcome> {
    let get_lock = |connection| GetLock { connection };
    race(with_own_connections(url, plan, get_lock).await?, plan).await
}

struct GetLock {
    connection: MySqlConnection,
}

impl GetLock {
    async fn expect_yes(&mut self, sql: &'static str, name: &str) -> Result<()> {
        let query = sqlx::query_scalar(sql).bind(name);
        let answer: Option<i64> = query.fetch_one(&mut self.connection).await?;
        ensure!(answer == Some(1), "{sql} returned {answer:?}");
        Ok(())
    }
}

impl Locker for GetLock {
    type Held = ();

    async fn lock(&mut self, name: &str) -> Result<()> {
        self.expect_yes("SELECT GET_LOCK(?, 3600)", name).await
    }

    async fn unlock(&mut self, name: &str, (): ()) -> Result<()> {
        self.expect_yes("SELECT RELEASE_LOCK(?)", name).await
    }

    async fn close(self) -> Result<()> {
        Ok(self.connection.close().await?)
    }
}
