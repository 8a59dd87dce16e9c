//! The `mylock` command, as built beside this program.

use std::env;
use std::path::PathBuf;
use std::process::Output;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::job::Job;
use crate::figure::{Figure, rounded};
use crate::race::millis;
use crate::stats::{median, quantile};

pub const RUN: [&str; 4] = ["run", "bench/command", "--", "true"];

pub async fn run(job: &Job) -> Result<Vec<Figure>> {
    let (mut times, mut peaks) = (Vec::new(), Vec::new());
    for _ in 0..job.runs {
        // A child's peak starts from its parent's size, so a small parent has to measure it.
        let mut time = Command::new("/usr/bin/time");
        time.arg("--format=%M").arg(program()?).args(RUN);
        let kibibytes = String::from_utf8(finish(&mut time, &job.url).await?.0.stderr)?;
        peaks.push(kibibytes.trim().parse::<f64>()? * 1024.0 / 1e6);
        for _ in 0..10 {
            times.push(
                finish(Command::new(program()?).args(RUN), &job.url)
                    .await?
                    .1,
            );
        }
    }
    let what = "`mylock run NAME -- true`";
    Ok(vec![
        time_figure(format!("{what}: median time"), &times),
        Figure::new(format!("{what}: peak memory"), quantile(peaks, 1.0), "MB"),
    ])
}

/// Lists the `job.locks` claims that the caller holds, whose names start with `prefix`.
pub async fn list(job: &Job, prefix: &str) -> Result<Figure> {
    let mut times = Vec::new();
    for _ in 0..job.runs {
        let (output, ms) = finish(Command::new(program()?).arg("list"), &job.url).await?;
        let listed = String::from_utf8(output.stdout)?.matches(prefix).count();
        ensure!(
            listed == job.locks as usize,
            "`mylock list` showed {listed} claims"
        );
        times.push(ms);
    }
    let what = format!(
        "`mylock list` of {} claims: median time",
        rounded(job.locks.into())
    );
    Ok(time_figure(what, &times))
}

pub fn time_figure(what: String, times: &[f64]) -> Figure {
    let [low, high] = [0.0, 1.0].map(|share| rounded(quantile(times.to_vec(), share)));
    Figure::new(what, median(times.to_vec()), "ms").based_on(format!("{low} to {high}"))
}

/// The command's output, and its time in milliseconds.
pub async fn finish(command: &mut Command, url: &str) -> Result<(Output, f64)> {
    let started = Instant::now();
    let output = command.env("MYLOCK_URL", url).output().await;
    let ms = millis(started.elapsed());
    let program = command.as_std().get_program().display();
    let output = output.with_context(|| format!("cannot start {program}; use scripts/bench"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {complaint}");
    Ok((output, ms))
}

pub fn program() -> Result<PathBuf> {
    Ok(env::current_exe()?.with_file_name("mylock"))
}
