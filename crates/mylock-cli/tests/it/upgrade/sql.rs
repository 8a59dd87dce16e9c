//! Programs that call the procedures, and hold or wait inside the server.

use mylock_testkit::eventually;
use sqlx::mysql::MySqlDatabaseError;
use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection, Row};
use tokio::task::JoinHandle;

use super::site::{Site, Version};

const DETACHED: &str = "kept-sql";
const COMPAT: &str = "kept-compat";
const TRANSACTION: &str = "transaction";

pub struct SqlCallers<'a> {
    site: &'a Site,
    /// The holder of [`DETACHED`], whose fenced transaction is open at first.
    holder: Caller,
    token: i64,
    waiter: JoinHandle<i64>,
    transaction_lock: Option<TransactionLock>,
}

struct TransactionLock {
    holder: Caller,
    token: i64,
    waiter: JoinHandle<i64>,
}

impl<'a> SqlCallers<'a> {
    pub async fn start(site: &'a Site) -> SqlCallers<'a> {
        let connect = async || Caller::connect(&site.url).await;
        let (mut holder, mut next) = (connect().await, connect().await);
        assert!(holder.compat("acquire_lock", "first").await);
        let token = holder.acquire(DETACHED).await;
        holder.fence(DETACHED, token).await.unwrap();
        let waiter = tokio::spawn(async move { next.acquire(DETACHED).await });

        let (mut first, mut next) = (connect().await, connect().await);
        let transaction_lock = Some(TransactionLock {
            token: first.begin(TRANSACTION).await,
            holder: first,
            waiter: tokio::spawn(async move {
                let token = next.begin(TRANSACTION).await;
                next.run("COMMIT").await;
                token
            }),
        });
        let claims = format!(
            "SELECT COUNT(*) FROM mylock_claim WHERE name IN ('{DETACHED}', '{TRANSACTION}')"
        );
        eventually("both calls wait", async || {
            site.scene.db.number(&claims).await == 4
        })
        .await;
        Self {
            site,
            holder,
            token,
            waiter,
            transaction_lock,
        }
    }

    /// Commits the fenced transaction and the one from `mylock_begin`, if they are still open.
    pub async fn end_transactions(&mut self) {
        let Some(mut lock) = self.transaction_lock.take() else {
            return;
        };
        // This may be in the middle of the upgrade.
        self.site.assert_busy_to(Version::Old, TRANSACTION).await;
        assert!(!lock.waiter.is_finished());
        self.holder.run("COMMIT").await;
        lock.holder.run("COMMIT").await;
        assert!(lock.waiter.await.unwrap() > lock.token);
    }

    pub async fn finish(mut self) {
        self.end_transactions().await;
        let (holder, token) = (&mut self.holder, self.token);
        let renew = format!("CALL mylock_renew('{DETACHED}', {token}, 3600)");
        assert_eq!(holder.run(&renew).await, Some(1));
        holder.fence(DETACHED, token).await.unwrap();
        holder.run("COMMIT").await;
        assert!(!self.waiter.is_finished());
        holder.release(DETACHED, token).await;
        let next = self.waiter.await.unwrap();
        assert!(next > token);
        self.site.assert_busy(DETACHED).await;

        let refusal = holder.fence(DETACHED, token).await.unwrap_err();
        let refusal: &MySqlDatabaseError = refusal.as_database_error().unwrap().downcast_ref();
        assert_eq!(refusal.number(), 30076);
        holder.run("ROLLBACK").await;
        holder.release(DETACHED, next).await;

        self.site.assert_busy(COMPAT).await;
        assert!(!holder.compat("acquire_lock", "second").await);
        assert!(holder.compat("release_lock", "first").await);
        assert!(holder.compat("acquire_lock", "second").await);
    }
}

/// A connection with autocommit off, which `mylock_begin` needs.
pub struct Caller(MySqlConnection);

impl Caller {
    pub async fn connect(url: &str) -> Self {
        let mut caller = Self(MySqlConnection::connect(url).await.unwrap());
        caller.run("SET autocommit = 0").await;
        caller
    }

    pub async fn acquire(&mut self, name: &str) -> i64 {
        let call = format!("CALL mylock_acquire('{name}', 'sql', 3600, 600)");
        self.run(&call).await.expect("a token")
    }

    pub async fn begin(&mut self, name: &str) -> i64 {
        let call = format!("CALL mylock_begin('{name}', 'sql', 600)");
        self.run(&call).await.expect("a token")
    }

    pub async fn release(&mut self, name: &str, token: i64) {
        let call = format!("CALL mylock_release('{name}', {token})");
        assert_eq!(self.run(&call).await, Some(1));
    }

    /// Leaves a transaction open.
    pub async fn fence(&mut self, name: &str, token: i64) -> sqlx::Result<()> {
        let call = format!("START TRANSACTION; CALL mylock_fence('{name}', {token})");
        self.try_run(&call).await.map(drop)
    }

    async fn compat(&mut self, procedure: &str, holder: &str) -> bool {
        let call = format!("CALL {procedure}('{COMPAT}', '{holder}', @success); SELECT @success");
        self.run(&call).await.expect("an answer") == 1
    }

    /// Runs statements, and returns the first value that they give.
    pub async fn run(&mut self, sql: &str) -> Option<i64> {
        let value = self.try_run(sql).await;
        value.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    async fn try_run(&mut self, sql: &str) -> sqlx::Result<Option<i64>> {
        let rows = self.0.fetch_all(sqlx::raw_sql(AssertSqlSafe(sql))).await?;
        rows.first()
            .map_or(Ok(None), |row| row.try_get_unchecked(0))
    }
}
