//! The fence, and locks that end with a transaction.

mod hold;

use std::ops::{Deref, DerefMut};

use self::hold::Hold;
use crate::detached::DetachedLock;
use crate::error::Result;
use crate::guard::Guard;
use crate::locks::Mutex;
use crate::store::mysql::sql;

/// A driver's open transaction. With the feature `sqlx-0_9`, `sqlx::Transaction<'_, MySql>` is one.
pub trait Transaction: sealed::Transaction {}

/// A driver's pool of connections. With the feature `sqlx-0_9`, `sqlx::MySqlPool` is one.
pub trait Pool: sealed::Pool<Self::Transaction> {
    /// What it begins.
    type Transaction: Transaction;
}

mod sealed {
    use crate::error::Result;

    pub trait Transaction: Send {
        fn run(&mut self, statement: String) -> impl Future<Output = Result<()>> + Send;
        fn finish(self, commit: bool) -> impl Future<Output = Result<()>> + Send;
    }

    pub trait Pool<T>: Sync {
        fn start(&self) -> impl Future<Output = Result<T>> + Send;
    }
}

impl Guard {
    /// Makes the database itself refuse a stale holder's writes (G4). Once this has passed, the
    /// transaction commits before the next holder is granted the lock, or never commits, whatever
    /// happens to this process or to any clock.
    ///
    /// Begin the transaction after the lock is granted, and fence it first. Its data must be on the
    /// locks' server, in any of its databases.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let url = std::env::var("MYLOCK_URL")?;
    /// # mylock::install(&url).await?;
    /// # let (client, pool) = (mylock::Client::connect(&url).await?, sqlx::MySqlPool::connect(&url).await?);
    /// let guard = client.mutex("invoice/42").lock().await?;
    /// let mut tx = guard.fence(pool.begin().await?).await?;
    /// sqlx::query("DO 'your writes'").execute(&mut *tx).await?;
    /// tx.commit().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Lost`](crate::ErrorKind::Lost) if the lock is not held, or the transaction's snapshot is
    /// older than the grant. [`Unavailable`](crate::ErrorKind::Unavailable) on a read-only server.
    /// On any error the transaction is rolled back.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future drops the transaction, which rolls it back.
    pub async fn fence<T: Transaction>(&self, transaction: T) -> Result<T> {
        fence(transaction, self.fence_sql().await).await
    }
}

impl DetachedLock {
    /// As [`Guard::fence`].
    ///
    /// # Errors
    ///
    /// As for [`Guard::fence`].
    ///
    /// # Cancel safety
    ///
    /// Dropping the future drops the transaction, which rolls it back.
    pub async fn fence<T: Transaction>(&self, transaction: T) -> Result<T> {
        fence(transaction, self.fence_sql().await).await
    }
}

async fn fence<T: Transaction>(mut transaction: T, statement: Result<String>) -> Result<T> {
    if let Err(error) = transaction.run(statement?).await {
        // A refusal leaves a read-only transaction open. If this fails, the connection has gone.
        _ = transaction.finish(false).await;
        return Err(error);
    }
    Ok(transaction)
}

/// A transaction that holds a lock until it ends: by commit, by rollback, by being dropped or by
/// losing its connection. It dereferences to the driver's connection.
#[derive(Debug)]
#[must_use = "the transaction is rolled back when it is dropped"]
pub struct LockedTransaction<T> {
    transaction: T,
    token: u64,
    hold: Hold,
}

impl<By> Mutex<By> {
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
        let guard = self.lock().await?;
        let mut statement = format!("{};\n{}", guard.fence_sql().await?, sql("mark_transaction"));
        if guard.client.driver.profile.galera {
            statement.insert_str(0, sql("catch_up"));
        }
        let transaction = fence(pool.start().await?, Ok(statement)).await?;
        Ok(LockedTransaction {
            transaction,
            token: guard.token(),
            // An owner needs the guard to re-enter.
            hold: Hold::new(guard, self.recipe.is_owned()),
        })
    }
}

impl<T: Transaction> LockedTransaction<T> {
    /// The lock's fencing token.
    pub fn token(&self) -> u64 {
        self.token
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

#[cfg(feature = "sqlx-0_9")]
mod sqlx_0_9;
