//! What it costs one client to hold very many locks.

use anyhow::{Result, ensure};
use mylock::{Client, Guard};
use sqlx::{Executor, MySqlConnection};
use tokio::time::sleep;

use super::command;
use super::job::Job;
use super::load::{SHORT_TTL, hold, lone_cycle_ms};
use crate::figure::{Figure, rounded};
use crate::lockers::connect;
use crate::machine::{processor_time, resident_bytes};
use crate::race::millis;
use crate::stats::median;

const PREFIX: &str = "held-lock";

pub async fn measure(job: &Job) -> Result<Vec<Figure>> {
    let mut root = connect(&job.url).await?;
    // A connection takes the threshold when it opens, and on MariaDB the switch as well.
    root.execute("SET GLOBAL long_query_time = 0, log_output = 'TABLE', slow_query_log = ON")
        .await?;
    let client = |url| Client::builder().ttl(SHORT_TTL).connect(url);
    let (loaded, unloaded) = (client(&job.url).await?, client(&job.empty_url).await?);

    // A client that holds nothing does not renew.
    let only = loaded.mutex("only").lock().await?;
    let renewal_with_one = renewal_ms(&mut root, job).await?;
    only.release().await?;

    let before = resident_bytes()?;
    let guards = hold(&loaded, PREFIX, job.locks).await?;
    let grown = resident_bytes()? - before;

    let (mut cycles, mut cycles_with_none) = (Vec::new(), Vec::new());
    for _ in 0..job.runs {
        cycles_with_none.push(lone_cycle_ms(&unloaded, job.timing).await?);
        cycles.push(lone_cycle_ms(&loaded, job.timing).await?);
    }
    let renewal = renewal_ms(&mut root, job).await?;
    let list = command::list(job, PREFIX).await?;
    guards.iter().try_for_each(Guard::check)?;
    loaded.close().await?;

    let what = |figure| format!("Holding {} locks: {figure}", rounded(job.locks.into()));
    Ok(vec![
        Figure::new(
            what("memory for each"),
            grown / f64::from(job.locks),
            "bytes",
        )
        .based_on(format!("{} MB in all", rounded(grown / 1e6))),
        Figure::time_ratio(
            what("a cycle, against holding none"),
            median(cycles),
            median(cycles_with_none),
        ),
        Figure::time_ratio(
            what("a renewal, against holding one"),
            renewal,
            renewal_with_one,
        ),
        list,
    ])
}

/// Idles, so that every call is a renewal. One costs the server's median time over a call, from its
/// slow query log, plus its share of this process's processor time.
async fn renewal_ms(root: &mut MySqlConnection, job: &Job) -> Result<f64> {
    root.execute("TRUNCATE mysql.slow_log; SET GLOBAL slow_query_log = ON")
        .await?;
    let before = processor_time()?;
    sleep((job.timing.window * job.runs * 2).max(SHORT_TTL)).await;
    let client_ms = millis(processor_time()? - before);
    root.execute("SET GLOBAL slow_query_log = OFF").await?;
    let calls: Vec<i64> = sqlx::query_scalar(include_str!("../../sql/logged_calls.sql"))
        .fetch_all(root)
        .await?;
    ensure!(!calls.is_empty(), "the server logged no renewal");
    let server_ms = median(calls.iter().map(|&micros| micros as f64 / 1000.0));
    Ok(server_ms + client_ms / calls.len() as f64)
}
