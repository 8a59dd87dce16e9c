//! Many `mylock run` processes that want one name.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::command::{finish, program};
use super::job::Job;
use crate::figure::{Figure, rounded};
use crate::stats::median;

const PROCESSES: u32 = 200;

pub async fn measure(job: &Job) -> Result<Vec<Figure>> {
    let seat = NamedTempFile::new()?;
    let (mut in_turn, mut at_once) = (Vec::new(), Vec::new());
    for _ in 0..job.runs {
        in_turn.push(grants_per_s(job, seat.path(), 1).await?);
        at_once.push(grants_per_s(job, seat.path(), PROCESSES).await?);
    }
    let (in_turn, at_once) = (median(in_turn), median(at_once));
    let what = format!(
        "{PROCESSES} `mylock run` processes on one name: grants each second, against one process after another"
    );
    let basis = format!("{} against {}", rounded(at_once), rounded(in_turn));
    Ok(vec![
        Figure::new(what, at_once / in_turn, "×").based_on(basis),
    ])
}

/// From the start of the first process to the exit of the last.
async fn grants_per_s(job: &Job, seat: &Path, at_a_time: u32) -> Result<f64> {
    let run = async |_| {
        let mut mylock = Command::new(program()?);
        // The job fails if it finds another holder's mark.
        mylock.args(["run", "bench/crowd", "--", "flock", "--nonblock"]);
        mylock.arg(seat).arg("true").kill_on_drop(true);
        finish(&mut mylock, &job.url).await.map(drop)
    };
    let started = Instant::now();
    let runs = stream::iter(0..PROCESSES).map(run);
    let runs = runs.buffer_unordered(at_a_time as usize);
    runs.try_collect::<()>().await?;
    Ok(f64::from(PROCESSES) / started.elapsed().as_secs_f64())
}
