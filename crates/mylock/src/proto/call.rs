//! What a client sends to a store, and what comes back.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::rule::{Front, Limit};
use super::{ClaimId, LeaseId, Name, RequestId, Ticket, Time};

#[derive(Clone, Debug)]
pub(crate) enum Call {
    /// Opens a lease. It carries no claims, so a late copy cannot bring any back.
    Open,
    Batch(Arc<Batch>),
    /// Ends a lease for good, and deletes its claims.
    Retire(LeaseId),
}

#[derive(Clone, Debug)]
pub(crate) enum Reply {
    Opened {
        lease: LeaseId,
        ttl: Duration,
        /// Whether there may be something to sweep.
        untidy: bool,
    },
    Applied(Applied),
    /// The lease has had a later call.
    Late,
    Expired,
    /// The lease is behind what the client was told.
    Forgotten,
    Retired {
        more: bool,
    },
}

/// Whatever has gathered, for one round trip and one commit.
#[derive(Clone, Debug, Default)]
pub(crate) struct Batch {
    pub lease: LeaseId,
    /// Call `n` applies only to a lease at `n - 1`; at `n` it is only answered again.
    /// `None` for a batch that only asks.
    pub seq: Option<u64>,
    /// The client has had the reply to `seq` already, and only renews.
    pub repeat: bool,
    pub renew: bool,
    pub sweep: bool,
    pub releases: Vec<Release>,
    /// A try's names appear only once.
    pub adds: Vec<Add>,
    pub asks: Vec<Ask>,
    /// Doorbells to take.
    pub hang: Vec<ClaimId>,
    /// Doorbells to let go.
    pub ring: Vec<ClaimId>,
}

#[derive(Clone, Debug)]
pub(crate) struct Release {
    pub claim: ClaimId,
    pub name: Name,
    pub ticket: Ticket,
    /// The client's own waiter, with nobody else ahead of it. The store need not know.
    pub heir: Option<Ticket>,
}

#[derive(Clone, Debug)]
pub(crate) struct Add {
    pub claim: ClaimId,
    pub name: Name,
    pub limit: Limit,
    pub owner: Option<Arc<str>>,
    pub value: Option<Arc<str>>,
    /// Insert the request's claims only if all of them are granted.
    pub is_try: bool,
    pub after: After,
}

/// From where the store looks at the queue for a new claim. Unless the batch's releases were
/// [plain](Applied::plain), it looks from the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum After {
    /// No claim up to this ticket is left, so the look covers the whole queue.
    Floor(Ticket),
    /// The client's own last claim, which has to go first. The look tells if anyone is in between.
    Own(Ticket),
    /// An earlier add of the same batch, so nobody is in between.
    Sibling,
}

impl After {
    pub fn ticket(self) -> Ticket {
        match self {
            Self::Floor(ticket) | Self::Own(ticket) => ticket,
            Self::Sibling => 1 << 62,
        }
    }
}

/// A question about a waiting claim.
#[derive(Clone, Debug)]
pub(crate) struct Ask {
    pub claim: ClaimId,
    pub name: Name,
    /// No claim up to this ticket is left.
    pub floor: Ticket,
    pub ticket: Ticket,
    pub limit: Limit,
    /// First delete what has expired ahead.
    pub clear: bool,
}

/// The claims ahead of one claim, at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Look {
    pub ahead: Front,
    /// The ticket at the head of the queue, if the store says.
    pub first: Option<Ticket>,
    /// The last claim that must leave before this one can be granted: whose doorbell to wait on.
    pub blocker: Option<Ticket>,
}

impl Look {
    pub const NOBODY: Self = Self {
        ahead: Front::EMPTY,
        first: None,
        blocker: None,
    };
}

/// What became of an [`Add`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placed {
    pub ticket: Ticket,
    /// `None` if the store did not look.
    pub look: Option<Look>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Applied {
    /// During a failover pause, the first ticket that must wait for its end.
    pub barrier: Option<Ticket>,
    /// Whether this call found every released claim, and deleted it.
    pub plain: bool,
    /// Released claims that an open fenced transaction keeps in their queues.
    pub pinned: Vec<ClaimId>,
    /// For each add, in order. `None` if its claim is not there.
    pub placed: Vec<Option<Placed>>,
    /// The tries that were turned down. A repeated reply does not know.
    pub refused: Vec<RequestId>,
    /// For each ask, in order. `None` if its claim is not there.
    pub answers: Vec<Option<Look>>,
    pub broken: Vec<ClaimId>,
    pub more_to_sweep: bool,
    /// With a renewal during a pause, all the claims that the lease has.
    pub present: Option<HashSet<ClaimId>>,
}

/// A wait on a doorbell, followed by a look.
#[derive(Clone, Debug)]
pub(crate) struct Listen {
    pub lease: LeaseId,
    pub ask: Ask,
    pub blocker: Ticket,
    pub started: Time,
}

/// What a [`Listen`] ends with: the failover barrier, and the look unless the claim is not there.
pub(crate) type Heard = (Option<Ticket>, Option<Look>);
