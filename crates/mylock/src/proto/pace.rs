//! How often a waiter looks at its queue when no doorbell tells it to.

use std::time::Duration;

use super::Time;
use super::rule::Front;

/// Only this near the head does a waiter use a spare connection: a stock server takes 151.
pub(super) const NEAR: u64 = 20;
/// Bounds how long an expired claim goes unnoticed (G6).
pub(super) const SLOWEST: Duration = Duration::from_millis(400);
const FASTEST: Duration = Duration::from_millis(1);
/// The longest pause for each turn that a waiter has yet to sit out.
const PER_TURN: Duration = Duration::from_millis(40);

#[derive(Debug, Default)]
pub(super) struct Pace {
    /// How many claims were ahead when the queue was last seen to move, and when that was.
    moved: Option<(u64, Time)>,
}

impl Pace {
    /// The pause before the next look, for a waiter at the end of `front`.
    pub fn next(&mut self, front: Front, now: Time) -> Duration {
        let turns = u32::try_from(front.turns()).unwrap_or(u32::MAX);
        let pause = match self.moved {
            // Nothing has moved: the longer that lasts, the less often we look.
            Some((claims, at)) if claims == front.claims => now.saturating_sub(at),
            // Come back when, at this rate, a third of the way is done.
            Some((claims, at)) if claims > front.claims => {
                let gone = u32::try_from(claims - front.claims).unwrap_or(u32::MAX);
                (now.saturating_sub(at) / gone).saturating_mul(turns) / 3
            }
            _ => FASTEST.saturating_mul(turns) / 8,
        };
        if self.moved.is_none_or(|(claims, _)| claims != front.claims) {
            self.moved = Some((front.claims, now));
        }
        pause
            .min(PER_TURN.saturating_mul(turns))
            .clamp(FASTEST, SLOWEST)
    }
}
