//! G6: a dead holder's lock passes on within its TTL and a second.
//!
//! Only time in which the waiter's own client was being served counts against it. That leaves out
//! outages, failover pauses and an overloaded machine.

use std::collections::HashMap;

use super::breach::{Breach, Guarantee};
use super::premises::Premises;
use super::queue::Queues;
use crate::history::{Attempt, Fault, History, Kind, Micros, SECOND, seconds};

/// A client is being served while its grants come at most this far apart.
const LONGEST_GAP: Micros = SECOND / 4;

/// Adds the breaches, and returns how many locks passed on from the dead.
pub(super) fn check(
    history: &History,
    queues: &Queues,
    premises: &Premises,
    breaches: &mut Vec<Breach>,
) -> u64 {
    let deaths = history.deaths();
    let pulses = pulses(history);
    let mut recoveries = 0;
    for queue in queues.values() {
        for hold in &queue.holds {
            let holder = hold.attempt;
            let Some(&death) = deaths
                .get(holder.process.as_str())
                .filter(|_| only_expiry_frees(holder))
            else {
                continue;
            };
            // With a third party in line, a wait could be for that one.
            let mut others = queue
                .attempts
                .iter()
                .filter(|other| other.process != holder.process && is_open_after(other, death));
            let Some(waiter) = others.next() else {
                continue;
            };
            if !queue
                .attempts
                .iter()
                .all(|other| [&holder.process, &waiter.process].contains(&&other.process))
                || others.any(|other| other.asked < waiter.answered().unwrap_or(Micros::MAX))
            {
                continue;
            }
            let from = last_word(history, &holder.process, death).max(waiter.asked);
            let to = waiter.answered().unwrap_or(Micros::MAX);
            let served = pulses
                .get(waiter.process.as_str())
                .map(Vec::as_slice)
                .unwrap_or_default();
            let (since, until) = longest_stretch(served, from, to);
            recoveries += u64::from(waiter.granted.is_some());
            if until - since > history.ttl + SECOND + premises.setback(death - history.ttl, until) {
                let detail = format!(
                    "{hold} was killed, and {waiter} waited on for {:.3} s in which its client was being served",
                    seconds(until - since),
                );
                let mut breach = queue.breach(Guarantee::G6, until, &[*hold], detail);
                breach.culprits.push(waiter.to_string());
                breaches.push(breach);
            }
        }
    }
    recoveries
}

fn only_expiry_frees(attempt: &Attempt) -> bool {
    attempt.request.kind == Kind::Lease && attempt.released.is_none() && !attempt.pinned
}

fn is_open_after(attempt: &Attempt, moment: Micros) -> bool {
    let over = if attempt.granted.is_some() {
        attempt.released
    } else {
        attempt.answered()
    };
    over.is_none_or(|over| over > moment)
}

/// Until when a fault may have kept a renewal of the dead process on its way.
fn last_word(history: &History, dead: &str, death: Micros) -> Micros {
    let delays = history
        .faults
        .iter()
        .filter(|spell| matches!(&spell.fault, Fault::Client { process, .. } if process == dead));
    delays.map(|spell| spell.to).fold(death, Micros::max)
}

/// The times of each process's grants, in order.
fn pulses(history: &History) -> HashMap<&str, Vec<Micros>> {
    let mut pulses = HashMap::<_, Vec<_>>::new();
    for attempt in &history.attempts {
        pulses
            .entry(attempt.process.as_str())
            .or_default()
            .extend(attempt.granted);
    }
    pulses.values_mut().for_each(|times| times.sort_unstable());
    pulses
}

/// The longest run of `pulses` without a gap, after `from` and before `to`.
fn longest_stretch(pulses: &[Micros], from: Micros, to: Micros) -> (Micros, Micros) {
    let pulses = &pulses[..pulses.partition_point(|&at| at < to)];
    let pulses = &pulses[pulses.partition_point(|&at| at < from)..];
    let stretches = pulses.chunk_by(|earlier, later| later - earlier <= LONGEST_GAP);
    stretches
        .filter_map(|stretch| Some((*stretch.first()?, *stretch.last()?)))
        .max_by_key(|(since, until)| until - since)
        .unwrap_or((from, from))
}
