//! A worker with its adapter, as the run sees them: one process group.

use std::env;
use std::process::Stdio;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::worker::{IDLE, Orders};

pub(super) struct Process {
    pub(super) name: Rc<str>,
    child: Child,
}

/// What a worker writes.
pub(super) struct Reports {
    name: String,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Process {
    pub(super) async fn start(orders: &Orders) -> Result<(Self, Reports)> {
        let mut command = Command::new(env::current_exe()?);
        command
            .arg("worker")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true);
        let mut child = command.spawn().context("cannot start a worker")?;
        let line = serde_json::to_string(orders)? + "\n";
        child
            .stdin
            .as_mut()
            .context("no pipe to the worker")?
            .write_all(line.as_bytes())
            .await?;
        let lines = BufReader::new(child.stdout.take().context("no pipe from the worker")?).lines();
        let name = orders.name.clone();
        Ok((
            Self {
                name: name.as_str().into(),
                child,
            },
            Reports { name, lines },
        ))
    }

    pub(super) fn signal(&self, signal: Signal) -> Result<()> {
        let pid = self
            .child
            .id()
            .and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok(kill_process_group(
            pid.context("the worker has ended")?,
            signal,
        )?)
    }

    /// Kills it, and waits until it is dead.
    pub(super) async fn kill(&mut self) -> Result<()> {
        if let Some(status) = self.child.try_wait()? {
            bail!("{} ended by itself ({status})", self.name);
        }
        self.signal(Signal::KILL)?;
        self.child.wait().await?;
        Ok(())
    }

    /// Tells it to finish its requests and make no more.
    pub(super) fn stop(&mut self) {
        self.child.stdin = None;
    }
}

impl Reports {
    /// Passes on its counts of grants until it is idle, or has ended.
    pub(super) async fn follow(&mut self, count: impl Fn(u64)) -> Result<bool> {
        while let Some(line) = self.lines.next_line().await? {
            if line == IDLE {
                return Ok(true);
            }
            count(
                line.parse()
                    .with_context(|| format!("{} wrote {line:?}", self.name))?,
            );
        }
        Ok(false)
    }
}
