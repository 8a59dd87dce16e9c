//! How long to wait: between polls, between tries, and for the database.

use std::time::Duration;

use super::rule::Front;
use super::{Time, Token};

/// How long a request that does not wait for a lock waits for the database.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// Only this near the head does a waiter use a wait connection: a stock server takes 151.
pub(super) const NEAR: u64 = 20;
/// Bounds how long an expired claim goes unnoticed (G6).
pub(super) const SLOWEST: Duration = Duration::from_millis(400);
const FASTEST: Duration = Duration::from_millis(1);
/// How fast a queue moved before a standstill of this length says nothing of how it will after.
const STANDSTILL: Duration = Duration::from_secs(2);

/// The pause after this many failures in a row. The first may be just a stale connection.
pub(crate) fn backoff(failures: u32) -> Duration {
    Duration::from_millis(10 * ((1 << failures.saturating_sub(1).min(4)) - 1))
}

/// What a waiter has seen of its queue.
#[derive(Clone, Copy, Debug)]
pub(super) struct Progress {
    pub token: Token,
    pub front: Front,
    /// The server's longest pause between polls.
    pub longest: Duration,
    pub polled_at: Time,
    moved_at: Time,
    /// The first poll, and the first since the last standstill.
    first: (Time, Front),
    pub resumed: (Time, Front),
}

impl Progress {
    pub fn new(token: Token, (front, longest): (Front, Duration), now: Time) -> Self {
        Self {
            token,
            front,
            longest,
            polled_at: now,
            moved_at: now,
            first: (now, front),
            resumed: (now, front),
        }
    }

    /// Adds a poll.
    pub fn note(&mut self, (front, longest): (Front, Duration), now: Time) {
        if front != self.front {
            if self.still() >= STANDSTILL {
                self.resumed = (now, front);
            }
            self.moved_at = now;
        }
        (self.front, self.longest, self.polled_at) = (front, longest, now);
    }

    /// For how long the queue was seen not to move.
    pub fn still(&self) -> Duration {
        self.polled_at.saturating_sub(self.moved_at)
    }

    /// The pause before the next poll.
    pub fn pause(&self) -> Duration {
        let (since, first) = self.first;
        let (turns, waited) = (self.front.turns(), self.polled_at.saturating_sub(since));
        let per_turn = per_step(waited, first.claims, self.front.claims);
        // Come back when half of the way is done. The rate is that of the whole wait: judged by
        // the last pause alone, one waiter's oversleeping would make those behind it oversleep too.
        (times(per_turn, turns) / 2)
            .min(waited)
            .max(times(FASTEST, turns) / 2)
            .clamp(FASTEST, SLOWEST)
            .min(self.longest)
    }
}

pub(super) fn times(duration: Duration, count: u64) -> Duration {
    duration.saturating_mul(count.try_into().unwrap_or(u32::MAX))
}

/// How long a step takes, if `waited` was spent on those between `from` and `to` and one under way.
pub(super) fn per_step(waited: Duration, from: u64, to: u64) -> Duration {
    waited / u32::try_from(from.saturating_sub(to).saturating_add(1)).unwrap_or(u32::MAX)
}
