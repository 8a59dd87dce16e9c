//! What is yet to be undone in the store: leases that have ended here, and claims that were kept
//! for a caller who never got them (G7).

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::call::{Batch, Call, Target};
use super::{LeaseId, RequestId, Time};

#[derive(Debug, Default)]
pub(super) struct Closing {
    leases: Vec<ClosingLease>,
    /// A lease that was left to run out for want of claims.
    pub lapsed: Option<LeaseId>,
    /// For each request that may have been kept, the call that takes that back.
    kept: HashMap<RequestId, Batch>,
    abandoned: Vec<Arc<Batch>>,
    /// Whether the server has lost a lease, and so may be behind.
    pub must_show: bool,
}

#[derive(Debug)]
struct ClosingLease {
    id: LeaseId,
    /// Its claims stay until it can have expired, or until these holders have let go (G2).
    holders: HashSet<RequestId>,
    expires: Time,
}

impl Closing {
    pub fn add(&mut self, id: LeaseId, holders: HashSet<RequestId>, expires: Time) {
        self.leases.push(ClosingLease {
            id,
            holders,
            expires,
        });
    }

    /// No holder is waited for any more.
    pub fn hurry(&mut self) {
        if let Some(lapsed) = self.lapsed.take() {
            self.add(lapsed, HashSet::new(), Time::ZERO);
        }
        self.leases.iter_mut().for_each(|it| it.holders.clear());
    }

    pub fn note_kept(&mut self, id: RequestId, lease: LeaseId, abandons: Vec<Target>) {
        let undo = Batch {
            lease,
            abandons,
            ..Batch::default()
        };
        self.kept.insert(id, undo);
    }

    /// A request has ended. Unless its caller `had` the lock, nothing may keep its claims.
    pub fn let_go(&mut self, id: RequestId, had: bool) {
        self.leases
            .iter_mut()
            .for_each(|it| _ = it.holders.remove(&id));
        self.abandoned
            .extend(self.kept.remove(&id).filter(|_| !had).map(Arc::new));
    }

    /// The next call, and when it is due.
    pub fn next(&self) -> Option<(Time, Call)> {
        if self.must_show {
            return Some((Time::ZERO, Call::Show));
        } else if let Some(batch) = self.abandoned.first() {
            return Some((Time::ZERO, Call::Sync(batch.clone())));
        }
        let due = |it: &ClosingLease| Some(it.expires).filter(|_| !it.holders.is_empty());
        let lease = self.leases.iter().min_by_key(|it| due(it))?;
        Some((due(lease).unwrap_or_default(), Call::Close(lease.id)))
    }

    /// `call` need not be made again, if it is one of these.
    pub fn finish(&mut self, call: &Call) {
        match call {
            Call::Show => self.must_show = false,
            Call::Sync(batch) => self.abandoned.retain(|it| !Arc::ptr_eq(it, batch)),
            Call::Close(lease) => self.leases.retain(|it| it.id != *lease),
            Call::Open | Call::Ping => {}
        }
    }
}
