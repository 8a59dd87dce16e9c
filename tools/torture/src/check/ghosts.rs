//! G7: no claim outlives the request that made it.
//!
//! A call that was put together before a request ended can renew the lease only before that runs
//! out, and any later call removes the claim. So two TTLs after the end the claim is gone or has
//! expired, however slow the machine or the network.

use std::collections::{BTreeMap, HashMap};

use super::breach::{Breach, Guarantee};
use super::premises::Premises;
use super::queue::{Queue, Queues};
use crate::history::{Attempt, History, Kind, Micros, Miss, SECOND, seconds};

/// How long the server may carry on with a statement or a transaction whose caller has gone.
const UNATTENDED: Micros = 22 * SECOND;

/// A claim was there at some moment before `first`, and at some moment after `last`.
struct Seen {
    first: Micros,
    last: Micros,
}

pub(super) fn check(history: &History, queues: &Queues, premises: &Premises) -> Vec<Breach> {
    let deaths = history.deaths();
    let grace = 2 * history.ttl + SECOND;
    let mut breaches = Vec::new();
    for ((name, token, holder, loss), seen) in sightings(history, premises) {
        // Skips the search for the many claims that were seen only briefly.
        if seen.last - seen.first < SECOND {
            continue;
        }
        let ends = queues
            .get(name)
            .into_iter()
            .flat_map(|queue| ends(queue, token, holder, &seen, &deaths));
        let (ended, maker) = ends.max_by_key(|(ended, _)| *ended).unzip();
        // Lost commits can bring back a claim that had gone, which then has to go again.
        let ended = ended.unwrap_or(seen.first).max(loss.unwrap_or(Micros::MIN));
        if seen.last - ended > grace + premises.setback(ended - history.ttl, seen.last) {
            breaches.push(Breach {
                guarantee: Guarantee::G7,
                at: seen.last,
                name: Some(name.to_owned()),
                culprits: maker.iter().map(ToString::to_string).collect(),
                detail: format!(
                    "a claim of {holder} (token {token}) was alive {:.3} s after every request that could have made it was over",
                    seconds(seen.last - ended),
                ),
            });
        }
    }
    breaches
}

/// A claim's name, token and holder, and the last loss of commits before it was seen.
type Appearance<'a> = (&'a str, u64, &'a str, Option<Micros>);

fn sightings<'a>(history: &'a History, premises: &Premises) -> BTreeMap<Appearance<'a>, Seen> {
    let mut sightings = BTreeMap::new();
    for sight in &history.sights {
        let loss = premises.last_loss_of_commits(sight.answered);
        for claim in &sight.claims {
            let key = (
                claim.name.as_str(),
                claim.token,
                claim.holder.as_str(),
                loss,
            );
            let seen = sightings.entry(key).or_insert(Seen {
                first: sight.answered,
                last: sight.sent,
            });
            seen.first = seen.first.min(sight.answered);
            seen.last = seen.last.max(sight.sent);
        }
    }
    sightings
}

/// The requests that could have made a claim, each with the time from which it had no use for it.
fn ends<'a>(
    queue: &Queue<'a>,
    token: u64,
    holder: &str,
    seen: &Seen,
    deaths: &HashMap<&str, Micros>,
) -> Vec<(Micros, &'a Attempt)> {
    let death = deaths.get(holder).copied();
    let or_death = |end: Option<Micros>| end.or(death).unwrap_or(seen.last);
    let unattended = |end: Option<Micros>| or_death(end) + UNATTENDED;

    if let Some(hold) = queue.holds.iter().find(|hold| hold.token == Some(token)) {
        let attempt = hold.attempt;
        let end = match attempt.request.kind {
            _ if attempt.pinned && attempt.unpinned.is_none() => unattended(attempt.released),
            Kind::Detached => unattended(attempt.released),
            Kind::MinHold(period) => or_death(attempt.released) + period,
            _ => or_death(attempt.released).max(attempt.unpinned.unwrap_or(0)),
        };
        return vec![(end, attempt)];
    }
    let candidates = queue
        .attempts
        .iter()
        .filter(|attempt| attempt.process == holder && attempt.asked < seen.first);
    candidates
        .map(|&attempt| {
            let has_answer =
                attempt.granted.is_some() || matches!(attempt.missed, Some((_, Miss::Busy)));
            let end = match attempt.request.kind {
                // Its token is not known, so this may be the claim that it held.
                Kind::Lease if attempt.granted.is_some() && attempt.tokens.is_empty() => {
                    or_death(attempt.released)
                }
                Kind::Detached | Kind::Transaction if !has_answer => unattended(attempt.answered()),
                Kind::MinHold(period) => or_death(attempt.answered()) + period,
                _ => or_death(attempt.answered()),
            };
            (end, attempt)
        })
        .collect()
}
