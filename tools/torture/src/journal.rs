//! Makes requests, and records only what is proven of them.

use std::cell::Cell;
use std::fmt::Display;
use std::ops::Deref;
use std::time::Duration;

use mylock_torture::history::{Event, Kind, Micros, Miss, Recorder, Request, SECOND, now};
use tokio::time::{sleep, timeout};

/// The TTL of detached locks and, on most topologies, of leases: short, so that pauses are.
pub const TTL: Micros = 2 * SECOND;

pub fn duration(span: Micros) -> Duration {
    Duration::from_micros(span.try_into().unwrap_or(0))
}

pub fn exclusive(names: &[String], kind: Kind) -> Request {
    Request {
        names: names.to_vec(),
        kind,
        limit: Some(1),
    }
}

/// Until when a detached lock is safe, if the request that set its TTL was `sent` then.
pub fn detached_deadline(sent: Micros) -> Micros {
    sent + TTL - TTL / 10
}

/// Whatever a request is granted.
pub trait Lock {
    /// One for each name, in the order of the request.
    fn tokens(&self) -> Vec<u64>;

    /// Until when it is proven to be held, if it was `asked` for then.
    fn deadline(&self, asked: Micros) -> Micros;
}

/// One process's part of the history.
pub struct Journal {
    recorder: Recorder,
    grants: Cell<u64>,
}

/// The record of a request that was granted.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    journal: &'a Journal,
    id: u64,
}

impl Journal {
    pub fn new(recorder: Recorder) -> Self {
        Self {
            recorder,
            grants: Cell::new(0),
        }
    }

    /// How many grants there have been since the last call.
    pub fn take_grants(&self) -> u64 {
        self.grants.take()
    }

    /// Makes a request by awaiting `answer`, which is dropped if it outlasts `patience`.
    pub async fn ask<L: Lock, E: Display>(
        &self,
        request: Request,
        patience: Duration,
        answer: impl Future<Output = Result<Option<L>, E>>,
    ) -> Option<(Entry<'_>, L)> {
        let (id, asked) = (self.new_id(), now());
        self.record_at(asked, Event::Ask { id, request });
        let why = match timeout(patience, answer).await {
            Ok(Ok(Some(lock))) => {
                let (granted, until) = (now(), lock.deadline(asked));
                let tokens = lock.tokens();
                self.record_at(granted, Event::Grant { id, tokens, until });
                self.grants.update(|grants| grants + 1);
                return Some((Entry { journal: self, id }, lock));
            }
            Ok(Ok(None)) => Miss::Busy,
            Ok(Err(error)) => Miss::Unknown(error.to_string()),
            Err(_) => Miss::Cancelled,
        };
        // An error can come at once, and a task that asked again at once would spin.
        let rest = if matches!(why, Miss::Unknown(_)) {
            100
        } else {
            1
        };
        self.record(Event::Miss { id, why });
        sleep(Duration::from_millis(rest)).await;
        None
    }
}

impl Deref for Journal {
    type Target = Recorder;

    fn deref(&self) -> &Recorder {
        &self.recorder
    }
}

impl Entry<'_> {
    pub fn note(&self, event: impl FnOnce(u64) -> Event) {
        self.journal.record(event(self.id));
    }

    pub fn trust(&self, until: Micros) {
        self.note(|id| Event::Trust { id, until });
    }

    /// Call this before letting go of the lock in any way.
    pub fn releasing(&self) {
        self.note(|id| Event::Release { id });
    }
}
