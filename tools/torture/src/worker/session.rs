//! A task's own connection, as an application would have it beside its mylock client.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sqlx::mysql::{MySqlConnectOptions, MySqlPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, MySqlConnection, MySqlPool, Row, raw_sql};
use tokio::time::timeout;

use super::dice::Dice;

/// How long one piece of work may take before its connection is given up.
pub(super) const PATIENCE: Duration = Duration::from_secs(8);

/// How long a connection to a cluster is kept, since the other clients may move.
const VISIT: Duration = Duration::from_secs(2);
const IS_READ_ONLY: &str = "SELECT @@read_only + 0";
pub const IS_CHOSEN_NODE: &str = include_str!("../../sql/is_chosen_node.sql");

/// Uses the node that the library does, and now and then a read-only one.
pub(super) struct Session<'a> {
    nodes: &'a [String],
    dice: Dice,
    link: Option<Link>,
}

struct Link {
    pool: MySqlPool,
    until: Option<Instant>,
}

impl<'a> Session<'a> {
    pub(super) fn new(nodes: &'a [String], dice: Dice) -> Self {
        Self {
            nodes,
            dice,
            link: None,
        }
    }

    /// Runs `work` with a pool of one connection, which is closed if the work fails.
    pub(super) async fn with_pool(&mut self, work: impl AsyncFnOnce(&MySqlPool) -> Result<()>) {
        let link = match self.link.take() {
            Some(link) if link.until.is_none_or(|until| Instant::now() < until) => Some(link),
            _ => self.connect().await,
        };
        if let Some(link) = link
            && let Ok(Ok(())) = timeout(2 * PATIENCE, work(&link.pool)).await
        {
            self.link = Some(link);
        }
    }

    async fn connect(&mut self) -> Option<Link> {
        for url in self.nodes {
            if let Ok(Ok((pool, is_read_only))) = timeout(PATIENCE / 4, open(url)).await
                && (!is_read_only || self.dice.one_in(4))
            {
                let until = (self.nodes.len() > 1).then(|| Instant::now() + VISIT);
                return Some(Link { pool, until });
            }
        }
        None
    }
}

async fn open(url: &str) -> Result<(MySqlPool, bool)> {
    let options = url
        .parse::<MySqlConnectOptions>()?
        .disable_statement_logging();
    // A pool would try a dead node again and again.
    let probe = &mut options.connect().await?;
    let is_chosen = number(probe, IS_CHOSEN_NODE.to_owned()).await?;
    ensure!(is_chosen == Some(1), "the clients use another node");
    let is_read_only = number(probe, IS_READ_ONLY.to_owned()).await?;
    let pool = MySqlPoolOptions::new()
        .max_connections(1)
        .acquire_timeout(PATIENCE / 4);
    Ok((pool.connect_lazy_with(options), is_read_only == Some(1)))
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
