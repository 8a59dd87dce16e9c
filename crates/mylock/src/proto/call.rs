//! What a client sends to a store, and what comes back, as `docs/protocol.md` has it.

use std::sync::Arc;
use std::time::Duration;

use super::rule::{Front, Limit};
use super::{ClaimId, Keep, LeaseId, Name, Token};

#[derive(Clone, Debug)]
pub(crate) enum Call {
    /// Opens a lease. It carries no claims, so a late copy cannot bring any back.
    Open,
    Sync(Arc<Batch>),
    /// Ends a lease for good, and deletes its claims.
    Close(LeaseId),
    /// Shows the server the last token that the client has seen.
    Show,
    /// Finds out whether the connection is still there.
    Ping,
}

#[derive(Clone, Debug)]
pub(crate) enum Reply {
    Opened {
        lease: LeaseId,
        ttl: Duration,
        trust: Duration,
    },
    Synced(Synced),
    Expired,
    /// The server has lost commits.
    Forgotten,
    /// To a close: whether to call again. To a show or a ping: never.
    Done {
        more: bool,
    },
}

/// Whatever has gathered, for one round trip and one commit.
#[derive(Clone, Debug, Default)]
pub(crate) struct Batch {
    pub lease: LeaseId,
    /// Call `n` applies only to a lease at `n - 1`; at `n` it is only answered again. `None` for a poll.
    pub seq: Option<u64>,
    /// It only renews, and `seq` is that of the last call that was answered.
    pub bare: bool,
    pub abandons: Vec<Target>,
    pub keeps: Vec<(Target, Keep)>,
    pub leaves: Vec<Target>,
    pub joins: Vec<Join>,
    /// Each with its last place, if no row is wanted while that is unchanged.
    pub watches: Vec<(Target, Option<u64>)>,
}

/// A claim that has its token.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub claim: ClaimId,
    pub name: Name,
    pub token: Token,
}

#[derive(Clone, Debug)]
pub(crate) struct Join {
    pub claim: ClaimId,
    pub name: Name,
    pub limit: Limit,
    pub owner: Option<Arc<str>>,
    pub value: Option<Arc<str>>,
    /// Add the request's claims only if all of them are granted.
    pub is_try: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Synced {
    /// How long the lease can be trusted, from when the call was sent.
    pub trust: Option<Duration>,
    /// Whether each of the lease's claims has a row, as with a renewal during a pause.
    pub lists_all: bool,
    pub rows: Vec<News>,
}

/// A claim's row of a reply.
#[derive(Clone, Copy, Debug)]
pub(crate) struct News {
    pub claim: ClaimId,
    pub state: State,
    pub token: Option<Token>,
    /// For a new claim: no other lease has a claim between this token and it.
    pub ahead: Option<Token>,
    /// The queue up to and including a waiter, and when to poll at the latest.
    pub place: Option<(Front, Duration)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Held,
    Waiting,
    Busy,
    Paused,
    Again,
    Broken,
    Pinned,
    #[serde(alias = "detached")]
    Kept,
    /// Or a state of a later revision, which a client may ignore.
    #[serde(other)]
    Present,
}

impl News {
    #[cfg(any(test, feature = "sqlite"))]
    pub fn of(claim: ClaimId, state: State) -> Self {
        Self {
            claim,
            state,
            token: None,
            ahead: None,
            place: None,
        }
    }

    /// What the rule says of the claim at the end of `front`.
    #[cfg(any(test, feature = "sqlite"))]
    pub fn at(claim: ClaimId, token: Token, front: Front) -> Self {
        let poll = Duration::from_millis(40 * front.turns().min(10));
        let state = if front.is_granted() {
            State::Held
        } else {
            State::Waiting
        };
        Self {
            token: Some(token),
            place: Some((front, poll)),
            ..Self::of(claim, state)
        }
    }
}
