//! Puts off the polls of a client that only waits, so that it needs no connection meanwhile. Its
//! lease is renewed in time, so it keeps its places (G5).

use std::time::Duration;

use super::state::Engine;
use crate::proto::Time;
use crate::proto::absence::Standing;
use crate::proto::requests::Phase;

/// A client that waits on more names than this is worth its connection.
const MOST_NAMES: usize = 64;
/// If its lease allows no longer absence than this, it stays.
const SHORTEST: Duration = Duration::from_millis(100);

impl Engine {
    /// Whether there is a waiter, and nothing is being sent or retried.
    pub fn is_between_polls(&self) -> bool {
        let has_waiter = (self.lease.as_ref()).is_some_and(|it| it.queues.watched() > 0);
        has_waiter && self.calls.in_flight.is_none() && self.calls.failures == 0
    }

    /// Where the waiters stand, if the client holds nothing and has nothing else to do.
    pub fn standings(&self) -> Option<Vec<Standing>> {
        let lease = self.lease.as_ref().filter(|_| self.only_waits())?;
        lease.queues.standings()
    }

    /// On a crowded server, a queue that stands still is polled seldom.
    pub fn poll_gently(&mut self) {
        if let Some(lease) = &mut self.lease {
            lease.queues.poll_gently();
        }
    }

    /// Unless a caller needs one, makes no call for `absence`, or until half of the TTL is gone if
    /// that is sooner. `jitter` shortens either.
    pub fn go_offline(&mut self, absence: Duration, jitter: fn(Duration) -> Duration, now: Time) {
        if self.only_waits()
            && self.calls.in_flight.is_none()
            && let Some(lease) = &mut self.lease
            && now + SHORTEST < lease.term.stale_at()
        {
            lease.offline_until = now + jitter(absence.min(lease.term.stale_at() - now));
            // So that no login is for a renewal alone.
            lease.term.renew_now = true;
        }
    }

    pub fn is_offline(&self, now: Time) -> bool {
        self.lease.as_ref().is_some_and(|it| now < it.offline_until)
    }

    /// Whether the client holds nothing, and has nothing to do but poll.
    pub fn only_waits(&self) -> bool {
        let mut entries = self.requests.entries.values();
        self.lease.as_ref().is_some_and(|it| {
            (1..=MOST_NAMES).contains(&it.queues.watched())
                && it.unanswered.is_none()
                && it.ready.is_empty()
        }) && entries.all(|entry| entry.phase == Phase::Waiting && !entry.overdue)
    }
}
