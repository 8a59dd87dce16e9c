//! A lease, and all that ends with it.

use std::collections::VecDeque;
use std::time::Duration;

use super::call::{Call, Target};
use super::queues::Queues;
use super::{Keep, LeaseId, Name, RequestId, Time};

#[derive(Debug)]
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
    /// The overdue requests that its reply decides.
    pub verdicts: Vec<(RequestId, Name)>,
    /// The last request that had been made by then.
    pub newest: RequestId,
}

/// Leaves and keeps for the next call, and those that a fence has held up.
#[derive(Debug, Default)]
pub(super) struct Unsent {
    pub now: VecDeque<(Target, Option<Keep>)>,
    pub pinned: Vec<(Target, Option<Keep>)>,
    pub retry_at: Time,
}

/// How long a lease can be trusted, and when to renew it.
#[derive(Debug)]
pub(super) struct Term {
    ttl: Duration,
    pub trusted_until: Time,
    pub renew_now: bool,
}

impl Lease {
    pub fn new(id: LeaseId, ttl: Duration, trusted_until: Time) -> Self {
        Self {
            id,
            seq: 0,
            term: Term {
                ttl,
                trusted_until,
                renew_now: false,
            },
            queues: Queues::default(),
            unsent: Unsent::default(),
            ready: Vec::new(),
            unanswered: None,
            offline_until: Time::ZERO,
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

    /// From then on, too little trust is left to start anything on.
    pub fn stale_at(&self) -> Time {
        self.earliest_expiry().saturating_sub(self.ttl / 2)
    }

    pub fn earliest_expiry(&self) -> Time {
        self.trusted_until + self.ttl / 10
    }
}
