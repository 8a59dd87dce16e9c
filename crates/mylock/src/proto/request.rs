//! What a caller asks for, and the numbers by which it is known.

use std::sync::Arc;
use std::time::Duration;

use super::rule::Limit;

/// A reading of the local clock.
pub(crate) type Time = Duration;
pub(crate) type Name = Arc<str>;
/// A place in a name's queue, and the fencing token.
pub(crate) type Token = u64;
pub(crate) type LeaseId = u64;
/// Never 0, and never used twice by one client.
pub(crate) type RequestId = u64;

/// A client's own number for a claim: its request's id, then its part, which is the index of its name there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ClaimId(pub u64);

impl ClaimId {
    const PART_BITS: u32 = 10;

    pub fn new(request: RequestId, part: usize) -> Self {
        const { assert!(crate::input::MAX_NAMES <= 1 << Self::PART_BITS) };
        Self(request << Self::PART_BITS | part as u64)
    }

    pub fn request(self) -> RequestId {
        self.0 >> Self::PART_BITS
    }

    pub fn part(self) -> usize {
        (self.0 & ((1 << Self::PART_BITS) - 1)) as usize
    }
}

/// What a caller wants: a claim on each name, all granted or none.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// Distinct, and at least one.
    pub names: Arc<[Name]>,
    pub limit: Limit,
    pub owner: Option<Arc<str>>,
    pub value: Option<Arc<str>>,
    /// Applied after the grant, and before the caller is told.
    pub keep: Option<Keep>,
    /// Whether the history is told of it.
    pub records: bool,
}

/// How a claim outlasts its release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keep {
    /// A minimum hold, from now.
    AtLeast(Duration),
    /// On a lease of its own, which may never expire.
    Detached(Option<Duration>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    Never,
    Until(Time),
    Forever,
}
