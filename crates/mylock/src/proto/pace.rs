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

/// The pause after this many failures in a row. The first may be just a stale connection.
pub(crate) fn backoff(failures: u32) -> Duration {
    Duration::from_millis(10 * ((1 << failures.saturating_sub(1).min(4)) - 1))
}

#[derive(Debug, Default)]
pub(super) struct Pace {
    /// The waiter, how many claims it first saw up to its own, and when that was.
    start: Option<(Token, u64, Time)>,
}

impl Pace {
    /// The pause before the next poll, for the waiter `token` at the end of `front`.
    pub fn next(&mut self, token: Token, front: Front, now: Time) -> Duration {
        self.start.take_if(|(waiter, ..)| *waiter != token);
        let (_, claims, since) = *self.start.get_or_insert((token, front.claims, now));
        let small = |number| u32::try_from(number).unwrap_or(u32::MAX);
        let (turns, waited) = (small(front.turns()), now.saturating_sub(since));
        let per_turn = waited / small(claims.saturating_sub(front.claims)).saturating_add(1);
        // Come back when half of the way is done. The rate is that of the whole wait: judged by
        // the last pause alone, one waiter's oversleeping would make those behind it oversleep too.
        (per_turn.saturating_mul(turns) / 2)
            .min(waited)
            .max(FASTEST.saturating_mul(turns) / 2)
            .clamp(FASTEST, SLOWEST)
    }
}
