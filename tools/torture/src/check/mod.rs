//! Judges a history against G1 to G7.
//!
//! Every rule compares only readings whose order is certain, so a slow machine can hide a breach
//! but not invent one.

mod breach;
mod exclusion;
mod fence;
mod ghosts;
mod hand_offs;
mod order;
mod premises;
mod queue;
mod recovery;
mod tokens;

use std::collections::BTreeMap;

pub use breach::{Breach, Guarantee};
pub use hand_offs::Relay;
pub use premises::PATIENCE;

use crate::history::{Attempt, History};
use premises::Premises;
use queue::queues;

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
    /// The local hand-offs that are proven, by adapter.
    pub relays: BTreeMap<String, Relay>,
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
        relays: hand_offs::by_adapter(history),
    }
}

impl Verdict {
    /// The local hand-offs that are proven.
    pub fn hand_offs(&self) -> u64 {
        self.relays.values().map(|relay| relay.hand_offs).sum()
    }
}
