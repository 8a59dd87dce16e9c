//! A lease, and all that ends with it.

use std::collections::VecDeque;
use std::time::Duration;

use super::call::{Call, Record, Target};
use super::queues::Queues;
use super::requests::Requests;
use super::{Keep, LeaseId, Name, RequestId, Time, Token};

#[derive(Debug, Default)]
pub(super) struct Lease {
    pub id: LeaseId,
    /// The last call that the server has confirmed.
    pub seq: u64,
    pub term: Term,
    pub queues: Queues,
    pub unsent: Unsent,
    /// Requests that are granted, and wait to be told.
    pub ready: Vec<RequestId>,
    /// A batch whose outcome is unknown. It is sent again, unchanged, before any other.
    pub unanswered: Option<Flight>,
    /// Polls and the renewal wait for this.
    pub offline_until: Time,
}

/// A call that has been sent.
#[derive(Debug)]
pub(super) struct Flight {
    pub call: Call,
    pub first_sent: Time,
    /// The claims of overdue requests, which its reply decides.
    pub verdicts: Vec<Target>,
    /// The last request that had been made by then.
    pub newest: RequestId,
}

/// Leaves, keeps and records for the next call, and the changes that a fence has held up.
#[derive(Debug, Default)]
pub(super) struct Unsent {
    pub now: VecDeque<(Target, Option<Keep>)>,
    pub pinned: Vec<(Target, Option<Keep>)>,
    pub retry_at: Time,
    pub records: VecDeque<Record>,
}

/// How long a lease can be trusted, and when to renew it.
#[derive(Debug, Default)]
pub(super) struct Term {
    ttl: Duration,
    pub trusted_until: Time,
    pub renew_now: bool,
}

impl Lease {
    pub fn new(id: LeaseId, ttl: Duration) -> Self {
        let mut lease = Self::default();
        (lease.id, lease.term.ttl) = (id, ttl);
        lease
    }

    /// Has the next call keep `claims`, or with `None` leave them.
    pub fn change(&mut self, claims: &[Target], keep: Option<Keep>) {
        let changes = claims.iter().map(|it| (it.clone(), keep));
        self.unsent.now.extend(changes);
    }

    /// Marks the claims on `name` up to `token` as granted.
    pub fn grant(&mut self, requests: &mut Requests, name: &Name, token: Token) {
        for id in self.queues.grant(name, token).map(|claim| claim.request()) {
            if let Some(entry) = requests.get(id).filter(|it| it.is_undecided()) {
                self.ready.extend(entry.count_off().then_some(id));
            }
        }
    }
}

impl Term {
    /// Count from the first send, not from the reply: the server may have read its clock at any
    /// moment since, and we must give up before it can grant the lock to another (G2).
    /// Returns whether the server has renewed the lease, and not only said what is left.
    pub fn extend(&mut self, first_sent: Time, trust: Duration) -> bool {
        self.trusted_until = self.trusted_until.max(first_sent + trust.min(self.ttl));
        trust + Duration::from_millis(1) >= self.ttl - self.ttl / 10
    }

    pub fn renew_at(&self) -> Time {
        if self.renew_now {
            return Time::ZERO;
        }
        self.earliest_expiry().saturating_sub(self.ttl * 2 / 3)
    }

    /// While a batch keeps failing. Each failure costs a login, which may be slow, so this is early.
    pub fn renew_bare_at(&self) -> Time {
        let early = self.trusted_until.saturating_sub(self.ttl * 4 / 5);
        early.min(self.renew_at())
    }

    /// From then on, too little trust is left to start anything on.
    pub fn stale_at(&self) -> Time {
        self.earliest_expiry().saturating_sub(self.ttl / 2)
    }

    pub fn earliest_expiry(&self) -> Time {
        self.trusted_until + self.ttl / 10
    }
}
