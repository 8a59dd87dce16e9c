//! Makes requests and holds locks, and records only what is proven of them.

use std::cell::Cell;
use std::fmt::Display;
use std::ops::Deref;
use std::time::Duration;

use mylock::Guard;
use mylock_torture::history::{Event, Kind, Micros, Miss, Recorder, Request, SECOND, now};
use tokio::time::{Instant, sleep, timeout};

/// The TTL of detached locks and, on most topologies, of leases: short, so that pauses are.
pub const TTL: Micros = 2 * SECOND;

const LOOK_INTERVAL: Duration = Duration::from_millis(100);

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
    fn token_for(&self, name: &str) -> Option<u64>;

    /// Until when it is proven to be held, if it was `asked` for then.
    fn deadline(&self, asked: Micros) -> Micros;
}

impl Lock for Guard {
    fn token_for(&self, name: &str) -> Option<u64> {
        self.token_of(name)
    }

    fn deadline(&self, _: Micros) -> Micros {
        // The clock is read first, so a freeze in between can only make this earlier.
        let before = now();
        match self.trusted_for().as_micros() as Micros {
            0 => 0,
            left => before + left,
        }
    }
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
    deadline: Micros,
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
        let (id, asked, names) = (self.new_id(), now(), request.names.clone());
        self.record_at(asked, Event::Ask { id, request });
        let why = match timeout(patience, answer).await {
            Ok(Ok(Some(lock))) => {
                let (granted, until) = (now(), lock.deadline(asked));
                let tokens = names
                    .iter()
                    .filter_map(|name| lock.token_for(name))
                    .collect();
                self.record_at(granted, Event::Grant { id, tokens, until });
                self.grants.update(|grants| grants + 1);
                return Some((
                    Entry {
                        journal: self,
                        id,
                        deadline: until,
                    },
                    lock,
                ));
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

    /// Waits for the mutex `name` for as long as it takes.
    pub async fn lock(&self, client: &mylock::Client, name: &str) -> Option<Held<'_>> {
        let request = exclusive(&[name.to_owned()], Kind::Lease);
        self.ask(request, Duration::MAX, async {
            client.mutex(name).lock().await.map(Some)
        })
        .await
        .map(Held::new)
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

    pub fn trust(&mut self, until: Micros) {
        self.deadline = self.deadline.max(until);
        self.note(|id| Event::Trust { id, until });
    }

    /// Call this before letting go of the lock in any way.
    pub fn releasing(&self) {
        self.note(|id| Event::Release { id });
    }
}

/// A guard with its record. However it is let go, the release is recorded first.
pub struct Held<'a> {
    // Fields are dropped in this order.
    releasing: Releasing<'a>,
    pub guard: Guard,
    pub entry: Entry<'a>,
    lost: bool,
}

struct Releasing<'a>(Entry<'a>);

impl Drop for Releasing<'_> {
    fn drop(&mut self) {
        self.0.releasing();
    }
}

impl<'a> Held<'a> {
    pub fn new((entry, guard): (Entry<'a>, Guard)) -> Self {
        Self {
            releasing: Releasing(entry),
            guard,
            entry,
            lost: false,
        }
    }

    /// Records what the guard says of itself now, and returns whether it is trusted.
    pub fn look(&mut self) -> bool {
        let before = now();
        match self.guard.check() {
            Ok(()) => self.entry.trust(self.guard.deadline(before).max(before)),
            Err(error) if !self.lost => {
                self.lost = true;
                let reason = error.to_string();
                self.entry.note(|id| Event::Lose { id, reason });
            }
            Err(_) => {}
        }
        !self.lost
    }

    /// Holds the lock for `time`, or until it is lost.
    ///
    /// After a loss this goes on to the last deadline that the guard gave, as a program does that
    /// needs time to stop. Then it looks once more, for a revival.
    pub async fn hold(&mut self, time: Duration) {
        let started = Instant::now();
        while started.elapsed() < time {
            let left = time.saturating_sub(started.elapsed());
            timeout(left.min(LOOK_INTERVAL), self.guard.lost())
                .await
                .ok();
            if !self.look() {
                sleep(duration(self.entry.deadline - now()) + LOOK_INTERVAL).await;
                self.look();
                return;
            }
        }
    }

    pub async fn release(self) {
        drop(self.releasing);
        // The hold ended above, whatever the answer.
        self.guard.release().await.ok();
    }
}
