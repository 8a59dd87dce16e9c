//! ZooKeeper, driven through Curator's `InterProcessMutex` by `java/CuratorRace.java`.

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use mylock_testkit::{PATIENCE, Port};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::time::timeout;

use super::daemon::Daemon;
use crate::race::{LONG_HOLD, LONG_HOLDS, Outcome, Tally};
use crate::workload::{Plan, Timing, Workload};

const PROGRAM: (&str, &str) = (
    "CuratorRace.java",
    include_str!("../../java/CuratorRace.java"),
);

const JARS: [&str; 6] = [
    "zookeeper",
    "curator-client",
    "curator-framework",
    "curator-recipes",
    "guava",
    "slf4j-nop",
];

pub struct Zookeeper {
    plans: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
    _curator: Child,
    _daemon: Daemon,
}

impl Zookeeper {
    /// The server and its client, both warm, and their version.
    pub async fn start(warm_up: Duration) -> Result<(Self, String)> {
        let port = Port::reserve();
        let settings = format!(
            "dataDir=data\nclientPortAddress=127.0.0.1\nclientPort={}\nadmin.enableServer=false\n",
            port.number()
        );
        let mut server = java();
        server.args([
            "org.apache.zookeeper.server.ZooKeeperServerMain",
            "./zoo.cfg",
        ]);
        let daemon = Daemon::start(&mut server, port, &[("zoo.cfg", &settings), PROGRAM]).await?;
        let mut curator = tokio::process::Command::from(java())
            .args([PROGRAM.0, &daemon.address()])
            .current_dir(daemon.folder())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let mut zookeeper = Self {
            plans: curator.stdin.take().context("Curator has no stdin")?,
            answers: BufReader::new(curator.stdout.take().context("Curator has no stdout")?)
                .lines(),
            _curator: curator,
            _daemon: daemon,
        };
        let version = zookeeper.answer(Duration::ZERO).await?;
        for workload in Workload::value_variants() {
            let timing = Timing {
                warm_up: warm_up / 4,
                window: Duration::ZERO,
            };
            zookeeper.tallies(workload.plan(timing)).await?;
        }
        let number = version.split('-').next().unwrap_or_default();
        Ok((zookeeper, format!("ZooKeeper {number}")))
    }

    pub async fn run(&mut self, plan: Plan) -> Result<Outcome> {
        Ok(Outcome::of(&self.tallies(plan).await?, plan))
    }

    async fn tallies(&mut self, plan: Plan) -> Result<Vec<Tally>> {
        let Timing { warm_up, window } = plan.timing;
        let line = format!(
            "{} {} {} {} {} {LONG_HOLDS} {}\n",
            plan.clients,
            plan.tasks,
            plan.names,
            warm_up.as_nanos(),
            window.as_nanos(),
            LONG_HOLD.as_millis()
        );
        self.plans.write_all(line.as_bytes()).await?;
        Ok(serde_json::from_str(&self.answer(warm_up + window).await?)?)
    }

    async fn answer(&mut self, due_in: Duration) -> Result<String> {
        let line = timeout(due_in + PATIENCE, self.answers.next_line()).await;
        line.context("Curator does not answer")??
            .context("Curator failed, for the reason above")
    }
}

fn java() -> Command {
    let jars = JARS.map(|jar| format!("/usr/share/java/{jar}.jar"));
    let mut command = Command::new("java");
    command.args(["-cp", &jars.join(":")]);
    command
}
