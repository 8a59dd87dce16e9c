use std::collections::HashMap;
use std::fmt::Write;
use std::marker::PhantomData;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::{Either, select};

use super::recipe::Recipe;
use super::{Multi, Mutex, RwLock, Semaphore};
use crate::client::Client;
use crate::driver::Grant;
use crate::error::{Error, ErrorKind, Result};
use crate::guard::Guard;
use crate::input::require;
use crate::proto::{Name, Ticket, Wait, deadlock};
use crate::store::{Row, Selection};

/// Ids of 16 digits, and their dots, within the 1,024 bytes of a claim's owner.
const DEEPEST: usize = 60;
const FIRST_LOOK: Duration = Duration::from_secs(1);
const LAST_LOOK: Duration = Duration::from_secs(4);

/// One task, as a taker of locks: they are re-entrant, and its deadlocks are detected across
/// processes and hosts. The youngest waiter on a cycle gets [`ErrorKind::Deadlock`], after about a
/// second of waiting.
///
/// Its guards do not borrow it. A lock is released with the last guard that entered it.
///
/// ```
/// # #[tokio::main] async fn main() -> mylock::Result<()> {
/// # let client = mylock::Client::connect("sqlite::memory:").await?;
/// let mut owner = client.owner();
/// let outer = owner.mutex("a").lock().await?;
/// let inner = owner.mutex("a").lock().await?;
/// assert_eq!(outer.token(), inner.token());
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Owner {
    client: Client,
    holdings: Arc<Holdings>,
}

#[derive(Debug)]
pub(super) struct Holdings {
    pub id: Arc<str>,
    /// Locked throughout a request: an owner waits for one thing at a time.
    held: tokio::sync::Mutex<HashMap<Name, (Weak<Grant>, Ticket)>>,
}

impl Client {
    /// A new owner. Make one for each task.
    pub fn owner(&self) -> Owner {
        self.owner_after("")
    }

    /// A new owner that works on behalf of the one whose [`id`](Owner::id) is `parent`, which is
    /// taken to release nothing while this one waits. It does not re-enter its parent's locks.
    ///
    /// `mylock run` gives its command its own id in `MYLOCK_OWNER`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if `parent` is not an owner's id, or has 59 ancestors.
    pub fn owner_within(&self, parent: &str) -> Result<Owner> {
        let is_part =
            |part: &str| part.len() == 16 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        require(parent.split('.').all(is_part), || {
            "the parent is not an owner's id; pass on Owner::id or MYLOCK_OWNER unchanged".into()
        })?;
        require(parent.split('.').count() < DEEPEST, || {
            format!("owners can be nested only {DEEPEST} deep; look for a loop")
        })?;
        Ok(self.owner_after(&format!("{parent}.")))
    }

    fn owner_after(&self, ancestors: &str) -> Owner {
        use std::hash::{BuildHasher, RandomState};
        let id = format!("{ancestors}{:016x}", RandomState::new().hash_one(()));
        Owner {
            client: self.clone(),
            holdings: Arc::new(Holdings {
                id: id.into(),
                held: Default::default(),
            }),
        }
    }
}

impl Owner {
    /// What names this owner in listings, and to [`Client::owner_within`].
    pub fn id(&self) -> &str {
        &self.holdings.id
    }

    /// As [`Client::mutex`].
    pub fn mutex(&mut self, name: impl Into<String>) -> Mutex<&mut Self> {
        Mutex {
            recipe: self.own(self.client.mutex(name).recipe),
            by: PhantomData,
        }
    }

    /// As [`Client::rwlock`]. A writer may also read, but a reader that asks to write gets
    /// [`ErrorKind::Deadlock`].
    pub fn rwlock(&mut self, name: impl Into<String>) -> RwLock<&mut Self> {
        RwLock {
            recipe: self.own(self.client.rwlock(name).recipe),
            by: PhantomData,
        }
    }

    /// As [`Client::semaphore`]. Re-entering uses the same permit.
    pub fn semaphore(&mut self, name: impl Into<String>, limit: u32) -> Semaphore<&mut Self> {
        Semaphore {
            recipe: self.own(self.client.semaphore(name, limit).recipe),
            by: PhantomData,
        }
    }

