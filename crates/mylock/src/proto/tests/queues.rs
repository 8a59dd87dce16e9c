//! The plainest reading of the protocol's server side. It scans everything.

use std::collections::HashMap;

use super::TTL;
use crate::proto::call::{Batch, Call, Join, News, Reply, State, Synced, Target};
use crate::proto::rule::{Front, Limit};
use crate::proto::{ClaimId, LeaseId, Name, Time, Token};

const TRUST: Time = Time::from_millis(2700);

#[derive(Clone, Debug)]
pub struct Claim {
    pub name: Name,
    pub token: Token,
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
    /// In token order.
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
                return Reply::Opened {
                    lease: self.last,
                    ttl: TTL,
                    trust: TRUST,
                };
            }
            Call::Sync(batch) => return self.sync(batch, now),
            Call::Close(lease) => {
                self.leases.remove(lease);
                self.claims
                    .retain(|it| it.lease != *lease || it.pinned || it.kept.is_some());
            }
            Call::Show | Call::Ping => {}
        }
        Reply::Done { more: false }
    }

    pub fn break_claim(&mut self, index: usize) {
        if let Some(claim) = self.claims.get(index) {
            let deadline = self.leases.get(&claim.lease).map_or(Time::ZERO, |it| it.1);
            self.breaks
                .entry((claim.lease, claim.id))
                .or_insert(deadline);
        }
    }

    fn sync(&mut self, batch: &Batch, now: Time) -> Reply {
        self.claims
            .retain(|claim| !batch.abandons.iter().any(|it| it.token == claim.token));
        let Some((at, expiry)) = self.leases.get_mut(&batch.lease).filter(|it| it.1 > now) else {
            return Reply::Expired;
        };
        let (mut rows, trust) = (Vec::new(), batch.seq.map(|_| TRUST));
        if let Some(seq) = batch.seq {
            assert!(*at + u64::from(!batch.bare) >= seq, "call {seq} skips one");
            if *at > seq + u64::from(batch.bare) {
                return Reply::Expired;
            }
            let is_repeat = *at >= seq;
            (*at, *expiry) = (seq.max(*at), now + TTL);
            let broken = self
                .breaks
                .keys()
                .filter(|(lease, _)| *lease == batch.lease);
            rows.extend(broken.map(|(_, id)| News::of(*id, State::Broken)));
            rows.sort_by_key(|row| row.claim.0);
            for (target, _) in &batch.keeps {
                let front = self.front(&target.name, target.token);
                let claim = self.claims.iter_mut().find(|it| it.token == target.token);
                assert!(claim.is_none() || front.is_granted(), "a waiter is kept");
                let state = claim.map_or(State::Broken, |claim| {
                    claim.kept = Some(now + TTL / 10);
                    State::Kept
                });
                rows.push(News::of(target.claim, state));
            }
            self.claims.retain_mut(|claim| {
                let leaves = batch.leaves.iter().any(|it| it.token == claim.token);
                match (
                    leaves && claim.lease == batch.lease,
                    claim.pinned,
                    claim.kept,
                ) {
                    (false, ..) => {}
                    (true, true, _) => rows.push(News::of(claim.id, State::Pinned)),
                    (true, false, Some(_)) => claim.lease = 0,
                    (true, false, None) => return false,
                }
                true
            });
            for joins in batch
                .joins
                .chunk_by(|a, b| a.claim.request() == b.claim.request())
            {
                self.join(batch.lease, joins, is_repeat, &mut rows, now);
            }
        }
        for (target, place) in &batch.watches {
            self.clear(&target.name, target.token, now);
            let row = self.report(target);
            if place.is_none() || row.place.map(|(front, _)| front.claims) != *place {
                rows.push(row);
            }
        }
        Reply::Synced(Synced {
            trust,
            lists_all: false,
            rows,
        })
    }

    fn join(
        &mut self,
        lease: LeaseId,
        joins: &[Join],
        is_repeat: bool,
        rows: &mut Vec<News>,
        now: Time,
    ) {
        for join in joins.iter().filter(|it| it.is_try && !is_repeat) {
            self.clear(&join.name, Token::MAX, now);
            if !self
                .front(&join.name, Token::MAX)
                .and(join.limit)
                .is_granted()
            {
                return rows.push(News::of(join.claim, State::Busy));
            }
        }
        for &Join {
            claim: id,
            ref name,
            limit,
            ..
        } in joins
        {
            let ahead = self
                .claims
                .iter()
                .rfind(|it| it.name == *name)
                .map(|it| it.token);
            if !is_repeat {
                self.last += 1;
                let (name, token) = (name.clone(), self.last);
                self.claims.push(Claim {
                    name,
                    token,
                    lease,
                    id,
                    limit,
                    pinned: false,
                    kept: None,
                });
            }
            let found = self
                .claims
                .iter()
                .find(|it| it.lease == lease && it.id == id);
            rows.push(found.map_or(News::of(id, State::Again), |claim| News {
                ahead: ahead.filter(|_| !is_repeat),
                ..News::at(id, claim.token, self.front(name, claim.token))
            }));
        }
    }

    pub fn report(&self, Target { claim, name, token }: &Target) -> News {
        if !self.claims.iter().any(|it| it.token == *token) {
            return News::of(*claim, State::Broken);
        }
        News::at(*claim, *token, self.front(name, *token))
    }

    fn front(&self, name: &Name, token: Token) -> Front {
        let claims = self
            .claims
            .iter()
            .filter(|it| it.name == *name && it.token <= token);
        claims.fold(Front::EMPTY, |front, claim| front.and(claim.limit))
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

    fn clear(&mut self, name: &Name, before: Token, now: Time) {
        let mut claims = std::mem::take(&mut self.claims);
        claims.retain(|claim| {
            claim.name != *name || claim.token >= before || claim.pinned || !self.is_due(claim, now)
        });
        self.claims = claims;
    }
}
