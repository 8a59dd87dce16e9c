//! A task's own connection, as an application would have it beside its mylock client.

use std::time::Duration;

use anyhow::Result;
use sqlx::mysql::{MySqlConnectOptions, MySqlPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, MySqlConnection, MySqlPool, Row, raw_sql};
use tokio::time::timeout;

/// How long one piece of work may take before its connection is given up.
pub(super) const PATIENCE: Duration = Duration::from_secs(8);

/// Moves to the next node after every failure, so replicas get their share of requests too.
pub(super) struct Session<'a> {
    nodes: &'a [String],
    node: usize,
    pool: Option<MySqlPool>,
}

impl<'a> Session<'a> {
    pub(super) fn new(nodes: &'a [String]) -> Self {
        Self {
            nodes,
            node: 0,
            pool: None,
        }
    }

    /// Runs `work` with a pool of one connection, which is closed if the work fails.
    pub(super) async fn with_pool(&mut self, work: impl AsyncFnOnce(&MySqlPool) -> Result<()>) {
        let outcome = timeout(2 * PATIENCE, async {
            let pool = match self.pool.take() {
                Some(pool) => pool,
                None => open(&self.nodes[self.node]).await?,
            };
            work(&pool).await.map(|()| pool)
        });
        match outcome.await {
            Ok(Ok(pool)) => self.pool = Some(pool),
            _ => self.node = (self.node + 1) % self.nodes.len(),
        }
    }
}

async fn open(url: &str) -> Result<MySqlPool> {
    let options = url
        .parse::<MySqlConnectOptions>()?
        .disable_statement_logging();
    let pool = MySqlPoolOptions::new()
        .max_connections(1)
        .acquire_timeout(Duration::from_secs(1));
    Ok(pool.connect_with(options).await?)
}

/// Runs statements of the workload's own making, and returns the first value that they give.
pub(super) async fn number(
    connection: &mut MySqlConnection,
    sql: String,
) -> sqlx::Result<Option<i64>> {
    let rows = connection.fetch_all(raw_sql(AssertSqlSafe(sql))).await?;
    rows.first()
        .map_or(Ok(None), |row| row.try_get_unchecked(0))
}
