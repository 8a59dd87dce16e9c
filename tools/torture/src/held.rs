//! Holds a lease lock, and records what its client says of it.

use std::cell::Cell;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use mylock_torture::history::{Event, Micros, now};
use tokio::time::{Instant, sleep, timeout};

use crate::journal::{Entry, Lock, duration};

const CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// A lease lock, of an adapter or of a client in this process.
pub trait Guard {
    fn tokens(&self) -> Vec<u64>;

    /// The trust that is left at least, or why it has ended.
    async fn check(&self) -> Result<Duration, String>;

    /// Returns when the client gives notice of the loss, if it ever does.
    async fn lost(&self);

    async fn release(self);
}

impl<G: Guard> Lock for G {
    fn tokens(&self) -> Vec<u64> {
        Guard::tokens(self)
    }

    /// Only a check proves anything.
    fn deadline(&self, _: Micros) -> Micros {
        0
    }
}

impl Guard for mylock::Guard {
    fn tokens(&self) -> Vec<u64> {
        self.tokens().map(|(_, token)| token).collect()
    }

    async fn check(&self) -> Result<Duration, String> {
        let left = self.check().map(|()| self.trusted_for());
        left.map_err(|error| error.to_string())
    }

    async fn lost(&self) {
        self.lost().await;
    }

    async fn release(self) {
        self.release().await.ok();
    }
}

/// A guard with its record. However it is let go, the release is recorded first.
pub struct Held<'a, G> {
    // Fields are dropped in this order.
    releasing: Releasing<'a>,
    pub guard: G,
    pub entry: Entry<'a>,
    deadline: Cell<Micros>,
    lost: Cell<bool>,
}

struct Releasing<'a>(Entry<'a>);

impl Drop for Releasing<'_> {
    fn drop(&mut self) {
        self.0.releasing();
    }
}

impl<'a, G: Guard> Held<'a, G> {
    /// Checks what was granted, which proves the start of the hold.
    pub async fn new(granted: Option<(Entry<'a>, G)>) -> Option<Self> {
        let (entry, guard) = granted?;
        let held = Self {
            releasing: Releasing(entry),
            guard,
            entry,
            deadline: Cell::new(0),
            lost: Cell::new(false),
        };
        held.check().await;
        Some(held)
    }

    /// Records what the guard says of itself now, and returns whether it is trusted.
    pub async fn check(&self) -> bool {
        // The clock is read first, so a slow answer or a freeze can only make the deadline earlier.
        let before = now();
        match self.guard.check().await {
            Ok(left) => {
                let until = before + left.as_micros() as Micros;
                self.deadline.update(|deadline| deadline.max(until));
                self.entry.trust(until);
            }
            Err(reason) if !self.lost.replace(true) => {
                self.entry.note(|id| Event::Lose { id, reason });
            }
            Err(_) => {}
        }
        !self.lost.get()
    }

    /// Holds the lock for `time`, or until it is lost.
    ///
    /// After a loss this goes on to the last deadline that the guard gave, as a program does that
    /// needs time to stop. Then it checks once more, for a revival.
    pub async fn hold(&self, time: Duration) {
        let (started, mut notice) = (Instant::now(), pin!(self.guard.lost().fuse()));
        while started.elapsed() < time {
            let left = time.saturating_sub(started.elapsed());
            timeout(left.min(CHECK_INTERVAL), &mut notice).await.ok();
            if !self.check().await {
                sleep(duration(self.deadline.get() - now()) + CHECK_INTERVAL).await;
                self.check().await;
                return;
            }
        }
    }

    pub async fn release(self) {
        drop(self.releasing);
        // The hold ended above, whatever the answer.
        self.guard.release().await;
    }
}
