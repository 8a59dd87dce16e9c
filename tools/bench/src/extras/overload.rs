//! A client that holds locks on a short lease is asked for very many more, all at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use metrics::{Counter, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, SharedString, Unit};
use mylock::{Client, Guard};
use sqlx::MySqlConnection;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::job::Job;
use super::load::{SHORT_TTL, hold};
use crate::figure::{Figure, rounded};
use crate::lockers::connect;
use crate::machine::{peak_resident_bytes, resident_bytes};

/// Locks that the client holds throughout, and must not lose.
const KEPT: u32 = 100;
/// Requests that wait for another client until the rest are done, and so want wait connections.
const BLOCKED: u32 = 500;

pub async fn measure(job: &Job) -> Result<Vec<Figure>> {
    let largest_batch = Arc::new(Largest::default());
    metrics::set_global_recorder(BatchSizes(Arc::clone(&largest_batch)))
        .map_err(|error| anyhow!("{error}"))?;
    let mut root = connect(&job.url).await?;
    let blocker = Client::connect(&job.url).await?;
    let blocking = hold(&blocker, "request", BLOCKED).await?;
    let others = connections(&mut root).await?;
    let client = Client::builder().ttl(SHORT_TTL).connect(&job.url).await?;
    let kept = hold(&client, "kept", KEPT).await?;

    // Only the flood's batches count.
    largest_batch.0.store(0, Relaxed);
    let (before, started) = (resident_bytes()?, Instant::now());
    let mut flood = tokio::spawn(flood(client.clone(), job.locks, blocking));
    let mut peak_connections = 0;
    loop {
        peak_connections = peak_connections.max(connections(&mut root).await? - others);
        tokio::select! {
            outcome = &mut flood => break outcome??,
            () = sleep(Duration::from_millis(50)) => {}
        }
    }
    let seconds = started.elapsed().as_secs_f64();
    let grown = peak_resident_bytes()? - before;
    let lost = kept.iter().filter(|guard| guard.check().is_err()).count();
    let batch = largest_batch.0.load(Relaxed);
    ensure!(batch > 0, "the library reported no batch sizes");
    client.close().await?;

    let what = |figure| format!("{} requests at once: {figure}", rounded(job.locks.into()));
    let each = grown / f64::from(job.locks);
    Ok(vec![
        Figure::new(what("held locks lost"), lost as f64, "").based_on(format!(
            "{KEPT} held with a TTL of {SHORT_TTL:?}; all served in {} s",
            rounded(seconds)
        )),
        Figure::new(what("peak connections"), peak_connections as f64, ""),
        Figure::new(what("largest batch"), batch as f64, ""),
        Figure::new(
            what("peak memory for each, its task included"),
            each,
            "bytes",
        )
        .based_on(format!("{} MB in all", rounded(grown / 1e6))),
    ])
}

/// Locks and releases each name from a task of its own.
async fn flood(client: Client, requests: u32, mut blocking: Vec<Guard>) -> Result<()> {
    let mut tasks = JoinSet::new();
    for index in 0..requests {
        let client = client.clone();
        tasks.spawn(async move {
            client
                .mutex(format!("request/{index}"))
                .lock()
                .await
                .map(drop)
        });
    }
    while let Some(request) = tasks.join_next().await {
        request??;
        if tasks.len() <= BLOCKED as usize {
            blocking.clear();
        }
    }
    Ok(())
}

async fn connections(root: &mut MySqlConnection) -> Result<i64> {
    let sql = "SELECT COUNT(*) FROM information_schema.processlist WHERE db = DATABASE()";
    Ok(sqlx::query_scalar(sql).fetch_one(root).await?)
}

#[derive(Default)]
struct Largest(AtomicU64);

impl HistogramFn for Largest {
    fn record(&self, value: f64) {
        self.0.fetch_max(value as u64, Relaxed);
    }
}

/// Listens to one of the library's metrics.
struct BatchSizes(Arc<Largest>);

impl metrics::Recorder for BatchSizes {
    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        match key.name() {
            "mylock_batch_size" => Histogram::from_arc(self.0.clone()),
            _ => Histogram::noop(),
        }
    }

    fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
        Counter::noop()
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
}
