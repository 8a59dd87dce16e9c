//! Numbers the requests, and matches the answers to them.

use std::collections::HashMap;
use std::io::{self, Write};
use std::process::ChildStdin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use tokio::sync::oneshot;

use super::words::{Failure, Outcome};

/// The requests that wait for an answer. `None` once the adapter's output has ended.
type Unanswered = Mutex<Option<HashMap<u64, oneshot::Sender<String>>>>;

#[derive(Debug)]
pub(super) struct Pipe {
    input: Mutex<ChildStdin>,
    unanswered: Arc<Unanswered>,
    next_id: AtomicU64,
}

/// The answer to a request that has been written.
#[derive(Debug)]
pub(super) struct Answer {
    pub id: u64,
    line: oneshot::Receiver<String>,
    unanswered: Arc<Unanswered>,
}

impl Pipe {
    /// Also returns the first line. A thread reads on at all times, so a write cannot deadlock.
    pub fn open(
        input: ChildStdin,
        output: impl Iterator<Item = io::Result<String>> + Send + 'static,
    ) -> (Arc<Self>, oneshot::Receiver<String>) {
        let unanswered = Arc::new(Mutex::new(Some(HashMap::new())));
        let pipe = Self {
            input: Mutex::new(input),
            unanswered: Arc::clone(&unanswered),
            next_id: AtomicU64::new(1),
        };
        let (greet, greeting) = oneshot::channel();
        thread::spawn(move || {
            let mut lines = output.map_while(Result::ok);
            greet.send(lines.next().unwrap_or_default()).ok();
            if let Some(line) = lines.find(|line| deliver(line, &unanswered).is_none()) {
                eprintln!("the adapter wrote {line:?}, which is no answer; log to stderr");
            }
            *unanswered.lock().unwrap() = None;
        });
        (Arc::new(pipe), greeting)
    }

    /// The request is in the adapter's input when this returns, even if the adapter is frozen.
    pub fn send(&self, request: &str) -> Answer {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, line) = oneshot::channel();
        if let Some(unanswered) = &mut *self.unanswered.lock().unwrap() {
            unanswered.insert(id, sender);
        }
        let request = format!("{id} {request}\n");
        // If the adapter has ended, whoever waits for the answer finds that out.
        _ = self.input.lock().unwrap().write_all(request.as_bytes());
        Answer {
            id,
            line,
            unanswered: Arc::clone(&self.unanswered),
        }
    }
}

fn deliver(line: &str, unanswered: &Unanswered) -> Option<()> {
    let (id, answer) = line.trim_end().split_once(' ')?;
    let sender = unanswered
        .lock()
        .unwrap()
        .as_mut()?
        .remove(&id.parse().ok()?);
    if let Some(sender) = sender {
        sender.send(answer.to_owned()).ok();
    }
    Some(())
}

impl Answer {
    pub fn has_come(&self) -> bool {
        !self.line.is_empty()
    }

    /// Its first word and the rest, unless it is an error.
    pub async fn words(&mut self) -> Outcome<(String, String)> {
        let line = (&mut self.line).await;
        let line = line.expect("the adapter answers before it ends");
        match line.split_once(' ').unwrap_or((&line, "")) {
            ("error", failure) => Err(Failure::parse(failure)),
            (first, rest) => Ok((first.to_owned(), rest.to_owned())),
        }
    }

    /// What follows `ok`.
    pub async fn ok(mut self) -> Outcome<String> {
        let (first, rest) = self.words().await?;
        assert_eq!(first, "ok", "the adapter answered \"{first} {rest}\"");
        Ok(rest)
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        if let Some(unanswered) = &mut *self.unanswered.lock().unwrap() {
            unanswered.remove(&self.id);
        }
    }
}
