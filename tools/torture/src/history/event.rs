//! What a process writes down.

use serde::{Deserialize, Serialize};

/// A reading of `CLOCK_BOOTTIME`, which all processes share, or a span of it.
pub type Micros = i64;

/// One second.
pub const SECOND: Micros = 1_000_000;

/// The name on which local hand-offs are counted.
pub const RELAY: &str = "relay/0";

/// One line of a history file: when, and what.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Record(pub Micros, pub Event);

/// Something that a process did or saw. An `id` names one of its own requests.
///
/// An intention is written before the deed and an outcome after it, so that a process which is
/// killed or frozen at any point leaves a record that is true.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The run begins. Every lease has this `ttl`, and the accounts hold `money` in all.
    Start { ttl: Micros, money: i64 },
    /// A request is about to be made.
    Ask { id: u64, request: Request },
    /// It was granted, with a token for each name, and is trusted `until` then.
    Grant {
        id: u64,
        tokens: Vec<u64>,
        until: Micros,
    },
    /// It ended without a grant.
    Miss { id: u64, why: Miss },
    /// The lock is proven to be held `until` then, unless it is released sooner.
    Trust { id: u64, until: Micros },
    /// The guard reported its loss.
    Lose { id: u64, reason: String },
    /// The lock is about to be released.
    Release { id: u64 },
    /// A fence is about to be tried, which may pin the claim.
    Pin { id: u64 },
    /// The fence that was `sent` then has passed.
    Fence { id: u64, sent: Micros },
    /// The fenced transaction's commit, `sent` then, was acknowledged.
    Commit { id: u64, sent: Micros },
    /// The fenced transaction is known to have been rolled back.
    Rollback { id: u64 },
    /// A listing that was `sent` then showed these unexpired claims.
    Sight { sent: Micros, claims: Vec<Sighted> },
    /// The accounts held this much in all.
    Audit { money: i64 },
    /// A worker's calls have shown hand-offs.
    HandOffs(HandOffs),
    /// A fault that began at `from` is over.
    Fault { from: Micros, fault: Fault },
    /// All faults are over, and the workers make no more requests.
    Calm,
    /// The run is over.
    End,
}

/// What was asked for.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Request {
    pub names: Vec<String>,
    pub kind: Kind,
    /// How many may hold each name at once. A reader has no limit.
    pub limit: Option<u32>,
}

/// What keeps a lock alive.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Lease,
    /// A lease lock with this minimum hold.
    MinHold(Micros),
    Detached,
    Transaction,
    Advisory,
}

/// Why a request got no lock.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Miss {
    Busy,
    Cancelled,
    /// An error or a lost reply: the server may have granted it all the same.
    Unknown(String),
}

/// A claim in a listing. Its holder label is the name of the process that made it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Sighted {
    pub name: String,
    pub token: u64,
    pub holder: String,
}

/// What some calls of a worker have shown of its claims on [`RELAY`].
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct HandOffs {
    pub process: String,
    pub adapter: String,
    /// How many claims left.
    pub left: u64,
    /// How many of those left in one call with a claim ahead, and so were never granted by the server.
    pub early: u64,
}

/// Something that was done to a process, to its network or to the servers.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// This process was killed.
    Kill(String),
    /// A process, or its traffic, was interfered with.
    Client { process: String, what: String },
    /// A server was interfered with, and no commit was lost.
    Server(String),
    /// The server's clock was stepped by this much.
    ClockStep(Micros),
    /// The servers may have lost commits, in this way.
    LostCommits(String),
}
