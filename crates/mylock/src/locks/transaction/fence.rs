//! Fences a driver's transaction.

use crate::error::Result;
use crate::guard::Guard;
use crate::locks::DetachedLock;

/// A driver's open transaction. With the feature `sqlx-0_9`, `sqlx::Transaction<'_, MySql>` is one.
pub trait Transaction: sealed::Transaction {}

/// A driver's pool of connections. With the feature `sqlx-0_9`, `sqlx::MySqlPool` is one.
pub trait Pool: sealed::Pool<Self::Transaction> {
    /// What it begins.
    type Transaction: Transaction;
}

pub(super) mod sealed {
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
        fence(transaction, &[self.fence_sql().await?]).await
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
        fence(transaction, &[self.fence_sql().await?]).await
    }
}

/// One by one, since MySQL Router may refuse several statements at once.
pub(super) async fn fence<T: Transaction>(mut transaction: T, statements: &[String]) -> Result<T> {
    for statement in statements {
        if let Err(error) = transaction.run(statement.clone()).await {
            // A refusal leaves a read-only transaction open. If this fails, the connection has gone.
            _ = transaction.finish(false).await;
            return Err(error);
        }
    }
    Ok(transaction)
}
