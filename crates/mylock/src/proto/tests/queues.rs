//! The plainest reading of the protocol's server side. It scans everything, and checks each hint
//! that a real store would take on trust.

use std::collections::HashMap;

use super::TTL;
use crate::proto::call::{After, Applied, Ask, Batch, Call, Look, Placed, Reply};
use crate::proto::rule::{Front, Limit};
use crate::proto::{ClaimId, LeaseId, Name, Ticket, Time};

#[derive(Clone, Debug)]
pub struct Claim {
    pub name: Name,
    pub ticket: Ticket,
    pub lease: LeaseId,
    pub id: ClaimId,
    pub limit: Limit,
    /// An open fenced transaction keeps it.
    pub pinned: bool,
    /// It stays after its release, until this time, under no lease.
    pub kept: Option<Time>,
}

#[derive(Default)]
pub struct Queues {
    /// In ticket order.
    pub claims: Vec<Claim>,
    /// Each lease's last call and expiry.
    leases: HashMap<LeaseId, (u64, Time)>,
    /// Each broken claim's deadline.
    breaks: HashMap<(LeaseId, ClaimId), Time>,
    last: u64,
}

impl Queues {
    pub fn apply(&mut self, call: &Call, now: Time) -> Reply {
        match call {
            Call::Open => {
                self.last += 1;
                self.leases.insert(self.last, (0, now + TTL));
                Reply::Opened {
                    lease: self.last,
                    ttl: TTL,
                    untidy: true,
                }
            }
            Call::Retire(lease) => {
                self.leases.remove(lease);
                self.claims
                    .retain(|claim| claim.lease != *lease || claim.pinned || claim.kept.is_some());
                Reply::Retired { more: false }
            }
            Call::Batch(batch) => self.batch(batch, now),
        }
    }

    pub fn break_claim(&mut self, index: usize) {
        if let Some(claim) = self.claims.get(index) {
            let deadline = self
                .leases
                .get(&claim.lease)
                .map_or(Time::ZERO, |lease| lease.1);
            self.breaks
                .entry((claim.lease, claim.id))
                .or_insert(deadline);
        }
    }

    fn batch(&mut self, batch: &Batch, now: Time) -> Reply {
        let mut applied = Applied::default();
        if let Some(seq) = batch.seq {
            let repeat = match self.leases.get_mut(&batch.lease) {
                Some((at, _)) if *at > seq => return Reply::Late,
                Some((at, expiry)) if *expiry > now => {
                    assert!(
                        *at + u64::from(!batch.repeat) >= seq,
                        "call {seq} skips one"
                    );
                    *expiry = if batch.renew { now + TTL } else { *expiry };
                    std::mem::replace(at, seq) == seq
                }
                _ => return Reply::Expired,
            };
            applied.plain = !repeat;
            self.release(batch, &mut applied);
            if repeat {
                let find = |id| {
                    self.claims
                        .iter()
                        .find(|claim| claim.lease == batch.lease && claim.id == id)
                };
                applied.placed = batch
                    .adds
                    .iter()
                    .map(|add| {
                        find(add.claim).map(|claim| Placed {
                            ticket: claim.ticket,
                            look: None,
                        })
                    })
                    .collect();
            } else {
                self.add(batch, &mut applied, now);
            }
            applied.broken = self
                .breaks
                .keys()
                .filter(|(lease, _)| *lease == batch.lease)
                .map(|(_, id)| *id)
                .collect();
            applied.broken.sort_by_key(|id| id.0);
        }
        for ask in &batch.asks {
            if ask.clear {
                self.clear(&ask.name, ask.ticket, now);
            }
            applied.answers.push(self.answer(ask));
        }
        Reply::Applied(applied)
    }

    fn release(&mut self, batch: &Batch, applied: &mut Applied) {
        for release in &batch.releases {
            let found = self
                .claims
                .iter()
                .position(|claim| claim.ticket == release.ticket && claim.lease == batch.lease);
            match found {
                Some(index) if self.claims[index].pinned => applied.pinned.push(release.claim),
                Some(index) if self.claims[index].kept.is_some() => self.claims[index].lease = 0,
                Some(index) => {
                    self.claims.remove(index);
                    continue;
                }
                None => {}
            }
            applied.plain = false;
        }
    }

    fn add(&mut self, batch: &Batch, applied: &mut Applied, now: Time) {
        for add in batch.adds.iter().filter(|add| add.is_try) {
            assert_eq!(
                batch
                    .adds
                    .iter()
                    .filter(|other| other.name == add.name)
                    .count(),
                1,
                "a try shares its name"
            );
            self.clear(&add.name, Ticket::MAX, now);
            if !self
                .look(&add.name, 0, Ticket::MAX, add.limit)
                .ahead
                .and(add.limit)
                .is_granted()
            {
                applied.refused.push(add.claim.request());
            }
        }
        let first_new = self.last + 1;
        for add in &batch.adds {
            if applied.refused.contains(&add.claim.request()) {
                applied.placed.push(None);
                continue;
            }
            let after = if applied.plain { add.after.ticket() } else { 0 };
            if matches!(add.after, After::Floor(_)) {
                self.assert_floor(&add.name, after);
            }
            let look = Some(self.look(&add.name, after, first_new, add.limit));
            self.last += 1;
            let (name, ticket) = (add.name.clone(), self.last);
            self.claims.push(Claim {
                name,
                ticket,
                lease: batch.lease,
                id: add.claim,
                limit: add.limit,
                pinned: false,
                kept: None,
            });
            applied.placed.push(Some(Placed { ticket, look }));
        }
    }

    pub fn answer(&self, ask: &Ask) -> Option<Look> {
        self.assert_floor(&ask.name, ask.floor);
        let is_there = self.claims.iter().any(|claim| claim.ticket == ask.ticket);
        is_there.then(|| self.look(&ask.name, 0, ask.ticket, ask.limit))
    }

    fn assert_floor(&self, name: &Name, floor: Ticket) {
        let below = self
            .claims
            .iter()
            .find(|claim| claim.name == *name && claim.ticket <= floor);
        assert!(below.is_none(), "the floor {floor} hides {below:?}");
    }

    fn look(&self, name: &Name, after: Ticket, before: Ticket, limit: Limit) -> Look {
        let ahead = || {
            self.claims.iter().filter(|claim| {
                claim.name == *name && claim.ticket > after && claim.ticket < before
            })
        };
        Look {
            ahead: ahead().fold(Front::EMPTY, |front, claim| front.and(claim.limit)),
            first: ahead().next().map(|claim| claim.ticket),
            blocker: ahead()
                .rfind(|claim| claim.limit.min(limit) == Limit::EXCLUSIVE)
                .map(|claim| claim.ticket),
        }
    }

    pub fn is_due(&self, claim: &Claim, now: Time) -> bool {
        let expiry = self
            .leases
            .get(&claim.lease)
            .map_or(Time::ZERO, |lease| lease.1)
            .max(claim.kept.unwrap_or_default());
        self.breaks
            .get(&(claim.lease, claim.id))
            .map_or(expiry, |deadline| expiry.min(*deadline))
            <= now
    }

    fn clear(&mut self, name: &Name, before: Ticket, now: Time) {
        let mut claims = std::mem::take(&mut self.claims);
        claims.retain(|claim| {
            claim.name != *name
                || claim.ticket >= before
                || claim.pinned
                || !self.is_due(claim, now)
        });
        self.claims = claims;
    }
}
