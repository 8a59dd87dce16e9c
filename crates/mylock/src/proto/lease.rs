//! How long a lease can be trusted, and when to renew it.

use std::time::Duration;

use super::{LeaseId, Time};

#[derive(Debug)]
pub(super) struct Lease {
    pub id: LeaseId,
    /// The last call that the server has confirmed.
    pub seq: u64,
    ttl: Duration,
    /// When the last confirmed renewal was first sent.
    renewed: Time,
}

impl Lease {
    pub fn new(id: LeaseId, ttl: Duration, sent: Time) -> Self {
        Self {
            id,
            seq: 0,
            ttl,
            renewed: sent,
        }
    }

    /// Count from the first send, not from the reply: the server may have started the TTL at any
    /// moment since, and we must give up before it can grant the lock to another (G2).
    pub fn confirm_renewal(&mut self, first_sent: Time) {
        self.renewed = self.renewed.max(first_sent);
    }

    pub fn renew_at(&self) -> Time {
        self.renewed + self.ttl / 3
    }

    /// From then on, too little trust is left to start anything on.
    pub fn stale_at(&self) -> Time {
        self.renewed + self.ttl / 2
    }

    pub fn trusted_until(&self) -> Time {
        self.earliest_expiry() - self.ttl / 10
    }

    pub fn earliest_expiry(&self) -> Time {
        self.renewed + self.ttl
    }
}
