//! Judges a history against G1 to G7.
//!
//! Every rule compares only readings whose order is certain, so a slow machine can hide a breach
//! but not invent one.

mod exclusion;
mod fence;
mod ghosts;
mod order;
mod premises;
mod recovery;
mod tokens;

use std::collections::BTreeMap;
use std::fmt;

use crate::history::{Attempt, History, Micros, SECOND};
use premises::Premises;

/// How long a run waits, once its faults are over, for what must happen at some point.
pub const PATIENCE: Micros = 30 * SECOND;

/// A promise that the checker judges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Guarantee {
    G1,
    G2,
    G3,
    G4,
    G5,
    G6,
    G7,
}

/// Proof that a guarantee was broken.
#[derive(Clone, Debug)]
pub struct Breach {
    pub guarantee: Guarantee,
    pub at: Micros,
    /// The lock, unless the breach is in the sum of the accounts.
    pub name: Option<String>,
    /// The requests involved, each as its process and id.
    pub culprits: Vec<String>,
    pub detail: String,
}

/// The breaches in a history, earliest first, and how much there was to judge.
#[derive(Debug, Default)]
pub struct Verdict {
    pub breaches: Vec<Breach>,
    /// Requests granted. One for several names counts once.
    pub grants: u64,
    /// Grants left out of G1, G2 and G5, because what those rest on was taken away.
    pub excused: u64,
    /// Guards that reported loss.
    pub losses: u64,
    /// Fenced transactions that committed.
    pub commits: u64,
    /// Locks that passed on from a killed holder to a waiter.
    pub recoveries: u64,
    pub faults: u64,
}

/// One name of a granted request.
#[derive(Clone, Copy)]
struct Hold<'a> {
    attempt: &'a Attempt,
    token: Option<u64>,
    /// A reading taken after the grant.
    from: Micros,
    /// The claim was certainly there until then. No later than `from`, if there is no proof.
    until: Micros,
}

/// All that was asked of one name.
#[derive(Default)]
struct Queue<'a> {
    name: &'a str,
    attempts: Vec<&'a Attempt>,
    /// In the order of their tokens.
    holds: Vec<Hold<'a>>,
}

/// Judges `history`.
pub fn check(history: &History) -> Verdict {
    let premises = Premises::of(history);
    let queues = queues(history, &premises);
    let mut breaches = Vec::new();
    for queue in queues.values() {
        breaches.extend(exclusion::overlaps(queue));
        breaches.extend(exclusion::revivals(queue));
        breaches.extend(tokens::check(queue));
        breaches.extend(fence::check(queue, &premises));
        breaches.extend(order::overtakings(queue));
    }
    breaches.extend(fence::audit(history));
    breaches.extend(order::starvation(history));
    breaches.extend(ghosts::check(history, &queues, &premises));
    let recoveries = recovery::check(history, &queues, &premises, &mut breaches);
    breaches.sort_by_key(|breach| breach.at);

    let count = |counts: &dyn Fn(&Attempt) -> bool| {
        history
            .attempts
            .iter()
            .filter(|attempt| counts(attempt))
            .count() as u64
    };
    Verdict {
        breaches,
        grants: count(&|attempt| attempt.granted.is_some()),
        excused: count(&|attempt| {
            attempt.granted.is_some() && premises.held_until(attempt).is_none()
        }),
        losses: count(&|attempt| attempt.lost.is_some()),
        commits: count(&|attempt| attempt.fence_sent.and(attempt.commit_sent).is_some()),
        recoveries,
        faults: history.faults.len() as u64,
    }
}

type Queues<'a> = BTreeMap<&'a str, Queue<'a>>;

fn queues<'a>(history: &'a History, premises: &Premises) -> Queues<'a> {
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
    fn is_proven(&self) -> bool {
        self.from < self.until
    }

    fn is_exclusive(&self) -> bool {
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
fn fit(holds: &[Hold]) -> bool {
    let mut limits = holds.iter().filter_map(|hold| hold.attempt.request.limit);
    limits.all(|limit| holds.len() <= limit as usize)
}

impl Queue<'_> {
    fn breach(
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

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.guarantee)?;
        if let Some(name) = &self.name {
            write!(f, " on {name:?}")?;
        }
        write!(f, ": {}", self.detail)
    }
}
