//! Locks that end with a transaction.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use super::fence::{Pool, Transaction, fence};
use super::hold::Hold;
use crate::error::Result;
use crate::guard::Guard;
use crate::input::require;
use crate::locks::spec::LockSpec;
use crate::locks::{Multi, Mutex};
use crate::proto::{Name, Token};
use crate::store::mysql::sql;

/// A transaction that holds a lock until it ends: by commit, by rollback, by being dropped or by
/// losing its connection. It dereferences to the driver's connection.
#[derive(Debug)]
#[must_use = "the transaction is rolled back when it is dropped"]
pub struct LockedTransaction<T> {
    transaction: T,
    claims: Vec<(Name, Token)>,
    hold: Hold,
}

macro_rules! ways_to_begin {
    () => {
        /// Waits for the lock, then begins a transaction and fences it. The transaction therefore sees
        /// everything that earlier holders committed. No connection of `pool` is used while waiting.
        ///
        /// ```
        /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
        /// # let url = std::env::var("MYLOCK_URL")?;
        /// # mylock::install(&url).await?;
        /// # let (client, pool) = (mylock::Client::connect(&url).await?, sqlx::MySqlPool::connect(&url).await?);
        /// let mut tx = client.mutex("order/7").begin(&pool).await?;
        /// sqlx::query("DO 'your writes'").execute(&mut *tx).await?;
        /// tx.commit().await?;
        /// # Ok(()) }
        /// ```
        ///
        /// # Errors
        ///
        /// As for [`lock`](Self::lock) and [`Guard::fence`].
        ///
        /// # Cancel safety
        ///
        /// Dropping the future rolls back, and withdraws the claim (G7).
        pub async fn begin<P: Pool>(&self, pool: &P) -> Result<LockedTransaction<P::Transaction>> {
            refuse_recorded(&self.spec)?;
            begin(self.lock().await?, pool, &self.spec).await
        }

        /// As [`begin`](Self::begin), but waits only up to `wait`, which may be zero. `None` means
        /// that someone else still has a claim ahead, and no transaction has been begun.
        ///
        /// # Errors
        ///
        /// As for [`try_lock_for`](Self::try_lock_for) and [`Guard::fence`].
        ///
        /// # Cancel safety
        ///
        /// As for [`begin`](Self::begin).
        pub async fn try_begin_for<P: Pool>(
            &self,
            pool: &P,
            wait: Duration,
        ) -> Result<Option<LockedTransaction<P::Transaction>>> {
            refuse_recorded(&self.spec)?;
            match self.try_lock_for(wait).await? {
                Some(guard) => begin(guard, pool, &self.spec).await.map(Some),
                None => Ok(None),
            }
        }
    };
}

impl<By> Mutex<By> {
    ways_to_begin!();
}

impl<By> Multi<By> {
    ways_to_begin!();
}

/// The client lets go of such a lock before its transaction ends, and so has no ending to tell.
fn refuse_recorded(spec: &LockSpec) -> Result<()> {
    require(!spec.records, || {
        "a lock from `begin` cannot be recorded; take it with `lock`, and fence the transaction with its guard".into()
    })
}

async fn begin<P: Pool>(
    guard: Guard,
    pool: &P,
    spec: &LockSpec,
) -> Result<LockedTransaction<P::Transaction>> {
    let mut statements = vec![guard.fence_sql().await?, sql("mark_transaction").into()];
    if guard.client.driver.profile.galera {
        statements.splice(..0, sql("catch_up").split(";\n").map(String::from));
    }
    Ok(LockedTransaction {
        transaction: fence(pool.start().await?, &statements).await?,
        claims: guard.claims.clone(),
        // An owner needs the guard to re-enter.
        hold: Hold::new(guard, spec.owner.is_some()),
    })
}

impl<T: Transaction> LockedTransaction<T> {
    /// The lock's fencing token; that of its first name, if it has several.
    pub fn token(&self) -> u64 {
        self.claims[0].1
    }

    /// The token of one of the lock's names.
    pub fn token_of(&self, name: &str) -> Option<u64> {
        (self.claims.iter()).find_map(|(own, token)| (**own == *name).then_some(*token))
    }

    /// Commits, and frees the lock.
    ///
    /// # Errors
    ///
    /// [`Lost`](crate::ErrorKind::Lost) if the server had rolled the transaction back already.
    /// After [`Unavailable`](crate::ErrorKind::Unavailable) it may or may not have committed.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the transaction may or may not commit. The lock is freed after it.
    pub async fn commit(self) -> Result<()> {
        self.finish(true).await
    }

    /// Rolls back, and frees the lock.
    ///
    /// # Errors
    ///
    /// [`Unavailable`](crate::ErrorKind::Unavailable) if the connection has failed, which also rolls back.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future does the same.
    pub async fn rollback(self) -> Result<()> {
        self.finish(false).await
    }

    async fn finish(mut self, commit: bool) -> Result<()> {
        let finished = self.transaction.finish(commit).await;
        self.hold.end().await;
        finished
    }
}

impl<T: Deref> Deref for LockedTransaction<T> {
    type Target = T::Target;

    fn deref(&self) -> &Self::Target {
        &self.transaction
    }
}

impl<T: DerefMut> DerefMut for LockedTransaction<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.transaction
    }
}
