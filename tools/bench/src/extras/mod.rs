//! Figures of mylock alone. Each is measured by a new process in a new database, so that it sees
//! neither the memory nor the rows that another has left.

mod command;
mod held;
mod overload;
mod waiters;
mod wake;

use std::process::Stdio;
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use futures_util::{StreamExt, TryStreamExt, stream};
use mylock::{Client, Guard};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::timeout;

use crate::args::{Args, name_of};
use crate::figure::Figure;
use crate::lockers::library::{self, Style};
use crate::servers::{Servers, SqlServer};
use crate::system::{System, Vendor};
use crate::workload::{Timing, Workload};

/// Short enough that a client which neglects renewal for a moment loses its locks.
const SHORT_TTL: Duration = Duration::from_secs(2);
/// A worker that takes this much longer than its runs has hung.
const WORKER_LIMIT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Extra {
    /// solo and spread with release().await, interleaved with the table's runs
    AwaitedRelease,
    /// From a release to the grant of another client's waiter
    Wake,
    /// From a freed permit to the grant of another client's waiter
    Permit,
    /// The time and memory of `mylock run`
    Run,
    /// Passing a lock on among 1,000 waiters, and among 100
    Waiters,
    /// Memory, cycles, renewals and `mylock list` while one client holds --locks locks
    Held,
    /// Connections, memory, batches and losses when --locks requests come at once
    Overload,
}

/// What a worker is told.
#[derive(Debug, Serialize, Deserialize)]
struct Job {
    extra: Extra,
    url: String,
    /// Another database of the same server, in which nothing is held.
    empty_url: String,
    timing: Timing,
    runs: u32,
    locks: u32,
}

/// The figures, and the reasons why some are missing.
pub async fn measure(
    servers: &Servers,
    extras: &[(Extra, Vendor)],
    args: &Args,
) -> (Vec<(System, Figure)>, Vec<String>) {
    let (mut figures, mut failures) = (Vec::new(), Vec::new());
    for &(extra, vendor) in extras {
        let title = format!("{} on {}", name_of(&extra), vendor.title());
        eprintln!("{title}");
        match async { delegate(extra, servers.sql(vendor)?, args).await }.await {
            Ok(found) => figures.extend(found.into_iter().map(|f| (System::Mylock(vendor), f))),
            Err(failure) => failures.push(format!("{title}: {failure:#}")),
        }
    }
    (figures, failures)
}

async fn delegate(extra: Extra, server: &SqlServer, args: &Args) -> Result<Vec<Figure>> {
    let job = Job {
        extra,
        url: server.installed_database().await?.1,
        empty_url: server.url.clone(),
        timing: args.timing(),
        runs: args.runs,
        locks: args.locks,
    };
    let mut worker = Command::new(env::current_exe()?)
        .arg("--worker")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let input = worker.stdin.as_mut().context("the worker has no stdin")?;
    input.write_all(&serde_json::to_vec(&job)?).await?;
    let limit = WORKER_LIMIT + (job.timing.warm_up + job.timing.window) * job.runs * 10;
    let output = timeout(limit, worker.wait_with_output()).await??;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}: {complaint}", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// The worker's side: reads a job, and prints its figures.
pub async fn work() -> Result<()> {
    let job: Job = serde_json::from_reader(io::stdin())?;
    let figures = match job.extra {
        Extra::AwaitedRelease => bail!("that is measured with the table"),
        Extra::Wake => wake::mutex(&job).await,
        Extra::Permit => wake::semaphore(&job).await,
        Extra::Run => command::run(&job).await,
        Extra::Waiters => waiters::measure(&job).await,
        Extra::Held => held::measure(&job).await,
        Extra::Overload => overload::measure(&job).await,
    };
    Ok(serde_json::to_writer(io::stdout(), &figures?)?)
}

/// The time of a cycle of `solo` on this client.
async fn lone_cycle_ms(client: &Client, timing: Timing) -> Result<f64> {
    let clients = std::slice::from_ref(client);
    let run = library::run_on(clients, Style::Defaults, Workload::Solo.plan(timing));
    Ok(run.await?.cycle_ms())
}

/// Locks `PREFIX/0`, `PREFIX/1` and so on, a thousand at a time and each with a guard of its own.
async fn hold(client: &Client, prefix: &str, count: u32) -> Result<Vec<Guard>> {
    let lock = async |index| client.mutex(format!("{prefix}/{index}")).lock().await;
    let locks = stream::iter(0..count).map(lock).buffer_unordered(1000);
    Ok(locks.try_collect().await?)
}
