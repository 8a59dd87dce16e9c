//! Redis: `SET NX PX`, and a script that deletes the key if it is still ours.

use std::ops::RangeInclusive;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use mylock_testkit::Port;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, InfoDict, Script};
use tokio::time::sleep;

use super::daemon::Daemon;
use crate::race::{Locker, Outcome, race};
use crate::workload::Plan;

const TTL_MS: u32 = 30_000;
/// Random, and long enough that the waiters' tries do not take the processor from the holder.
const RETRY_AFTER_MS: RangeInclusive<u64> = 1..=20;

static CHECKED_DELETE: LazyLock<Script> = LazyLock::new(|| {
    Script::new("return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0")
});

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    Stock,
    EveryWrite,
}

/// The server, and its version.
pub async fn start(durability: Durability) -> Result<(Daemon, String)> {
    let port = Port::reserve();
    let mut command = Command::new("redis-server");
    command.args(["--bind", "127.0.0.1", "--port", &port.number().to_string()]);
    if durability == Durability::EveryWrite {
        command.args(["--appendonly", "yes", "--appendfsync", "always"]);
    }
    let redis = Daemon::start(&mut command, port, &[]).await?;
    let mut connection = connect(&redis.address()).await?;
    let info: InfoDict = redis::cmd("INFO").query_async(&mut connection).await?;
    let version: String = info.get("redis_version").context("Redis has no version")?;
    Ok((redis, format!("Redis {version}")))
}

pub async fn run(address: &str, plan: Plan) -> Result<Outcome> {
    let clients = try_join_all((0..plan.clients).map(|_| connect(address))).await?;
    let lockers = plan.deal(&clients);
    let lockers = lockers.map(|connection| RedisLock { connection });
    race(lockers.collect(), plan).await
}

/// One connection pipelines the commands of all its tasks, which then share flushes.
async fn connect(address: &str) -> Result<MultiplexedConnection> {
    let client = Client::open(format!("redis://{address}"))?;
    let patient = AsyncConnectionConfig::new()
        .set_connection_timeout(None)
        .set_response_timeout(None);
    let connection = client.get_multiplexed_async_connection_with_config(&patient);
    Ok(connection.await?)
}

struct RedisLock {
    connection: MultiplexedConnection,
}

impl Locker for RedisLock {
    /// The random value in the key.
    type Held = u64;

    async fn lock(&mut self, name: &str) -> Result<u64> {
        let value = fastrand::u64(..);
        let mut set = redis::cmd("SET");
        set.arg((name, value, "NX", "PX", TTL_MS));
        while !set.query_async::<bool>(&mut self.connection).await? {
            sleep(Duration::from_millis(fastrand::u64(RETRY_AFTER_MS))).await;
        }
        Ok(value)
    }

    async fn unlock(&mut self, name: &str, value: u64) -> Result<()> {
        let mut delete = CHECKED_DELETE.key(name);
        let deleted: bool = delete.arg(value).invoke_async(&mut self.connection).await?;
        ensure!(deleted, "Redis lost a lock");
        Ok(())
    }
}
