//! Many `mylock run` processes that want one name.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use mylock::Client;
use tempfile::NamedTempFile;
use tokio::process::Command;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::command::{finish, program};
use super::job::Job;
use crate::figure::{Figure, rounded};
use crate::stats::median;

const NAME: &str = "bench/crowd";
const PROCESSES: usize = 200;
/// How many may be on their way to the queue. If all logged in at once, a small machine would time some out.
const STARTING: usize = 16;

pub async fn measure(job: &Job) -> Result<Vec<Figure>> {
    let seat = NamedTempFile::new()?;
    let gate = Client::connect(&job.url).await?;
    let (mut in_turn, mut crowded) = (Vec::new(), Vec::new());
    for _ in 0..job.runs {
        in_turn.push(grants_per_s(one_after_another(job, seat.path())).await?);
        crowded.push(grants_per_s(all_queued(job, seat.path(), &gate)).await?);
    }
    let (in_turn, crowded) = (median(in_turn), median(crowded));
    let what = format!(
        "{PROCESSES} `mylock run` processes on one name: grants each second, against one process after another"
    );
    let basis = format!("{} against {}", rounded(crowded), rounded(in_turn));
    Ok(vec![
        Figure::new(what, crowded / in_turn, "×").based_on(basis),
    ])
}

/// From the start of the first process to the exit of the last.
async fn grants_per_s(processes: impl Future<Output = Result<()>>) -> Result<f64> {
    let started = Instant::now();
    processes.await?;
    Ok(PROCESSES as f64 / started.elapsed().as_secs_f64())
}

async fn one_after_another(job: &Job, seat: &Path) -> Result<()> {
    for _ in 0..PROCESSES {
        finish(&mut command(seat)?, &job.url).await?;
    }
    Ok(())
}

/// The `gate` holds the name until all the processes wait for it.
async fn all_queued(job: &Job, seat: &Path, gate: &Client) -> Result<()> {
    let closed = gate.mutex(NAME).lock().await?;
    let mut processes = JoinSet::new();
    while let queued @ ..PROCESSES = gate.queue(NAME).await?.len().saturating_sub(1) {
        if let Some(early) = processes.try_join_next() {
            early??;
            bail!("two holders at once");
        }
        while processes.len() < PROCESSES.min(queued + STARTING) {
            let (mut mylock, url) = (command(seat)?, job.url.clone());
            processes.spawn(async move { finish(&mut mylock, &url).await });
        }
        sleep(Duration::from_millis(20)).await;
    }
    closed.release().await?;
    while let Some(process) = processes.join_next().await {
        process??;
    }
    Ok(())
}

/// Its job fails if another holder has the `seat`.
fn command(seat: &Path) -> Result<Command> {
    let mut mylock = Command::new(program()?);
    mylock.args(["run", NAME, "--", "flock", "--verbose", "--nonblock"]);
    mylock.arg(seat).arg("true").kill_on_drop(true);
    Ok(mylock)
}
