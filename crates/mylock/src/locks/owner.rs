use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use super::spec::{Holdings, LockSpec};
use super::{Detached, Multi, Mutex, RwLock, Semaphore};
use crate::client::Client;
use crate::error::Result;
use crate::input::require;

/// Ids of 16 digits, and their dots, within the 1,024 bytes of a claim's owner.
const DEEPEST: usize = 60;

/// One task, as a taker of locks: they are re-entrant, and its deadlocks are detected across
/// processes and hosts. The youngest waiter on a cycle gets [`Deadlock`](crate::ErrorKind::Deadlock), after about a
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
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if `parent` is not an owner's id, or has 59 ancestors.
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
        let id = format!("{ancestors}{:016x}", RandomState::new().hash_one(()));
        let (client, holdings) = (self.clone(), Holdings::new(id));
        Owner { client, holdings }
    }
}

impl Owner {
    /// What names this owner in listings, and to [`Client::owner_within`].
    pub fn id(&self) -> &str {
        &self.holdings.id
    }

    /// As [`Client::mutex`].
    pub fn mutex(&mut self, name: impl Into<String>) -> Mutex<&mut Self> {
        Mutex::new(self.own(self.client.mutex(name).spec))
    }

    /// As [`Client::rwlock`]. A writer may also read, but a reader that asks to write gets
    /// [`Deadlock`](crate::ErrorKind::Deadlock).
    pub fn rwlock(&mut self, name: impl Into<String>) -> RwLock<&mut Self> {
        RwLock::new(self.own(self.client.rwlock(name).spec))
    }

    /// As [`Client::semaphore`]. Re-entering uses the same permit.
    pub fn semaphore(&mut self, name: impl Into<String>, limit: u32) -> Semaphore<&mut Self> {
        Semaphore::new(self.own(self.client.semaphore(name, limit).spec))
    }

    /// As [`Client::multi`]. It queues only for the names that this owner does not hold.
    pub fn multi(
        &mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Multi<&mut Self> {
        Multi::new(self.own(self.client.multi(names).spec))
    }

    /// As [`Client::detached`]. It never re-enters, and once it is granted it is nobody's.
    pub fn detached(
        &mut self,
        name: impl Into<String>,
        ttl: impl Into<Option<Duration>>,
    ) -> Detached {
        Detached {
            spec: self.own(self.client.detached(name, ttl).spec),
        }
    }

    fn own(&self, mut spec: LockSpec) -> LockSpec {
        spec.owner = Some(self.holdings.clone());
        spec
    }
}
