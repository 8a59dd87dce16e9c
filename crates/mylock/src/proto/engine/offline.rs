//! Puts off the polls of a client that only waits, so that it needs no connection meanwhile. Its
//! lease is renewed in time, so it keeps its places (G5).

use std::time::Duration;

use super::send::SWEEP_EVERY;
use super::{Engine, Phase};
use crate::proto::offline::Standing;
use crate::proto::{Name, Time};

/// A client that waits on more names than this is worth its connection.
const MOST_NAMES: usize = 64;
/// If its lease allows no longer absence than this, it stays.
const SHORTEST: Duration = Duration::from_millis(100);

impl Engine {
    /// Whether there is a waiter, and nothing is being sent or retried.
    pub fn is_between_polls(&self) -> bool {
        !self.asks.is_empty() && self.in_flight.is_none() && self.failures == 0
    }

    /// Where the waiters stand, if the client holds nothing and has nothing else to do.
    pub fn standings(&self) -> Option<Vec<Standing>> {
        let standing = |(_, name): &(Time, Name)| {
            let line = self.lines.get(name)?;
            let progress = line.watch.as_ref()?.progress?;
            let name = name.clone();
            (line.first_waiter()?.ticket == progress.ticket).then_some(Standing { name, progress })
        };
        self.only_waits()
            .then(|| self.asks.iter().map(standing).collect())?
    }

    /// The server is crowded.
    pub fn poll_gently(&mut self) {
        for watch in self
            .lines
            .values_mut()
            .filter_map(|line| line.watch.as_mut())
        {
            watch.gentle = true;
        }
    }

    /// Unless a caller needs one, makes no call for `absence`, or until half of the TTL is gone if
    /// that is sooner. `jitter` shortens either.
    pub fn go_offline(&mut self, absence: Duration, jitter: fn(Duration) -> Duration, now: Time) {
        if let Some(lease) = &self.lease
            && self.only_waits()
            && self.in_flight.is_none()
            && now + SHORTEST < lease.stale_at()
        {
            self.offline_until = now + jitter(absence.min(lease.stale_at() - now));
            // So that no login is for a renewal alone, or does more than it must.
            self.renew_now = true;
            self.sweep_at = self.offline_until + SWEEP_EVERY;
            // They end with the connection.
            self.bells.clear();
        }
    }

    pub fn is_offline(&self, now: Time) -> bool {
        now < self.offline_until
    }

    /// Whether the client holds nothing, and has nothing to do but poll.
    pub fn only_waits(&self) -> bool {
        let mut entries = self.entries.values();
        (1..=MOST_NAMES).contains(&self.asks.len())
            && self.unanswered.is_none()
            && self.ready.is_empty()
            && entries.all(|entry| entry.phase == Phase::Waiting && !entry.overdue)
    }
}
