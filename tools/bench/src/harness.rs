//! The races of the clients in other languages, which `java/` and `python/` run as `race.rs` does.
//!
//! A harness reads a line for each race, and answers with the tasks' tallies as a line of JSON. It
//! serves all the races of a profile, so that a JVM's compiled code stays warm.

use std::env;
use std::process::Stdio;

use anyhow::{Context, Result};
use mylock_testkit::PATIENCE;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use crate::race::{DRAIN_LIMIT, LONG_HOLD, LONG_HOLDS, Outcome, Tally};
use crate::workload::{Plan, Timing};

pub struct Harness {
    /// The libraries that it measures.
    pub versions: String,
    plans: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
    _process: Child,
}

impl Harness {
    pub async fn java() -> Result<Self> {
        Self::start(Command::from(java("dev.mylock.bench.Main")?)).await
    }

    pub async fn python() -> Result<Self> {
        let mut python = Command::new(from_script("MYLOCK_BENCH_PYTHON")?);
        python.args(["-c", include_str!("../python/race.py")]);
        Self::start(python).await
    }

    async fn start(mut command: Command) -> Result<Self> {
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot start {:?}", command.as_std().get_program()))?;
        let mut harness = Self {
            versions: String::new(),
            plans: process.stdin.take().context("no stdin")?,
            answers: BufReader::new(process.stdout.take().context("no stdout")?).lines(),
            _process: process,
        };
        harness.versions = timeout(PATIENCE, harness.answer()).await??;
        Ok(harness)
    }

    /// Races the `contestant`'s clients for the server at `address`.
    pub async fn run(&mut self, contestant: &str, address: &str, plan: Plan) -> Result<Outcome> {
        let Timing { warm_up, window } = plan.timing;
        let line = format!(
            "{contestant} {address} {} {} {} {} {} {} {LONG_HOLDS} {}\n",
            plan.clients,
            plan.tasks,
            plan.names,
            plan.first_order.unwrap_or(0),
            warm_up.as_nanos(),
            window.as_nanos(),
            LONG_HOLD.as_millis()
        );
        self.plans.write_all(line.as_bytes()).await?;
        let answer = timeout(warm_up + window + DRAIN_LIMIT, self.answer()).await;
        let answer = answer.context("a task never got its lock")??;
        let tallies: Vec<Tally> = serde_json::from_str(&answer)?;
        Ok(Outcome::of(&tallies, plan))
    }

    async fn answer(&mut self) -> Result<String> {
        let line = self.answers.next_line().await?;
        line.context("the harness failed, for the reason above")
    }
}

/// Runs a class of `java/`, or of its dependencies.
pub fn java(class: &str) -> Result<std::process::Command> {
    let mut command = std::process::Command::new("java");
    command.args(["-cp", &from_script("MYLOCK_BENCH_CLASSPATH")?, class]);
    Ok(command)
}

fn from_script(variable: &str) -> Result<String> {
    env::var(variable).with_context(|| format!("{variable} is not set; use scripts/bench"))
}
