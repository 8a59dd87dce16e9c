//! A request for a lock, and the lock that it is granted.

use std::sync::Arc;
use std::time::Duration;

use super::pipe::{Answer, Pipe};
use super::words::{Outcome, Spec, Wait};

/// Dropping it cancels the request.
#[derive(Debug)]
pub struct Request {
    answer: Answer,
    lock: Lock,
}

/// Dropping it releases the lock, without waiting.
#[derive(Debug)]
pub struct Lock {
    pipe: Arc<Pipe>,
    id: u64,
    tokens: Vec<u64>,
    /// Whether the adapter still has something to cancel.
    is_open: bool,
}

/// A fenced transaction on a connection of the adapter's own.
#[derive(Debug)]
pub struct Transaction {
    pipe: Arc<Pipe>,
    id: u64,
}

impl Request {
    pub(super) fn send(pipe: &Arc<Pipe>, spec: &Spec, wait: Wait) -> Self {
        let answer = pipe.send(&spec.request(wait));
        let lock = Lock {
            pipe: Arc::clone(pipe),
            id: answer.id,
            tokens: Vec::new(),
            is_open: true,
        };
        Self { answer, lock }
    }

    pub fn is_waiting(&self) -> bool {
        !self.answer.has_come()
    }

    /// `None` is "busy".
    pub async fn outcome(self) -> Outcome<Option<Lock>> {
        let Self {
            mut answer,
            mut lock,
        } = self;
        let words = answer.words().await;
        lock.is_open = false;
        let (first, rest) = words?;
        let tokens = rest.split_whitespace().map(str::parse).collect();
        match (first.as_str(), tokens) {
            ("busy", _) => Ok(None),
            ("held", Ok(tokens)) => {
                (lock.tokens, lock.is_open) = (tokens, true);
                Ok(Some(lock))
            }
            _ => panic!("the adapter answered a lock with \"{first} {rest}\""),
        }
    }

    /// Returns once the adapter has passed that on to its client.
    pub async fn cancel(self) {
        self.lock.end("cancel").await.expect("a cancel succeeds");
    }
}

impl Lock {
    /// The token of its first name.
    pub fn token(&self) -> u64 {
        self.tokens[0]
    }

    /// A token for each name, in the order of the request.
    pub fn tokens(&self) -> &[u64] {
        &self.tokens
    }

    /// Sends the request at once. It gives the trust left, if the adapter tells that.
    pub fn check(&self) -> impl Future<Output = Outcome<Option<Duration>>> + use<> {
        let answer = self.send("check");
        async { Ok(answer.ok().await?.parse().ok().map(Duration::from_millis)) }
    }

    /// Sends the request at once. It fails when the client gives notice of the loss.
    pub fn watch(&self) -> impl Future<Output = Outcome<()>> + Send + use<> {
        let answer = self.send("watch");
        async { answer.ok().await.map(drop) }
    }

    pub async fn release(self) -> Outcome<()> {
        self.end("release").await
    }

    pub async fn fence(&self) -> Outcome<Transaction> {
        let answer = self.send("fence");
        let (pipe, id) = (Arc::clone(&self.pipe), answer.id);
        answer.ok().await.map(|_| Transaction { pipe, id })
    }

    pub async fn fence_sql(&self) -> Outcome<String> {
        self.send("fence-sql").ok().await
    }

    async fn end(mut self, verb: &str) -> Outcome<()> {
        self.is_open = false;
        self.send(verb).ok().await.map(drop)
    }

    fn send(&self, verb: &str) -> Answer {
        self.pipe.send(&format!("{verb} {}", self.id))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if self.is_open {
            self.send("cancel");
        }
    }
}

impl Transaction {
    pub async fn commit(self) -> Outcome<()> {
        let answer = self.pipe.send(&format!("commit {}", self.id));
        answer.ok().await.map(drop)
    }
}
