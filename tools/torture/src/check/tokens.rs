//! G3: tokens rise, never repeat, and fit in 53 bits.

use super::breach::{Breach, Guarantee};
use super::queue::{Hold, Queue};

const TOKEN_LIMIT: u64 = 1 << 53;

pub(super) fn check(queue: &Queue) -> Vec<Breach> {
    let mut breaches = Vec::new();
    let mut report = |culprits: &[Hold], detail| {
        breaches.push(queue.breach(Guarantee::G3, culprits[0].from, culprits, detail));
    };
    for (hold, first_above) in queue.with_first_grant_above() {
        if hold.token >= Some(TOKEN_LIMIT) {
            report(
                &[hold],
                format!("the token of {hold} needs more than 53 bits"),
            );
        }
        // A reply can be late, so only a request made after the other's grant is surely later.
        if let Some(above) = first_above.filter(|above| above.from < hold.attempt.asked) {
            report(
                &[hold, above],
                format!("{hold} was asked for after {above} had been granted"),
            );
        }
    }
    for pair in queue.holds.windows(2) {
        if pair[0].token.is_some() && pair[0].token == pair[1].token {
            report(
                pair,
                format!("{} and {} have the same token", pair[0], pair[1]),
            );
        }
    }
    breaches
}

impl<'a> Queue<'a> {
    /// Each hold that has a token, with the earliest grant of a larger token.
    pub(super) fn with_first_grant_above(
        &self,
    ) -> impl Iterator<Item = (Hold<'a>, Option<Hold<'a>>)> {
        let downward = self.holds.iter().rev().filter(|hold| hold.token.is_some());
        downward.scan(None::<Hold>, |first, &hold| {
            let above = *first;
            *first = above.filter(|above| above.from < hold.from).or(Some(hold));
            Some((hold, above))
        })
    }
}
