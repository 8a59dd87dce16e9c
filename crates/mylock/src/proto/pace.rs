//! How often a waiter looks at its queue when no doorbell tells it to.

use std::time::Duration;

use super::rule::Front;
use super::{Ticket, Time};

/// Only this near the head does a waiter use a spare connection: a stock server takes 151.
pub(super) const NEAR: u64 = 20;
/// Bounds how long an expired claim goes unnoticed (G6).
pub(super) const SLOWEST: Duration = Duration::from_millis(400);
const FASTEST: Duration = Duration::from_millis(1);
/// The longest pause for each turn that a waiter has yet to sit out.
const PER_TURN: Duration = Duration::from_millis(40);

#[derive(Debug, Default)]
pub(super) struct Pace {
    /// The waiter, how many claims it first saw up to its own, and when that was.
    start: Option<(Ticket, u64, Time)>,
}

impl Pace {
    /// The pause before the next look, for the waiter `ticket` at the end of `front`.
    pub fn next(&mut self, ticket: Ticket, front: Front, now: Time) -> Duration {
        self.start.take_if(|(waiter, ..)| *waiter != ticket);
        let (_, claims, since) = *self.start.get_or_insert((ticket, front.claims, now));
        let small = |number| u32::try_from(number).unwrap_or(u32::MAX);
        let (turns, waited) = (small(front.turns()), now.saturating_sub(since));
        let per_turn = waited / small(claims.saturating_sub(front.claims)).saturating_add(1);
        // Come back when half of the way is done. The rate is that of the whole wait: judged by
        // the last pause alone, one waiter's oversleeping would make those behind it oversleep too.
        (per_turn.saturating_mul(turns) / 2)
            .min(waited)
            .max(FASTEST.saturating_mul(turns) / 2)
            .min(PER_TURN.saturating_mul(turns))
            .clamp(FASTEST, SLOWEST)
    }
}