    /// As [`Client::multi`]. It queues only for the names that this owner does not hold.
    pub fn multi(
        &mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Multi<&mut Self> {
        Multi {
            recipe: self.own(self.client.multi(names).recipe),
            by: PhantomData,
        }
    }

    fn own(&self, mut recipe: Recipe) -> Recipe {
        recipe.owner = Some(self.holdings.clone());
        recipe
    }
}

impl Holdings {
    pub async fn acquire(
        &self,
        recipe: &Recipe,
        names: &[Name],
        wait: Wait,
    ) -> Result<Option<Guard>> {
        let mut held = self.held.lock().await;
        let (mut grants, mut missing) = (Vec::<Arc<Grant>>::new(), Vec::new());
        for name in names {
            match held
                .get(name)
                .and_then(|(grant, _)| grant.upgrade())
                .filter(|grant| grant.check().is_ok())
            {
                Some(grant) if grant.limit > recipe.limit => {
                    let message = format!(
                        "this owner shares {name:?}, and would wait for itself to take it more strictly; release it first"
                    );
                    return Err(Error::new(ErrorKind::Deadlock, message));
                }
                Some(grant) if grants.iter().any(|seen| Arc::ptr_eq(seen, &grant)) => {}
                Some(grant) => grants.push(grant),
                None => missing.push(name.clone()),
            }
        }
        if !missing.is_empty() {
            // Nobody waits for an owner that has no ancestor and holds nothing.
            let can_deadlock =
                self.id.contains('.') || held.values().any(|(grant, _)| grant.strong_count() > 0);
            let request = pin!(recipe.grant(missing.into(), wait));
            let grant = if can_deadlock {
                match select(request, pin!(self.find_deadlock(&recipe.client))).await {
                    Either::Left((grant, _)) => grant?,
                    Either::Right((error, _)) => return Err(error),
                }
            } else {
                request.await?
            };
            let Some(grant) = grant else { return Ok(None) };
            if held.len() == held.capacity() || !can_deadlock {
                held.retain(|_, (grant, _)| grant.strong_count() > 0);
            }
            held.extend(
                grant
                    .claims()
                    .map(|(name, ticket)| (name.clone(), (Arc::downgrade(&grant), ticket))),
            );
            grants.push(grant);
        }
        let claims = names
            .iter()
            .filter_map(|name| Some((name.clone(), held.get(name)?.1)))
            .collect();
        Ok(Some(Guard {
            grants,
            claims,
            client: recipe.client.clone(),
        }))
    }

    /// Ends only if this owner's request should withdraw.
    async fn find_deadlock(&self, client: &Client) -> Error {
        let mut pause = FIRST_LOOK;
        loop {
            if let Err(closed) = client.driver.inbox.sleep(pause).await {
                return closed;
            }
            // An outage is the request's to report.
            let Ok(mut rows) = client
                .rows(Selection {
                    contended: true,
                    ..Selection::prefix("")
                })
                .await
            else {
                continue;
            };
            rows.retain(|row| !row.has_expired() && !row.broken);
            let snapshot: Vec<_> = rows.iter().map(entry).collect();
            if let Some(cycle) = deadlock::find(&snapshot, &self.id) {
                return describe(&rows, &cycle);
            }
            pause = (pause + FIRST_LOOK / 2).min(LAST_LOOK);
        }
    }
}

fn entry(row: &Row) -> deadlock::Entry<'_> {
    let request = (row.lease, row.claim.request());
    deadlock::Entry {
        name: &row.name,
        ticket: row.ticket,
        limit: row.limit,
        request,
        owner: row.owner.as_deref(),
    }
}

/// `cycle` has pairs of claims: one that waits, and one ahead of it.
fn describe(rows: &[Row], cycle: &[usize]) -> Error {
    let mut message = String::from("waiting would deadlock:");
    for pair in cycle.chunks_exact(2) {
        let (waiter, ahead) = (&rows[pair[0]], &rows[pair[1]]);
        _ = write!(
            message,
            " {:?} waits for {:?} behind {:?};",
            waiter.holder, waiter.name, ahead.holder
        );
    }
    Error::new(
        ErrorKind::Deadlock,
        message + " release and try again, or take the locks in one request",
    )
}
