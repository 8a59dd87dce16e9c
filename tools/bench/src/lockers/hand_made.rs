//! The hand-made lock table: `INSERT` into a unique key, retry after 1 ms, `DELETE`.

use std::time::Duration;

use anyhow::{Result, ensure};
use sqlx::mysql::MySqlDatabaseError;
use sqlx::{Connection, MySqlConnection};
use tokio::time::sleep;

use super::with_own_connections;
use crate::race::{Locker, Outcome, race};
use crate::workload::Plan;

pub const TABLE: &str = include_str!("../../sql/hand_made_table.sql");

const RETRY_AFTER: Duration = Duration::from_millis(1);
const DUPLICATE_KEY: u16 = 1062;
const DEADLOCK: u16 = 1213;

pub async fn run(url: &str, plan: Plan) -> Result<Outcome> {
    let locker = |connection| HandMade {
        connection,
        holder: fastrand::u64(..),
    };
    race(with_own_connections(url, plan, locker).await?, plan).await
}

struct HandMade {
    connection: MySqlConnection,
    holder: u64,
}

impl HandMade {
    /// Runs a statement, which sqlx prepares once, until it has changed the row.
    async fn change_row(&mut self, sql: &'static str, name: &str) -> Result<()> {
        loop {
            let query = sqlx::query(sql).bind(name).bind(self.holder);
            match query.execute(&mut self.connection).await {
                Ok(done) => {
                    ensure!(
                        done.rows_affected() == 1,
                        "the hand-made table lost its lock"
                    );
                    return Ok(());
                }
                Err(error) if is_conflict(&error) => sleep(RETRY_AFTER).await,
                Err(error) => return Err(error.into()),
            }
        }
    }
}

fn is_conflict(error: &sqlx::Error) -> bool {
    error
        .as_database_error()
        .and_then(|error| error.try_downcast_ref::<MySqlDatabaseError>())
        .is_some_and(|error| matches!(error.number(), DUPLICATE_KEY | DEADLOCK))
}

impl Locker for HandMade {
    type Held = ();

    async fn lock(&mut self, name: &str) -> Result<()> {
        self.change_row(
            "INSERT INTO hand_made_lock (name, holder) VALUES (?, ?)",
            name,
        )
        .await
    }

    async fn unlock(&mut self, name: &str, (): ()) -> Result<()> {
        self.change_row(
            "DELETE FROM hand_made_lock WHERE name = ? AND holder = ?",
            name,
        )
        .await
    }

    async fn close(self) -> Result<()> {
        Ok(self.connection.close().await?)
    }
}
