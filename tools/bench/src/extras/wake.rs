//! How soon a waiter on another client is granted what a holder lets go.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use mylock::{Client, Guard};
use tokio::time::sleep;

use super::job::Job;
use super::load::lone_cycle_ms;
use crate::figure::{Figure, rounded};
use crate::lockers::library::{Style, connect};
use crate::race::millis;
use crate::stats::{median, quantile};

const PERMITS: u32 = 3;
/// Semaphores that work side by side, to gather enough samples for a 99th percentile.
const SEMAPHORES: usize = 6;

pub async fn mutex(job: &Job) -> Result<Vec<Figure>> {
    let name = Contended::connect(job, "wake".to_owned(), 1, 5..25).await?;
    let (mut cycles, mut delays) = (Vec::new(), Vec::new());
    for _ in 0..job.runs {
        cycles.push(lone_cycle_ms(&name.clients[0], job.timing).await?);
        delays.extend(name.delays_ms(job.timing.window).await?);
    }
    let what = "Two clients: median from release to the other's grant, against a `solo` cycle";
    let figure = Figure::time_ratio(what, median(delays), median(cycles));
    Ok(vec![figure])
}

pub async fn semaphore(job: &Job) -> Result<Vec<Figure>> {
    // Some waits are long, so that a waiter which polls has slowed down.
    let connect = |index| Contended::connect(job, format!("permit/{index}"), PERMITS, 5..300);
    let semaphores = try_join_all((0..SEMAPHORES).map(connect)).await?;
    let time = job.timing.window * job.runs * 2;
    let delays = try_join_all(semaphores.iter().map(|name| name.delays_ms(time))).await?;
    let delays = delays.concat();
    let basis = format!(
        "{} permits, median {} ms",
        delays.len(),
        rounded(median(delays.clone()))
    );
    let what = "Semaphore: p99 from a freed permit to another client's grant";
    let figure = Figure::new(what, quantile(delays, 0.99), "ms");
    Ok(vec![figure.based_on(basis)])
}

/// A name whose holders and one waiter each have a client of their own.
struct Contended {
    clients: Vec<Client>,
    name: String,
    limit: u32,
    /// How long the waiter has been in the queue when a holder lets go.
    waited_ms: Range<u64>,
}

impl Contended {
    async fn connect(job: &Job, name: String, limit: u32, waited_ms: Range<u64>) -> Result<Self> {
        Ok(Self {
            clients: connect(&job.url, Style::Defaults, limit as usize + 1).await?,
            name,
            limit,
            waited_ms,
        })
    }

    /// Again and again, a random holder drops its guard, and its client is the next to wait.
    async fn delays_ms(&self, time: Duration) -> Result<Vec<f64>> {
        let (mut waiter, others) = self.clients.split_first().context("no clients")?;
        let mut holders = Vec::new();
        for client in others {
            holders.push((client, self.acquire(client).await?));
        }
        let (started, mut delays) = (Instant::now(), Vec::new());
        while started.elapsed() < time {
            let (leaver, guard) = holders.swap_remove(fastrand::usize(..holders.len()));
            let wait = async { Ok((self.acquire(waiter).await?, Instant::now())) };
            let ((next, granted), released) = tokio::try_join!(wait, self.let_go(leaver, guard))?;
            ensure!(granted >= released, "more holders than the limit");
            delays.push(millis(granted - released));
            holders.push((waiter, next));
            waiter = leaver;
        }
        try_join_all(holders.into_iter().map(|(_, guard)| guard.release())).await?;
        Ok(delays)
    }

    async fn let_go(&self, client: &Client, guard: Guard) -> Result<Instant> {
        while client.queue(&self.name).await?.len() <= self.limit as usize {
            sleep(Duration::from_millis(2)).await;
        }
        sleep(Duration::from_millis(fastrand::u64(self.waited_ms.clone()))).await;
        let released = Instant::now();
        drop(guard);
        Ok(released)
    }

    async fn acquire(&self, client: &Client) -> Result<Guard> {
        Ok(match self.limit {
            1 => client.mutex(&self.name).lock().await?,
            limit => client.semaphore(&self.name, limit).acquire().await?,
        })
    }
}
