//! A history's requests and grants, name by name.

use std::collections::BTreeMap;
use std::fmt;

use super::breach::{Breach, Guarantee};
use super::premises::Premises;
use crate::history::{Attempt, History, Micros};

/// One name of a granted request.
#[derive(Clone, Copy)]
pub(super) struct Hold<'a> {
    pub(super) attempt: &'a Attempt,
    pub(super) token: Option<u64>,
    /// A reading taken after the grant.
    pub(super) from: Micros,
    /// The claim was certainly there until then. No later than `from`, if there is no proof.
    pub(super) until: Micros,
}

/// All that was asked of one name.
#[derive(Default)]
pub(super) struct Queue<'a> {
    pub(super) name: &'a str,
    pub(super) attempts: Vec<&'a Attempt>,
    /// In the order of their tokens.
    pub(super) holds: Vec<Hold<'a>>,
}

pub(super) type Queues<'a> = BTreeMap<&'a str, Queue<'a>>;

pub(super) fn queues<'a>(history: &'a History, premises: &Premises) -> Queues<'a> {
    let mut queues = Queues::new();
    for attempt in &history.attempts {
        for (place, name) in attempt.request.names.iter().enumerate() {
            let queue = queues.entry(name).or_default();
            queue.name = name;
            queue.attempts.push(attempt);
            queue.holds.extend(attempt.granted.map(|from| Hold {
                attempt,
                token: attempt.tokens.get(place).copied(),
                from,
                until: premises.held_until(attempt).unwrap_or(from),
            }));
        }
    }
    for queue in queues.values_mut() {
        queue.holds.sort_by_key(|hold| hold.token);
    }
    queues
}

impl Hold<'_> {
    pub(super) fn is_proven(&self) -> bool {
        self.from < self.until
    }

    pub(super) fn is_exclusive(&self) -> bool {
        self.attempt.request.limit == Some(1)
    }
}

impl fmt::Display for Hold<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.attempt.fmt(f)?;
        self.token
            .map_or(Ok(()), |token| write!(f, " (token {token})"))
    }
}

/// Whether these claims may all be granted at once.
pub(super) fn fit(holds: &[Hold]) -> bool {
    let mut limits = holds.iter().filter_map(|hold| hold.attempt.request.limit);
    limits.all(|limit| holds.len() <= limit as usize)
}

impl Queue<'_> {
    pub(super) fn breach(
        &self,
        guarantee: Guarantee,
        at: Micros,
        culprits: &[Hold],
        detail: String,
    ) -> Breach {
        Breach {
            guarantee,
            at,
            name: Some(self.name.to_owned()),
            culprits: culprits
                .iter()
                .map(|hold| hold.attempt.to_string())
                .collect(),
            detail,
        }
    }
}
