//! What a client sends to a store, and what comes back, as `docs/protocol.md` has it.

use std::sync::Arc;
use std::time::Duration;

use super::rule::Front;
use super::{ClaimId, Keep, LeaseId, Name, Request, RequestId, Token};
use crate::error::Breakage;

/// A batch is bounded so that a backlog cannot keep a renewal waiting. One request's joins are never split.
pub(super) const MOST_CHANGES: usize = 256;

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
    /// Its leaves are the lease's last, and the store may close the lease with them.
    pub closes: bool,
    pub abandons: Vec<Target>,
    pub keeps: Vec<(Target, Keep)>,
    pub leaves: Vec<Target>,
    pub joins: Vec<Join>,
    pub records: Vec<Record>,
    /// Each with its last place, if no row is wanted while that is unchanged.
    pub watches: Vec<(Target, Option<u64>)>,
}

impl Batch {
    pub fn joined_names(&self) -> impl Iterator<Item = &Name> {
        self.joins.iter().flat_map(|it| it.request.names.iter())
    }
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
    pub id: RequestId,
    pub request: Request,
    /// Add the request's claims only if all of them are granted.
    pub is_try: bool,
}

impl Join {
    pub fn claims(&self) -> impl Iterator<Item = (ClaimId, &Name)> {
        let names = self.request.names.iter().enumerate();
        names.map(|(part, name)| (ClaimId::new(self.id, part), name))
    }
}

/// One item of a call's list of records.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub claim: ClaimId,
    pub name: Name,
    /// `None` takes the record back: the caller never had the lock.
    pub progress: Option<Progress>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Progress {
    pub token: Token,
    pub waited: Duration,
    pub held: Duration,
    /// `None` for a start.
    pub outcome: Option<&'static str>,
    pub exit_code: Option<i32>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Synced {
    /// How long the lease can be trusted, from when the call was sent.
    pub trust: Option<Duration>,
    /// Whether each of the lease's claims has a row, as with a renewal during a pause.
    pub lists_all: bool,
    pub is_closed: bool,
    pub rows: Vec<News>,
    /// Who broke the claims whose rows say so, where that is known.
    pub breakages: Vec<(ClaimId, Breakage)>,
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
