//! The protocol's decisions: what to send, what to trust, and who is granted.
//!
//! Nothing here touches a socket or reads a clock. The driver hands in events and the time, and
//! carries out what comes back.

pub(crate) mod call;
pub(crate) mod deadlock;
mod engine;
mod lease;
mod line;
pub(crate) mod offline;
mod pace;
pub(crate) mod rule;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

pub(crate) use engine::{Engine, Event, PATIENCE};

/// A reading of the local clock.
pub(crate) type Time = Duration;
pub(crate) type Name = Arc<str>;
/// A place in a name's queue, and the fencing token.
pub(crate) type Ticket = u64;
pub(crate) type LeaseId = u64;
/// Never 0, and never used twice by one client.
pub(crate) type RequestId = u64;

/// A client's own number for a claim: its request's id, then the index of its name there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
pub(crate) struct ClaimId(pub u64);

impl ClaimId {
    const INDEX_BITS: u32 = 10;

    pub fn new(request: RequestId, index: usize) -> Self {
        const { assert!(crate::input::MAX_NAMES <= 1 << Self::INDEX_BITS) };
        Self(request << Self::INDEX_BITS | index as u64)
    }

    pub fn request(self) -> RequestId {
        self.0 >> Self::INDEX_BITS
    }

    pub fn index(self) -> usize {
        (self.0 & ((1 << Self::INDEX_BITS) - 1)) as usize
    }
}

/// What a caller wants: a claim on each name, all granted or none.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// Distinct, and at least one.
    pub names: Arc<[Name]>,
    pub limit: rule::Limit,
    pub owner: Option<Arc<str>>,
    pub value: Option<Arc<str>>,
    /// Whether the claims may stay after their release: detached, or under a minimum hold.
    pub lingers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    Never,
    Until(Time),
    Forever,
}
