//! How long a client that only waits may be without a connection.

use std::time::Duration;

use super::pace::{NEAR, Progress, SLOWEST, per_step, times};
use super::rule::Limit;
use super::{Name, Token};

/// A shorter absence is not worth a login.
const SHORTEST: Duration = Duration::from_millis(500);
/// The most for each turn ahead. Less would start a queue sooner after a standstill, but a login
/// costs the server some 10 ms of work.
const PER_TURN: Duration = Duration::from_millis(100);
const PER_TURN_UNDER_LOAD: Duration = Duration::from_millis(250);
/// A burst of short jobs is over by then. Until then a connection is given up only if it is needed.
const LONGEST_BURST: Duration = Duration::from_secs(10);
/// A queue that has only just stopped is as likely to go on fast, so this many steps count as seen.
const HOPED_FOR_STEPS: u64 = 50;
/// How late a waiter near the head can be, on a crowded server.
const LONGEST_IF_NEAR: Duration = Duration::from_secs(5);
/// Far back, an absence is stretched to what this many logins take. So a
/// crowd eases off when it slows the server down, before logins time out and their work is wasted.
const LOGINS_PER_ABSENCE: u32 = 20;

/// Where the first of a client's waiters on one name stands.
#[derive(Debug)]
pub(crate) struct Standing {
    pub name: Name,
    pub(super) progress: Progress,
}

/// One of the first claims of a queue.
pub(crate) struct Ahead {
    pub limit: Limit,
    /// Negative once it has expired.
    pub micros_left: i64,
}

impl Standing {
    pub fn token(&self) -> Token {
        self.progress.token
    }

    /// Whether [`absence`](Self::absence) might allow one.
    pub fn may_leave(&self, crowded: bool) -> bool {
        self.if_far(crowded).is_some() || crowded && self.if_crowded().is_some()
    }

    /// How many of the queue's first claims [`absence`](Self::absence) needs.
    pub fn claims_to_read(&self) -> u32 {
        self.progress.front.room.get().unwrap_or(0).max(NEAR as u32)
    }

    /// It ends in time to clear what has expired, if that could be all that is left ahead (G6).
    pub fn absence(&self, ahead: &[Ahead], crowded: bool, login: Duration) -> Option<Duration> {
        // A claim that has outlived its expiry by this much is pinned, and ends at no set time.
        let clear_in = ahead.iter().filter_map(|claim| {
            let micros = claim.micros_left.saturating_add(SLOWEST.as_micros() as i64);
            micros.try_into().ok().map(Duration::from_micros)
        });
        // Readers and permits can all leave, or be granted, at once.
        let is_far =
            ahead.len() as u64 >= NEAR && ahead.iter().all(|claim| claim.limit == Limit::EXCLUSIVE);
        let (absence, clear_in) = match self.if_far(crowded) {
            Some(absence) if is_far => {
                let longest = times(PER_TURN_UNDER_LOAD, self.progress.front.turns());
                let eased = login.saturating_mul(LOGINS_PER_ABSENCE).min(longest);
                (absence.max(eased), clear_in.max())
            }
            _ if crowded && !ahead.is_empty() => (self.if_crowded()?, clear_in.min()),
            _ => return None,
        };
        Some(absence.min(clear_in.unwrap_or(Duration::MAX)))
    }

    fn if_far(&self, crowded: bool) -> Option<Duration> {
        let is_far =
            self.progress.front.turns() >= NEAR && (crowded || self.waited() >= LONGEST_BURST);
        Some(self.by_turns(PER_TURN)).filter(|absence| is_far && *absence >= SHORTEST)
    }

    /// Half of a standstill, so that the stalls which absent waiters cause each other die down.
    fn if_crowded(&self) -> Option<Duration> {
        let half_still = self.progress.still() / 2;
        let absence = self.by_turns(PER_TURN_UNDER_LOAD).max(half_still);
        Some(absence.min(LONGEST_IF_NEAR)).filter(|absence| *absence >= SHORTEST)
    }

    /// Until half of the way should be done, once the wait has been long enough to tell.
    fn by_turns(&self, most_per_turn: Duration) -> Duration {
        let (waited, then, turns) = (
            self.waited(),
            self.progress.resumed.1,
            self.progress.front.turns(),
        );
        if waited < SHORTEST {
            return Duration::ZERO;
        }
        let from = then.turns().saturating_add(HOPED_FOR_STEPS);
        let per_turn = (per_step(waited, from, turns) / 2).min(most_per_turn);
        times(per_turn, turns.saturating_sub(1)).min(times(waited, 4))
    }

    /// Since the last standstill.
    fn waited(&self) -> Duration {
        (self.progress.polled_at).saturating_sub(self.progress.resumed.0)
    }
}
