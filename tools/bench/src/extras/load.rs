//! The work that several extras give a client.

use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use mylock::{Client, Guard};

use crate::lockers::library::{self, Style};
use crate::workload::{Timing, Workload};

/// Short enough that a client which neglects renewal for a moment loses its locks.
pub const SHORT_TTL: Duration = Duration::from_secs(2);

/// The time of a cycle of `solo` on this client.
pub async fn lone_cycle_ms(client: &Client, timing: Timing) -> Result<f64> {
    let clients = std::slice::from_ref(client);
    let run = library::run_on(clients, Style::Defaults, Workload::Solo.plan(timing));
    Ok(run.await?.cycle_ms())
}

/// Locks `PREFIX/0`, `PREFIX/1` and so on, a thousand at a time and each with a guard of its own.
pub async fn hold(client: &Client, prefix: &str, count: u32) -> Result<Vec<Guard>> {
    let lock = async |index| client.mutex(format!("{prefix}/{index}")).lock().await;
    let locks = stream::iter(0..count).map(lock).buffer_unordered(1000);
    Ok(locks.try_collect().await?)
}
