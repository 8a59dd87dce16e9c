//! G5: nobody is granted past a claim that is ahead, and nobody waits for ever.

use std::collections::BTreeMap;

use super::breach::{Breach, Guarantee};
use super::premises::PATIENCE;
use super::queue::{Hold, Queue, fit};
use crate::history::{History, seconds};

/// A token is a place in line. So a claim with a smaller token, which is proven to be held after
/// some grant, was in the queue and ahead at the time of that grant.
pub(super) fn overtakings(queue: &Queue) -> Vec<Breach> {
    let mut breaches = Vec::new();
    let mut by_end = BTreeMap::new();
    for &hold in queue.holds.iter().filter(|hold| hold.token.is_some()) {
        let ahead = by_end
            .range((hold.from + 1, None)..)
            .map(|(_, ahead)| *ahead);
        // One that asked only later has the wrong token, which is for G3 to say.
        let mut line: Vec<Hold> = ahead
            .filter(|ahead: &Hold| ahead.attempt.asked < hold.from)
            .collect();
        let waiter = line.iter().copied().find(|ahead| ahead.from > hold.from);
        line.push(hold);
        if let Some(waiter) = waiter.filter(|_| !fit(&line)) {
            let detail = format!("{hold} was granted while {waiter} waited ahead of it");
            breaches.push(queue.breach(Guarantee::G5, hold.from, &line, detail));
        }
        if hold.is_proven() {
            by_end.insert((hold.until, hold.token), hold);
        }
    }
    breaches
}

/// Once the faults are over and nobody asks any more, every queue must run empty.
pub(super) fn starvation(history: &History) -> Vec<Breach> {
    let (Some(calm), Some(end)) = (history.calm, history.end) else {
        return Vec::new();
    };
    let deaths = history.deaths();
    let starved = history.attempts.iter().filter(|attempt| {
        attempt.answered().is_none()
            && end - attempt.asked.max(calm) >= PATIENCE
            && !deaths.contains_key(attempt.process.as_str())
    });
    starved
        .map(|attempt| Breach {
            guarantee: Guarantee::G5,
            at: end,
            name: attempt.request.names.first().cloned(),
            culprits: vec![attempt.to_string()],
            detail: format!(
                "{attempt} still waited {:.1} s after the last fault",
                seconds(end - calm)
            ),
        })
        .collect()
}
