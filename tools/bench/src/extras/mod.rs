//! Figures of mylock alone. Each is measured by a new process in a new database, so that it sees
//! neither the memory nor the rows that another has left.

mod command;
mod commits;
mod crowd;
mod held;
mod history;
mod idle;
mod job;
mod load;
mod overload;
mod waiters;
mod wake;

use std::process::Stdio;
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::timeout;

use self::job::Job;
use crate::args::{Args, Extra};
use crate::figure::Figure;
use crate::name::name_of;
use crate::servers::Servers;
use crate::sql_server::SqlServer;
use crate::system::Store;

/// A worker that takes this much longer than its runs has hung.
const WORKER_LIMIT: Duration = Duration::from_secs(300);

pub struct Finding {
    pub extra: Extra,
    pub store: Store,
    pub figure: Figure,
}

/// The figures, and the reasons why some are missing.
pub async fn measure(
    servers: &Servers,
    extras: &[(Extra, Store)],
    args: &Args,
) -> (Vec<Finding>, Vec<String>) {
    let (mut figures, mut failures) = (Vec::new(), Vec::new());
    for &(extra, store) in extras {
        let title = format!("{} on {}", name_of(&extra), name_of(&store));
        eprintln!("{title}");
        match measure_one(extra, store, servers, args).await {
            Ok(found) => figures.extend(found.into_iter().map(|figure| Finding {
                extra,
                store,
                figure,
            })),
            Err(failure) => failures.push(format!("{title}: {failure:#}")),
        }
    }
    (figures, failures)
}

async fn measure_one(
    extra: Extra,
    store: Store,
    servers: &Servers,
    args: &Args,
) -> Result<Vec<Figure>> {
    let Store::Server(vendor) = store else {
        return history::on_sqlite(args.runs).await;
    };
    let server = servers.sql(vendor)?;
    match extra {
        Extra::History => history::on_server(server, args.runs).await,
        Extra::Commits => commits::measure(vendor).await,
        _ => delegate(extra, server, args).await,
    }
}

async fn delegate(extra: Extra, server: &SqlServer, args: &Args) -> Result<Vec<Figure>> {
    let job = Job {
        extra,
        url: server.installed_database().await?.1,
        empty_url: server.url.clone(),
        server_pid: server.pid()?,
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
        Extra::Commits | Extra::History => bail!("that is measured without a worker"),
        Extra::Wake => wake::mutex(&job).await,
        Extra::Permit => wake::semaphore(&job).await,
        Extra::Run => command::run(&job).await,
        Extra::Crowd => crowd::measure(&job).await,
        Extra::Waiters => waiters::measure(&job).await,
        Extra::Idle => idle::measure(&job).await,
        Extra::Held => held::measure(&job).await,
        Extra::Overload => overload::measure(&job).await,
    };
    Ok(serde_json::to_writer(io::stdout(), &figures?)?)
}
