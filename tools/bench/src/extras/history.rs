//! The command on a history of a million runs, in each of the shapes that could make it slow.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use sqlx::{AssertSqlSafe, Executor};
use tempfile::TempDir;
use tokio::process::Command;

use super::command::{finish, program, time_figure};
use crate::figure::{Figure, rounded};
use crate::lockers::connect;
use crate::sql_server::SqlServer;
use crate::stats::median;

const FILL: &str = include_str!("../../sql/history.sql");
const SESSION: &str = include_str!("../../sql/history_session.sql");
/// How many runs `FILL` records.
const RUNS: u32 = 1_000_000;
/// Among how many names they are shared. In the last shape ten names repeat, and the rest are one-offs.
const SHAPES: [u32; 3] = [1, 1000, RUNS - 10];
const PREFIX: &str = "bench/history/";
const LIVE_NAME: &str = "bench/command";

/// Each command, with its times in milliseconds.
type Times = Vec<(&'static str, Vec<f64>)>;

pub async fn on_server(server: &SqlServer, rounds: u32) -> Result<Vec<Figure>> {
    slowest_shapes(async |history| {
        let (_database, url) = server.installed_database().await?;
        let mut root = connect(&url).await?;
        root.execute(SESSION).await?;
        root.execute(AssertSqlSafe(history.sql("BINARY"))).await?;
        time_commands(history, &url, rounds).await
    })
    .await
}

pub async fn on_sqlite(rounds: u32) -> Result<Vec<Figure>> {
    slowest_shapes(async |history| {
        // Beside the servers' data, on a real disk.
        let folder = TempDir::with_prefix_in("mylock-", "/var/tmp")?;
        let file = folder.path().join("locks.db");
        let url = format!("sqlite:{}", file.display());
        mylock(&url, "init").await?;
        let mut sqlite = Command::new("sqlite3");
        // An argument that starts with a comment's dashes would be taken for an option.
        sqlite.arg(file).arg(format!("\n{}", history.sql("BLOB")));
        finish(sqlite.kill_on_drop(true), &url).await?;
        time_commands(history, &url, rounds).await
    })
    .await
}

/// Each command's figure, from the shape in which it is slowest.
async fn slowest_shapes(measure: impl AsyncFn(History) -> Result<Times>) -> Result<Vec<Figure>> {
    let mut slowest = Times::new();
    for names in SHAPES {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        let shape = measure(History { names, now }).await?;
        for (index, (command, times)) in shape.into_iter().enumerate() {
            let ms = median(times.clone());
            eprintln!(
                "{} names, {command}: {} ms",
                rounded(names.into()),
                rounded(ms)
            );
            match slowest.get_mut(index) {
                None => slowest.push((command, times)),
                Some((_, kept)) if ms > median(kept.clone()) => *kept = times,
                Some(_) => {}
            }
        }
    }
    let figure = |(command, times): (&str, Vec<f64>)| time_figure(format!("`{command}`"), &times);
    Ok(slowest.into_iter().map(figure).collect())
}

async fn time_commands(history: History, url: &str, rounds: u32) -> Result<Times> {
    let (name, repeats) = (history.name_of(RUNS), rounds * 5);
    let mut all = Times::new();
    let mut time = async |command: &'static str, name: &str, is_right: &dyn Fn(&str) -> bool| {
        let words = command.replace("NAME", name).replace("PREFIX", PREFIX);
        let mut times = Vec::new();
        for _ in 0..repeats {
            let (output, ms) = mylock(url, &words).await?;
            ensure!(
                is_right(&output),
                "`mylock {words}` is wrong:\n{output:.2000}"
            );
            times.push(ms);
        }
        all.push((command, times));
        Ok(())
    };
    time("history NAME", &name, &|table| {
        history.is_listed(table, history.names)
    })
    .await?;
    time("history", "", &|table| history.is_listed(table, 1)).await?;
    let is_in_time = |line: &str| line.starts_with(&format!("OK: \"{name}\" last succeeded"));
    time(
        "history NAME --expect-success-within 1h",
        &name,
        &is_in_time,
    )
    .await?;
    time("metrics", "", &|text| history.has_metrics(text)).await?;
    time("metrics PREFIX", "", &|text| history.has_metrics(text)).await?;
    time("run NAME -- true", LIVE_NAME, &str::is_empty).await?;
    time("run --no-history NAME -- true", LIVE_NAME, &str::is_empty).await?;

    let (table, _) = mylock(url, &format!("history {LIVE_NAME} --since 1h")).await?;
    let recorded = table.matches(" ok ").count();
    ensure!(
        recorded == repeats as usize,
        "{recorded} runs were recorded, and not {repeats}"
    );
    Ok(all)
}

/// What the command printed, and its time in milliseconds.
async fn mylock(url: &str, words: &str) -> Result<(String, f64)> {
    let (output, ms) = finish(Command::new(program()?).args(words.split(' ')), url).await?;
    Ok((String::from_utf8(output.stdout)?, ms))
}

/// What `FILL` records, and so what the command has to print. Runs are numbered from 1.
#[derive(Clone, Copy)]
struct History {
    names: u32,
    /// In seconds since 1970.
    now: u64,
}

impl History {
    fn sql(self, name_type: &str) -> String {
        FILL.replace("{names}", &self.names.to_string())
            .replace("{now}", &(self.now * 1_000_000).to_string())
            .replace("{bytes}", name_type)
    }

    fn name_of(self, run: u32) -> String {
        format!("{PREFIX}{}", RUNS + run % self.names)
    }

    /// Whether `table` has the newest hundred of every `step`th run, in order.
    fn is_listed(self, table: &str, step: u32) -> bool {
        let runs = (1..=RUNS).rev().step_by(step as usize).take(100);
        let is_line_of = |(run, line): (u32, &str)| {
            let outcome = if has_failed(run) { " failed " } else { " ok " };
            line.contains(&self.name_of(run))
                && line.contains(outcome)
                && line.ends_with(&format!(":{run}"))
        };
        let lines = table.lines().skip(1);
        lines.clone().count() == runs.clone().count() && runs.zip(lines).all(is_line_of)
    }

    /// Whether `text` has the thousand latest names and no others, with their exit codes and the last success.
    fn has_metrics(self, text: &str) -> bool {
        let series =
            |metric, run| format!("mylock_last_{metric}{{name=\"{}\"}}", self.name_of(run));
        let exit_code = |run| {
            format!(
                "{} {}",
                series("exit_code", run),
                u8::from(has_failed(run)) * 3
            )
        };
        let latest = (1..=RUNS).rev().take(self.names.min(1000) as usize);
        let mut expected: Vec<_> = latest.map(exit_code).collect();
        expected.sort();
        let success = format!(
            "{} {}.5",
            series("success_timestamp_seconds", RUNS),
            self.now - 2
        );
        let exit_codes = text
            .lines()
            .filter(|line| line.starts_with("mylock_last_exit_code"));
        exit_codes.eq(expected) && text.lines().any(|line| line == success)
    }
}

fn has_failed(run: u32) -> bool {
    run.is_multiple_of(7)
}
