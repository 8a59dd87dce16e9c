//! A server that one test owns.

mod builder;
mod shared;
mod template;

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tokio::time::{sleep, timeout};

pub use builder::{ServerBuilder, Tls};

use crate::process::{Supervisor, run};
use crate::{Database, Endpoint, PATIENCE, Port};

const START_LIMIT: Duration = Duration::from_secs(180);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A private server on loopback. It derefs to an [`Endpoint`] for its port and for queries as root.
///
/// It is killed and its files are deleted when this is dropped, or when this process dies.
#[derive(Debug)]
pub struct Server {
    /// The options that do not depend on where it lives.
    arguments: Vec<String>,
    stepping_clock: bool,
    endpoint: Endpoint,
    process: Supervisor,
    _port: Port,
}

impl Server {
    /// Creates an empty database.
    pub async fn database(&self) -> Database {
        Database::on_private(self).await
    }

    /// The path of its Unix socket, where root has the same password.
    pub fn socket(&self) -> PathBuf {
        self.folder().join("socket")
    }

    /// The folder with its `data` and its `log`.
    pub fn folder(&self) -> &Path {
        self.process.folder()
    }

    /// Everything that it has logged.
    pub fn log(&self) -> String {
        self.process.log()
    }

    /// Its process id, unless it has ended.
    pub fn pid(&self) -> Option<u32> {
        self.process.pid()
    }

    /// Shuts it down cleanly, and waits for that.
    pub async fn stop(&self) {
        self.process.signal(Signal::TERM);
        self.thaw();
        self.ended().await;
    }

    async fn ended(&self) {
        let started = Instant::now();
        while self.pid().is_some() {
            assert!(
                started.elapsed() < PATIENCE,
                "the server does not stop:\n{}",
                self.log()
            );
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Ends it with SIGKILL.
    pub fn kill(&self) {
        self.process.kill();
    }

    /// Stops it with SIGSTOP: connections stay open, and nothing answers.
    pub fn freeze(&self) {
        self.process.freeze();
    }

    /// Lets a frozen server go on.
    pub fn thaw(&self) {
        self.process.signal(Signal::CONT);
    }

    /// Whether it is neither dead nor frozen.
    pub fn is_running(&self) -> bool {
        self.pid().is_some() && !self.process.is_frozen()
    }

    /// Starts it again with the same port and data, after a clean stop if it is still running.
    pub async fn restart(&self) {
        self.restart_with(&[]).await;
    }

    /// [`Self::restart`], with more options for this run only.
    pub async fn restart_with(&self, options: &[&str]) {
        self.stop().await;
        self.process.spawn(self.command().args(options));
        let started = Instant::now();
        while !self.answers().await {
            let hopeful = self.pid().is_some() && started.elapsed() < START_LIMIT;
            assert!(hopeful, "{} did not start:\n{}", self.store(), self.log());
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Kills it and replaces its data with a snapshot of `donor`, which is frozen meanwhile.
    pub fn copy_data_from(&self, donor: &Server) {
        self.kill();
        let data = self.folder().join("data");
        fs::remove_dir_all(&data).expect("delete the server's data");
        donor.copy_data_to(&data);
        template::forget_identity(self.store(), &data);
    }

    /// Takes a snapshot of its data for [`Self::roll_back`], and is frozen meanwhile.
    pub fn take_snapshot(&self) {
        self.copy_data_to(&self.folder().join("snapshot"));
    }

    /// Kills it and puts the snapshot in place of its data. It keeps its identity.
    pub fn roll_back(&self) {
        self.kill();
        let data = self.folder().join("data");
        let snapshot = self.folder().join("snapshot");
        // MariaDB dates a table by its .frm file. A disk's snapshot keeps that date, and a copy cannot.
        run(Command::new("find")
            .arg(&snapshot)
            .args(["-name", "*.frm", "-delete"]));
        run(Command::new("find")
            .arg(&data)
            .args(["-type", "f", "!", "-name", "*.frm", "-delete"]));
        run(Command::new("cp").arg("-aT").arg(snapshot).arg(data));
    }

    fn copy_data_to(&self, copy: &Path) {
        self.freeze();
        let data = self.folder().join("data");
        run(Command::new("cp").arg("-a").arg(data).arg(copy));
        self.thaw();
    }

    /// Runs it with options that make it do one job and exit, and returns its log.
    pub(crate) async fn run_once(&self, options: &[&str]) -> String {
        self.process.spawn(self.command().args(options));
        self.ended().await;
        self.log()
    }

    /// Steps its clock to `seconds` ahead of the true time, or behind it if that is negative.
    pub fn set_clock_offset(&self, seconds: f64) {
        assert!(
            self.stepping_clock,
            "start the server with stepping_clock()"
        );
        // The server reads the file at any moment, and must never find it half written.
        let draft = self.clock_file().with_extension("new");
        fs::write(&draft, format!("{seconds:+}\n")).expect("write the clock's offset");
        fs::rename(draft, self.clock_file()).expect("publish the clock's offset");
    }

    fn clock_file(&self) -> PathBuf {
        self.folder().join("clock")
    }

    fn command(&self) -> Command {
        let folder = self.folder().display();
        let mut command = Command::new(self.store().server_program());
        command
            .arg("--no-defaults")
            .arg(format!("--datadir={folder}/data"))
            .arg(format!("--tmpdir={folder}"))
            .arg(format!("--pid-file={folder}/pid"))
            .arg(format!("--socket={}", self.socket().display()))
            .arg(format!("--port={}", self.port()))
            .args(&self.arguments);
        if self.stepping_clock {
            command
                // The dynamic loader expands `$LIB` to this architecture's library folder.
                .env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
                .env("FAKETIME_TIMESTAMP_FILE", self.clock_file())
                .env("FAKETIME_NO_CACHE", "1")
                .env("DONT_FAKE_MONOTONIC", "1")
                // This workaround for old C libraries makes MySQL's timed waits spin.
                .env("FAKETIME_FORCE_MONOTONIC_FIX", "0")
                .env("NO_FAKE_STAT", "1");
        }
        command
    }

    /// A refusal is an answer too: the server may insist on TLS.
    async fn answers(&self) -> bool {
        let login = timeout(PATIENCE, self.try_rows("DO 0")).await;
        matches!(login, Ok(Ok(_) | Err(sqlx::Error::Database(_))))
    }
}

impl Deref for Server {
    type Target = Endpoint;

    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}
