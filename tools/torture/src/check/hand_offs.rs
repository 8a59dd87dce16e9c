//! Counts the local hand-offs that a history proves.

use std::collections::{BTreeMap, HashMap};

use crate::history::{History, RELAY};

/// What one adapter's workers did on [`RELAY`].
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Relay {
    pub claims: u64,
    pub hand_offs: u64,
}

/// A claim that the server never granted was handed the lock, unless its request failed.
pub(super) fn by_adapter(history: &History) -> BTreeMap<String, Relay> {
    let mut failures = HashMap::<&str, u64>::new();
    for attempt in &history.attempts {
        if attempt.missed.is_some() && attempt.request.names == [RELAY] {
            *failures.entry(&attempt.process).or_default() += 1;
        }
    }
    let mut relays = BTreeMap::<_, Relay>::new();
    for seen in &history.hand_offs {
        let failures = failures.entry(&seen.process).or_default();
        let doubtful = seen.early.min(*failures);
        *failures -= doubtful;
        let relay = relays.entry(seen.adapter.clone()).or_default();
        relay.claims += seen.left;
        relay.hand_offs += seen.early - doubtful;
    }
    relays
}
