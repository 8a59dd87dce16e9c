//! The driving end of the adapter protocol. An adapter that ends or breaks the protocol is a panic.

mod lock;
mod pipe;
mod words;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

pub use lock::{Lock, Request, Transaction};
pub use words::{Failure, Kind, Outcome, Spec, Wait};

use pipe::Pipe;

/// A running adapter, and so one client. Dropping it kills the process.
#[derive(Debug)]
pub struct Adapter {
    process: Child,
    pipe: Arc<Pipe>,
    capabilities: Vec<String>,
}

impl Adapter {
    /// Starts `command`, and waits for its first line.
    pub async fn start(command: &mut Command) -> Self {
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = process.unwrap_or_else(|error| panic!("start {command:?}: {error}"));
        let (input, output) = (process.stdin.take(), process.stdout.take());
        let (pipe, greeting) = Pipe::open(input.unwrap(), BufReader::new(output.unwrap()).lines());
        let mut adapter = Self {
            process,
            pipe,
            capabilities: Vec::new(),
        };
        let greeting = greeting.await.unwrap_or_default();
        let mut words = greeting.split_whitespace().map(str::to_owned);
        assert!(
            words.next().is_some_and(|word| word == "mylock"),
            "an adapter's first line starts with \"mylock\", but {command:?} wrote {greeting:?}"
        );
        adapter.capabilities = words.collect();
        adapter
    }

    /// What it has declared.
    pub fn capabilities(&self) -> &[String] {
        &self.capabilities
    }

    pub fn can(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|own| own == capability)
    }

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    /// `mode` is `handoff` or `blocking`.
    pub async fn connect(
        &self,
        url: &str,
        ttl: Duration,
        holder: &str,
        mode: Option<&str>,
    ) -> Outcome<()> {
        let (ttl, mode) = (ttl.as_millis(), mode.unwrap_or_default());
        let request = format!("connect {url} {ttl} {holder} {mode}");
        self.pipe.send(request.trim_end()).ok().await.map(drop)
    }

    /// Sends the request at once.
    pub fn request(&self, spec: &Spec, wait: Wait) -> Request {
        Request::send(&self.pipe, spec, wait)
    }

    pub async fn close(&self) -> Outcome<()> {
        self.pipe.send("close").ok().await.map(drop)
    }
}

impl Drop for Adapter {
    fn drop(&mut self) {
        // These fail only if it has ended already.
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
