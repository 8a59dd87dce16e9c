//! mylock's stored procedures, with the driver and the connections of the hand-made table.

use anyhow::{Context, Result, ensure};
use sqlx::mysql::MySqlArguments;
use sqlx::query::Query;
use sqlx::{Connection, MySql, MySqlConnection, Row};

use super::with_own_connections;
use crate::race::{Locker, Outcome, race};
use crate::workload::Plan;

pub async fn run(url: &str, plan: Plan) -> Result<Outcome> {
    race(with_own_connections(url, plan, Calls).await?, plan).await
}

struct Calls(MySqlConnection);

impl Calls {
    /// Reads a call to its end, and returns its one value.
    async fn answer(&mut self, call: Query<'_, MySql, MySqlArguments>) -> Result<Option<i64>> {
        let rows = call.fetch_all(&mut self.0).await?;
        let row = rows.first().context("a call returned no row")?;
        Ok(row.try_get_unchecked(0)?)
    }
}

impl Locker for Calls {
    /// The token.
    type Held = i64;

    async fn lock(&mut self, name: &str) -> Result<i64> {
        let call = sqlx::query("CALL mylock_acquire(?, 'bench', 60, 3600)").bind(name);
        self.answer(call).await?.context("the lock stayed busy")
    }

    async fn unlock(&mut self, name: &str, token: i64) -> Result<()> {
        let call = sqlx::query("CALL mylock_release(?, ?)");
        let held = self.answer(call.bind(name).bind(token)).await?;
        ensure!(held == Some(1), "the SQL calls lost a lock");
        Ok(())
    }

    async fn close(self) -> Result<()> {
        Ok(self.0.close().await?)
    }
}
