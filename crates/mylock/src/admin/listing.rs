//! Who holds and who waits.

use std::time::{Duration, SystemTime};

use crate::client::Client;
use crate::error::Result;
use crate::input::validate_name;
use crate::proto::rule::Front;
use crate::store::{Row, Selection};

/// A long listing is read in pieces, between which the client's renewals go out.
const PAGE: i64 = 4096;

/// One place in one name's queue, as the database had it when asked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claim {
    /// The lock's name.
    pub name: String,
    /// Its place in line and, once granted, its fencing token.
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

    /// Applies the rule to whole queues.
    pub(crate) fn from_rows(rows: &[Row]) -> impl Iterator<Item = Self> {
        rows.chunk_by(|a, b| a.name == b.name).flat_map(|queue| {
            queue.iter().scan(Front::EMPTY, |front, row| {
                *front = front.and(row.limit);
                Some(Self::new(row, front.is_granted() && !row.paused))
            })
        })
    }

    fn new(row: &Row, granted: bool) -> Self {
        let span = |micros: i64| Duration::from_micros(micros.try_into().unwrap_or(0));
        let moment = |micros| {
            SystemTime::UNIX_EPOCH
                .checked_add(span(micros))
                .unwrap_or(SystemTime::UNIX_EPOCH)
        };
        let kinds = [
            ClaimKind::Detached,
            ClaimKind::Transaction,
            ClaimKind::MinHold,
        ];
        Self {
            name: row.name.clone(),
            token: row.token,
            state: match (row.has_expired(), granted) {
                (true, _) => ClaimState::Expired,
                (false, true) => ClaimState::Held,
                (false, false) => ClaimState::Waiting,
            },
            kind: kinds
                .into_iter()
                .find(|kind| kind.as_str() == row.kind)
                .unwrap_or(ClaimKind::Lease),
            holder: row.holder.clone(),
            limit: row.limit.get(),
            since: moment(row.since),
            age: span(row.now.saturating_sub(row.since)),
            expires_at: row.ends.map(moment),
            expires_in: row.ends.map(|ends| span(ends.saturating_sub(row.now))),
            broken: row.broken,
            owner: row.owner.clone(),
            value: row.value.clone(),
        }
    }
}

impl Client {
    /// Every claim on a name that starts with `prefix`, by name and then in queue order. Each
    /// name's queue is one snapshot.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> mylock::Result<()> {
    /// # let client = mylock::Client::connect("sqlite::memory:").await?;
    /// let guard = client.mutex("invoice/42").lock().await?;
    /// let claims = client.list("invoice/").await?;
    /// assert_eq!((claims[0].token, claims[0].state), (guard.token(), mylock::ClaimState::Held));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Unavailable`](crate::ErrorKind::Unavailable) if the database cannot be reached.
    ///
    /// # Cancel safety
    ///
    /// It only reads.
    pub async fn list(&self, prefix: &str) -> Result<Vec<Claim>> {
        if !prefix.is_empty() {
            validate_name(prefix)?;
        }
        let mut selection = Selection {
            most: PAGE,
            ..Selection::prefix(prefix)
        };
        let mut claims = Vec::new();
        loop {
            let mut rows = self.rows(selection.clone()).await?;
            // The page may have cut its last queue short.
            let cut = rows
                .last()
                .filter(|_| rows.len() as i64 == PAGE)
                .map(|row| row.name.clone());
            rows.retain(|row| Some(&row.name) != cut.as_ref());
            claims.extend(Claim::from_rows(&rows));
            let Some(cut) = cut else { return Ok(claims) };
            claims.extend(self.queue(&cut).await?);
            selection.first = [cut.as_bytes(), &[0]].concat();
        }
    }

    /// The claims on one name, in queue order.
    ///
    /// # Errors
    ///
    /// As for [`list`](Self::list).
    ///
    /// # Cancel safety
    ///
    /// It only reads.
    pub async fn queue(&self, name: &str) -> Result<Vec<Claim>> {
        validate_name(name)?;
        Ok(Claim::from_rows(&self.rows(Selection::name(name)).await?).collect())
    }

    /// Whether `token` holds `name` now, by the database, whoever took it and however.
    ///
    /// # Errors
    ///
    /// As for [`list`](Self::list).
    ///
    /// # Cancel safety
    ///
    /// It only reads.
    pub async fn holds(&self, name: &str, token: u64) -> Result<bool> {
        Ok(self
            .queue(name)
            .await?
            .iter()
            .any(|claim| claim.token == token && claim.is_current()))
    }
}
