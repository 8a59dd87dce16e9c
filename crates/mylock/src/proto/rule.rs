//! The one rule: a claim is granted when its position in the queue is at most the smallest limit
//! among itself and the claims ahead of it.
//!
//! Claims ahead can only leave, so a grant is a read, and once true it stays true. The granted
//! claims are always the front of the queue, which is why nobody is passed (G5).

/// How many holders a claim will be among, itself included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Limit(u64);

impl Limit {
    pub const EXCLUSIVE: Self = Self(1);
    pub const SHARED: Self = Self(u64::MAX);

    /// `None` is a reader's limit.
    pub fn new(holders: Option<u32>) -> Self {
        holders.map_or(Self::SHARED, |holders| Self(holders.into()))
    }

    pub fn get(self) -> Option<u32> {
        self.0.try_into().ok()
    }
}

/// What the rule needs to know about the front of a queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Front {
    pub claims: u64,
    /// The smallest limit among them.
    pub room: Limit,
}

impl Front {
    pub const EMPTY: Self = Self {
        claims: 0,
        room: Limit::SHARED,
    };

    /// The front with one more claim at its end.
    #[must_use]
    pub fn and(self, limit: Limit) -> Self {
        Self {
            claims: self.claims.saturating_add(1),
            room: self.room.min(limit),
        }
    }

    /// Whether its last claim, and so every one, is granted.
    pub fn is_granted(self) -> bool {
        self.claims <= self.room.0
    }

    /// How many times its holders must change before its last claim is granted.
    pub fn turns(self) -> u64 {
        self.claims.saturating_sub(1) / self.room.0.max(1)
    }
}
