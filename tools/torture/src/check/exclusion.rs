//! G1 and G2: proven holds overlap only within their limits, and a lost guard stays lost.

use super::breach::{Breach, Guarantee};
use super::queue::{Hold, Queue, fit};
use crate::history::seconds;

pub(super) fn overlaps(queue: &Queue) -> Vec<Breach> {
    let mut holds: Vec<Hold> = queue
        .holds
        .iter()
        .copied()
        .filter(Hold::is_proven)
        .collect();
    holds.sort_by_key(|hold| hold.from);
    let mut breaches = Vec::new();
    let mut current: Vec<Hold> = Vec::new();
    for hold in holds {
        current.retain(|earlier| earlier.until > hold.from);
        current.push(hold);
        if fit(&current) {
            continue;
        }
        let earlier = &current[..current.len() - 1];
        let ousted = earlier
            .iter()
            .find(|earlier| earlier.attempt.lost.is_some());
        let guarantee = if ousted.is_some() {
            Guarantee::G2
        } else {
            Guarantee::G1
        };
        let other = ousted.unwrap_or(&current[0]);
        let detail = format!(
            "{hold} was granted as one of {} holders, while {other} was trusted for {:.6} s more",
            current.len(),
            seconds(other.until - hold.from),
        );
        breaches.push(queue.breach(guarantee, hold.from, &current, detail));
    }
    breaches
}

pub(super) fn revivals(queue: &Queue) -> impl Iterator<Item = Breach> {
    queue.holds.iter().filter_map(|hold| {
        let at = hold.attempt.revived?;
        let detail = format!("{hold} was trusted again after it had reported loss");
        Some(queue.breach(Guarantee::G2, at, &[*hold], detail))
    })
}
