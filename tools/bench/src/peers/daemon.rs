//! A peer's server process and its files.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mylock_testkit::{PATIENCE, Port};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::machine::DISK;

/// Killed, and its folder deleted, on drop.
pub struct Daemon {
    child: Child,
    port: Port,
    /// Those that it listens on besides `port`.
    pub other_ports: Vec<Port>,
    folder: TempDir,
}

impl Daemon {
    /// Runs `command` in a new folder that has these files, and waits until it listens on `port`.
    pub async fn start(command: &mut Command, port: Port, files: &[(&str, &str)]) -> Result<Self> {
        let folder = TempDir::with_prefix_in("mylock-bench-", DISK)?;
        for (name, text) in files {
            fs::write(folder.path().join(name), text)?;
        }
        let log = File::create(folder.path().join("log"))?;
        let program = command.get_program().display().to_string();
        let child = command
            .current_dir(&folder)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot start {program}; scripts/bench installs it"))?;
        let mut daemon = Self {
            child,
            port,
            other_ports: Vec::new(),
            folder,
        };
        let started = Instant::now();
        while TcpStream::connect(daemon.address()).await.is_err() {
            ensure!(
                daemon.child.try_wait()?.is_none() && started.elapsed() < PATIENCE,
                "{program} did not start:\n{}",
                fs::read_to_string(daemon.folder.path().join("log"))?
            );
            sleep(Duration::from_millis(50)).await;
        }
        Ok(daemon)
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port.number())
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // These fail only if it has ended by itself.
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
