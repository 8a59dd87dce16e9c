//! What is yet to be undone in the store: leases that have ended here, and claims that were kept
//! for a caller who never got them (G7). Also the records that such a lease can no longer carry.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::call::{Batch, Call, MOST_CHANGES, Record, Target};
use super::{LeaseId, RequestId, Time};

#[derive(Debug, Default)]
pub(super) struct Closing {
    /// Each with its holders and its expiry. Its claims stay until those have let go, or until then (G2).
    pub leases: BTreeMap<LeaseId, (HashSet<RequestId>, Time)>,
    /// A lease that was left to run out for want of claims.
    pub lapsed: Option<LeaseId>,
    /// For each request that may have been kept, the call that takes that back.
    kept: HashMap<RequestId, Batch>,
    /// Calls that need no live lease.
    loose: Vec<Arc<Batch>>,
    /// Whether the server has lost a lease, and so may be behind.
    pub must_show: bool,
}

impl Closing {
    /// No holder is waited for any more.
    pub fn hurry(&mut self) {
        if let Some(lapsed) = self.lapsed.take() {
            self.leases.entry(lapsed).or_default();
        }
        for (holders, _) in self.leases.values_mut() {
            holders.clear();
        }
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
        for (holders, _) in self.leases.values_mut() {
            holders.remove(&id);
        }
        let undo = self.kept.remove(&id).filter(|_| !had);
        self.loose.extend(undo.map(Arc::new));
    }

    pub fn record(&mut self, lease: LeaseId, records: &[Record]) {
        self.loose.extend(records.chunks(MOST_CHANGES).map(|some| {
            Arc::new(Batch {
                lease,
                records: some.to_vec(),
                ..Batch::default()
            })
        }));
    }

    /// The next call, and when it is due.
    pub fn next(&self) -> Option<(Time, Call)> {
        if self.must_show {
            return Some((Time::ZERO, Call::Show));
        } else if let Some(batch) = self.loose.first() {
            return Some((Time::ZERO, Call::Sync(batch.clone())));
        }
        let due = (self.leases.iter())
            .map(|(id, (holders, expiry))| ((!holders.is_empty()).then_some(*expiry), *id));
        let (at, id) = due.min()?;
        Some((at.unwrap_or_default(), Call::Close(id)))
    }

    /// `call` need not be made again, if it is one of these.
    pub fn finish(&mut self, call: &Call) {
        match call {
            Call::Show => self.must_show = false,
            Call::Sync(batch) => self.loose.retain(|it| !Arc::ptr_eq(it, batch)),
            Call::Close(lease) => drop(self.leases.remove(lease)),
            Call::Open | Call::Ping => {}
        }
    }
}
