//! What waiters cost the server while nothing happens, and how soon one among many is granted.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mylock::Client;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::job::Job;
use super::load::hold;
use crate::figure::{Figure, rounded};
use crate::machine::processor_time_of;
use crate::race::millis;
use crate::stats::{median, quantile};

/// Long enough for a waiter that polls to have slowed down.
const TIME_TO_SETTLE: Duration = Duration::from_secs(2);
const RELEASES: usize = 11;

pub async fn measure(job: &Job) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for names in [100, 10_000] {
        figures.extend(waiting_on(names, job).await?);
    }
    Ok(figures)
}

async fn waiting_on(names: u32, job: &Job) -> Result<[Figure; 2]> {
    let holder = Client::connect(&job.url).await?;
    let waiter = Client::connect(&job.url).await?;
    let prefix = format!("idle/{names}");
    let mut guards = hold(&holder, &prefix, names).await?;
    let mut waits = JoinSet::new();
    for guard in &guards {
        let mutex = waiter.mutex(guard.name());
        waits.spawn(async move { mutex.lock().await.map(|_| Instant::now()) });
    }
    while holder.list(&format!("{prefix}/")).await?.len() < 2 * guards.len() {
        sleep(Duration::from_millis(250)).await;
    }
    sleep(TIME_TO_SETTLE).await;

    let (before, started) = (processor_time_of(job.server_pid)?, Instant::now());
    sleep(job.timing.window * job.runs).await;
    let (used, elapsed) = (
        processor_time_of(job.server_pid)? - before,
        started.elapsed(),
    );

    let mut delays = Vec::new();
    for _ in 0..RELEASES {
        // At a random moment, or each release would come just after the poll that saw the last.
        sleep(Duration::from_millis(fastrand::u64(100..600))).await;
        let guard = guards.swap_remove(fastrand::usize(..guards.len()));
        let released = Instant::now();
        drop(guard);
        let granted = waits.join_next().await.context("nobody waits")???;
        ensure!(granted >= released, "two holders at once");
        delays.push(millis(granted - released));
    }
    waits.shutdown().await;
    waiter.close().await?;
    holder.close().await?;

    let what = |figure| format!("Waiting on {} held names: {figure}", rounded(names.into()));
    let load = used.div_duration_f64(elapsed);
    let longest = rounded(quantile(delays.clone(), 1.0));
    Ok([
        Figure::new(what("the server's load"), load, "cores")
            .based_on(format!("over {} s", rounded(elapsed.as_secs_f64()))),
        Figure::new(
            what("median from a release to its grant"),
            median(delays),
            "ms",
        )
        .based_on(format!("{RELEASES} releases, longest {longest} ms")),
    ])
}
