//! Claims, as both stores list them.

use std::time::{Duration, SystemTime};

use super::common::{from_micros, moment};
use crate::proto::rule::{Front, Limit};
use crate::proto::{ClaimId, LeaseId};

/// Which names to list.
#[derive(Clone, Debug)]
pub(crate) struct Selection {
    pub first: Vec<u8>,
    pub last: Vec<u8>,
    pub most: i64,
    /// Leaves out the names that have only one claim.
    pub contended: bool,
}

impl Selection {
    pub fn name(name: &str) -> Self {
        Self {
            first: name.into(),
            last: name.into(),
            most: i64::MAX,
            contended: false,
        }
    }

    pub fn prefix(prefix: &str) -> Self {
        // No UTF-8 text has this byte.
        Self {
            last: [prefix.as_bytes(), &[0xff]].concat(),
            ..Self::name(prefix)
        }
    }
}

/// One place in one name's queue, as the database had it when asked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claim {
    /// The lock's name.
    pub name: String,
    /// Its place in the queue and, once granted, its fencing token.
    pub token: u64,
    /// Whether it holds, waits or has expired.
    pub state: ClaimState,
    /// What keeps it alive.
    pub kind: ClaimKind,
    /// Its holder's label.
    pub holder: String,
    /// 1 for a mutex or a writer, N for a semaphore, `None` for a reader.
    pub limit: Option<u32>,
    /// When it joined the queue.
    pub since: SystemTime,
    /// How long ago that was, by the database's clock.
    pub age: Duration,
    /// When it ends unless it is renewed. `None` for never.
    pub expires_at: Option<SystemTime>,
    /// How long it is until then, by the database's clock.
    pub expires_in: Option<Duration>,
    /// Whether someone has broken it, and it is yet to go.
    pub broken: bool,
    /// The [`id`](crate::Owner::id) of its owner.
    pub owner: Option<String>,
    /// Its value in an election.
    pub value: Option<String>,
}

/// Where a [`Claim`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ClaimState {
    /// It is granted, or inside its minimum hold.
    Held,
    /// Others are ahead of it, or the failover pause is.
    Waiting,
    /// Its time is up. The next caller clears it, unless an open transaction pins it.
    Expired,
}

/// What keeps a [`Claim`] alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ClaimKind {
    /// A client, or a waiting SQL caller, that renews it.
    Lease,
    /// Its own TTL.
    Detached,
    /// A transaction begun by `mylock_begin`.
    Transaction,
    /// The rest of a minimum hold, after its holder has gone.
    MinHold,
}

impl ClaimState {
    /// The word that `mylock list` and the `mylock_locks` view use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Waiting => "waiting",
            Self::Expired => "expired",
        }
    }
}

impl ClaimKind {
    /// The word that `mylock list` and the `mylock_locks` view use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Lease => "lease",
            Self::Detached => "detached",
            Self::Transaction => "transaction",
            Self::MinHold => "min-hold",
        }
    }
}

impl Claim {
    pub(crate) fn is_current(&self) -> bool {
        self.state == ClaimState::Held && !self.broken
    }
}

/// A claim, with what only this crate needs of it.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    /// Its state takes no account of the claims ahead until [`Row::apply_rule`].
    pub claim: Claim,
    pub id: ClaimId,
    pub lease: LeaseId,
    /// Its lease's.
    pub seq: i64,
    /// Negative once it has expired.
    pub micros_left: i64,
}

impl Row {
    /// Times are microseconds since 1970, by the store's clock.
    pub(super) fn decode<E>(
        number: impl Fn(usize) -> Result<i64, E>,
        maybe: impl Fn(usize) -> Result<Option<i64>, E>,
        text: impl Fn(usize) -> Result<Option<String>, E>,
    ) -> Result<Self, E> {
        let (token, since, now) = (number(1)?, number(5)?, number(14)?);
        let (keep_until, expires_at, deadline) = (number(6)?, number(11)?, maybe(13)?);
        // When anyone may delete it.
        let ends = expires_at.max(keep_until).min(deadline.unwrap_or(i64::MAX));
        let ends = (ends < i64::MAX).then_some(ends);
        let is_paused = maybe(15)?.is_some_and(|barrier| token >= barrier);
        let claim = Claim {
            name: text(0)?.unwrap_or_default(),
            token: token.cast_unsigned(),
            state: match ends {
                Some(ends) if ends <= now => ClaimState::Expired,
                _ if is_paused => ClaimState::Waiting,
                _ => ClaimState::Held,
            },
            kind: match text(9)?.as_deref() {
                Some("detached") => ClaimKind::Detached,
                Some("transaction") => ClaimKind::Transaction,
                Some("min-hold") => ClaimKind::MinHold,
                // Its holder has died, and nobody has moved it yet.
                _ if expires_at <= now && now < keep_until => ClaimKind::MinHold,
                _ => ClaimKind::Lease,
            },
            holder: text(10)?.unwrap_or_default(),
            limit: Limit::new(maybe(4)?.and_then(|limit| limit.try_into().ok())).get(),
            since: moment(since),
            age: from_micros(now.saturating_sub(since)),
            expires_at: ends.map(moment),
            expires_in: ends.map(|ends| from_micros(ends.saturating_sub(now))),
            broken: deadline.is_some(),
            owner: text(7)?,
            value: text(8)?,
        };
        Ok(Self {
            claim,
            id: ClaimId(number(3)?.cast_unsigned()),
            lease: number(2)?.cast_unsigned(),
            seq: number(12)?,
            micros_left: ends.unwrap_or(i64::MAX).saturating_sub(now),
        })
    }

    /// Marks those who wait, in whole queues.
    pub fn apply_rule(rows: &mut [Self]) {
        for queue in rows.chunk_by_mut(|a, b| a.claim.name == b.claim.name) {
            let mut front = Front::EMPTY;
            for Self { claim, .. } in queue {
                front = front.and(Limit::new(claim.limit));
                if claim.state == ClaimState::Held && !front.is_granted() {
                    claim.state = ClaimState::Waiting;
                }
            }
        }
    }
}
