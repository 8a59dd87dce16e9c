//! `metrics`: gauges in Prometheus's text format.

use std::cmp::Reverse;
use std::io;
use std::time::{Duration, SystemTime};

use mylock::{Claim, ClaimState, Client, ErrorKind, Job, Outcome};
use prometheus::{Gauge, GaugeVec, Opts, Registry, TextEncoder};

use super::holds;
use crate::args::{Database, MOST_NAMES, Metrics};
use crate::duration::seconds;
use crate::failure::{Failure, Result};
use crate::{output, stderr};

/// All is read before anything is printed, so that a failure leaves no half of a file.
struct Readings {
    holders: usize,
    waiters: usize,
    oldest_hold: Duration,
    oldest_wait: Duration,
    pause_left: Duration,
    /// `None` if the history cannot be read.
    jobs: Option<Vec<Job>>,
    is_truncated: bool,
}

pub async fn metrics(database: &Database, args: &Metrics) -> Result {
    let prefix = args.prefix.as_deref().unwrap_or("");
    let reading = database.with_client(async |client| read(client, prefix, args.limit).await);
    let text = encode(&reading.await?)
        .map_err(io::Error::other)
        .map_err(Failure::os("cannot format the metrics"))?;
    output::print_text(&text)
}

async fn read(client: &Client, prefix: &str, limit: u16) -> mylock::Result<Readings> {
    let claims = client.list(prefix).await?;
    let pause_left = client.status().await?.pause_left;
    // One more shows whether any are left out. At the library's own bound, assume so.
    let asked = usize::from(limit.saturating_add(1).min(MOST_NAMES));
    let mut jobs = match client.jobs(prefix, asked).await {
        Ok(jobs) => Some(jobs),
        Err(error) if matches!(error.kind(), ErrorKind::AccessDenied | ErrorKind::Schema) => {
            stderr::say(format_args!("the jobs' metrics are left out: {error}"));
            None
        }
        Err(error) => return Err(error),
    };
    let is_truncated = jobs.as_ref().is_some_and(|jobs| jobs.len() == asked);
    if let Some(jobs) = &mut jobs {
        jobs.truncate(limit.into());
    }

    let (mut holders, mut waiters): (Vec<_>, Vec<_>) =
        claims.into_iter().partition(holds::is_at_work);
    waiters.retain(|claim| claim.state == ClaimState::Waiting);
    let oldest_hold = match jobs {
        Some(_) => longest_since_grant(client, &mut holders).await?,
        None => greatest_age(&holders),
    };
    Ok(Readings {
        holders: holders.len(),
        waiters: waiters.len(),
        oldest_hold,
        oldest_wait: greatest_age(&waiters),
        pause_left,
        jobs,
        is_truncated,
    })
}

fn greatest_age(claims: &[Claim]) -> Duration {
    let ages = claims.iter().map(|claim| claim.age);
    ages.max().unwrap_or_default()
}

/// No hold is older than its claim, so the younger claims need no look at the history.
async fn longest_since_grant(client: &Client, holders: &mut [Claim]) -> mylock::Result<Duration> {
    holders.sort_unstable_by_key(|claim| Reverse(claim.age));
    let mut longest = Duration::ZERO;
    for claim in holders {
        if claim.age <= longest {
            break;
        }
        longest = longest.max(holds::held_for(client, claim).await?);
    }
    Ok(longest)
}

fn encode(readings: &Readings) -> prometheus::Result<String> {
    let registry = Registry::new();
    add_totals(&registry, readings)?;
    add_jobs(&registry, readings.jobs.as_deref().unwrap_or_default())?;
    TextEncoder.encode_to_string(&registry.gather())
}

fn add_totals(registry: &Registry, readings: &Readings) -> prometheus::Result<()> {
    let add = |metric: &str, help: &str, value: f64| {
        let gauge = Gauge::new(metric, help)?;
        gauge.set(value);
        registry.register(Box::new(gauge))
    };
    add(
        "mylock_holders",
        "Claims that hold a lock, without what is left of minimum holds.",
        readings.holders as f64,
    )?;
    add(
        "mylock_waiters",
        "Claims that wait for a lock.",
        readings.waiters as f64,
    )?;
    add(
        "mylock_oldest_hold_seconds",
        "For how long the oldest holder has held its lock.",
        seconds(readings.oldest_hold),
    )?;
    add(
        "mylock_oldest_wait_seconds",
        "For how long the oldest waiter has waited.",
        seconds(readings.oldest_wait),
    )?;
    add(
        "mylock_failover_pause_seconds",
        "What is left of the pause after a failover, in which no lock is granted.",
        seconds(readings.pause_left),
    )?;
    add(
        "mylock_history_readable",
        "1 if the history could be read. If 0, no name has metrics.",
        readings.jobs.is_some().into(),
    )?;
    add(
        "mylock_names_truncated",
        "1 if --limit has left names out.",
        readings.is_truncated.into(),
    )?;
    add(
        "mylock_collected_timestamp_seconds",
        "When these metrics were read.",
        timestamp(SystemTime::now()),
    )
}

fn add_jobs(registry: &Registry, jobs: &[Job]) -> prometheus::Result<()> {
    let add = |metric: &str, help: &str, value: fn(&Job) -> Option<f64>| {
        let gauges = GaugeVec::new(Opts::new(metric, help), &["name"])?;
        for job in jobs {
            if let Some(value) = value(job) {
                let gauge = gauges.get_metric_with_label_values(&[&job.name])?;
                gauge.set(value);
            }
        }
        registry.register(Box::new(gauges))
    };
    add(
        "mylock_last_success_timestamp_seconds",
        "When a run last ended well, or 0 if none has.",
        |job| (job.succeeded_at.map(timestamp)).or(job.last_run.as_ref().map(|_| 0.0)),
    )?;
    add(
        "mylock_last_run_ok",
        "1 if the last run that is over ended well, and 0 for any other outcome.",
        |job| Some((job.last_run.as_ref()?.outcome == Outcome::Ok).into()),
    )?;
    add(
        "mylock_last_duration_seconds",
        "How long the last run that is over lasted.",
        |job| Some(seconds(job.last_run.as_ref()?.duration)),
    )?;
    add(
        "mylock_last_exit_code",
        "The exit code of the last run that is over, if it gave one.",
        |job| Some(job.last_run.as_ref()?.exit_code?.into()),
    )
}

fn timestamp(time: SystemTime) -> f64 {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .map_or(0.0, seconds)
}
