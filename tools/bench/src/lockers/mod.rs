//! The ways to lock on a SQL server.

pub mod calls;
pub mod getlock;
pub mod hand_made;
pub mod library;

use anyhow::Result;
use futures_util::future::try_join_all;
use sqlx::mysql::MySqlConnectOptions;
use sqlx::{ConnectOptions, MySqlConnection};

use crate::workload::Plan;

pub async fn connect(url: &str) -> Result<MySqlConnection> {
    let options: MySqlConnectOptions = url.parse()?;
    Ok(options.disable_statement_logging().connect().await?)
}

/// Makes each task's locker from a connection of its own.
async fn with_own_connections<L>(
    url: &str,
    plan: Plan,
    locker: impl Fn(MySqlConnection) -> L,
) -> Result<Vec<L>> {
    let open = async |_| Ok(locker(connect(url).await?));
    try_join_all((0..plan.tasks).map(open)).await
}
