//! What the tests share: an installed database, and ways to wait for its queues.

pub mod child;

use std::fmt::Debug;
use std::ops::Deref;
use std::time::Duration;

use futures_util::future::join_all;
use mylock::{Claim, ClaimState, Client, ClientBuilder, Error, ErrorKind, Loss, Result};
use mylock_testkit::{Database, PATIENCE, Proxy, Store, eventually, eventually_some, within};
use sqlx::{AssertSqlSafe, MySqlConnection};
use tokio::task::JoinHandle;

/// Short enough to wait for, and long enough to be renewed in time on a loaded machine.
pub const SHORT_TTL: Duration = Duration::from_secs(3);
/// Outlasts a test's patience, so that no expiry can stand in for a release that never came.
pub const LONG_TTL: Duration = Duration::from_secs(600);
/// How long to watch for something that must not happen.
pub const MOMENT: Duration = Duration::from_millis(300);
/// What G6 allows on top of the TTL.
pub const RECOVERY: Duration = Duration::from_secs(1);

/// For a proxy: picks the batches that a client sends.
pub const BATCH: &str = "mylock_sync";
/// For a proxy: picks the calls of wait connections.
pub const WAIT: &str = "mylock_wait";

/// A fresh database with the schema. It derefs to the [`Database`].
pub struct Site {
    /// A client with no claims, for looking at the queues.
    pub onlooker: Client,
    db: Database,
}

impl Site {
    /// On the shared server of `store`, or in a new SQLite file.
    pub async fn new(store: Store) -> Self {
        Self::install(Database::new(store).await).await
    }

    /// Sites to take in turn. Runs share one on a server, where installing is slow. On SQLite each
    /// has its own, because a file has one writer at a time.
    pub async fn for_parallel_runs(store: Store, runs: usize) -> Vec<Self> {
        let count = if store.is_server() { 1 } else { runs };
        join_all((0..count).map(|_| Self::new(store))).await
    }

    pub async fn install(db: Database) -> Self {
        let install = mylock::admin::Install::new().max_ttl(LONG_TTL);
        install.run(&db.url()).await.unwrap();
        let onlooker = Client::connect(&db.url()).await.unwrap();
        Self { onlooker, db }
    }

    /// A new client with [`LONG_TTL`].
    pub async fn client(&self) -> Client {
        self.client_with(with_ttl(LONG_TTL)).await
    }

    pub async fn client_with(&self, builder: ClientBuilder) -> Client {
        builder.connect(&self.url()).await.unwrap()
    }

    /// A new client behind a proxy of its own.
    pub async fn proxied(&self, builder: ClientBuilder) -> (Client, Proxy) {
        let proxy = self.proxy();
        let client = builder.connect(&self.url_via(&proxy)).await.unwrap();
        (client, proxy)
    }

    pub async fn queue(&self, name: &str) -> Vec<Claim> {
        self.onlooker.queue(name).await.unwrap()
    }

    pub async fn tokens(&self, name: &str) -> Vec<u64> {
        let queue = self.queue(name).await;
        queue.iter().map(|claim| claim.token).collect()
    }

    pub async fn states(&self, name: &str) -> Vec<ClaimState> {
        let queue = self.queue(name).await;
        queue.iter().map(|claim| claim.state).collect()
    }

    /// Waits until `name` has exactly `length` claims, and returns them.
    pub async fn until_queue_is(&self, name: &str, length: usize) -> Vec<Claim> {
        eventually_some(&format!("{name:?} has {length} claims"), async || {
            Some(self.queue(name).await).filter(|queue| queue.len() == length)
        })
        .await
    }

    pub async fn until_no_claim_is_left(&self) {
        let is_empty = async || self.onlooker.list("").await.unwrap().is_empty();
        eventually("no claim is left", is_empty).await;
    }

    /// Leaves expired claims on these names, from a client that was killed.
    pub async fn abandon(&self, names: &[&str]) {
        let mut client = child::Child::start(&self.url(), SHORT_TTL).await;
        for name in names {
            client.take(&format!("lock {name}")).await;
        }
        client.kill().await;
        self.until_expired(names[0]).await;
    }

    pub async fn until_expired(&self, name: &str) {
        let expired = async || self.states(name).await.first() == Some(&ClaimState::Expired);
        eventually(&format!("the first claim on {name:?} expires"), expired).await;
    }

    /// By the view, which cannot tell that a transaction still holds the lock.
    pub async fn until_lease_has_expired(&self, name: &str) {
        let query = format!(
            "SELECT COUNT(*) FROM mylock_locks WHERE name = '{name}' AND state = 'expired'"
        );
        eventually("the lease expires", async || self.number(&query).await > 0).await;
    }

    /// Runs `sql` in a transaction that stays open, with its row locks, until this is dropped.
    pub async fn open_transaction(&self, sql: &str) -> MySqlConnection {
        let mut connection = self.connect().await;
        let sql = format!("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN; {sql}");
        let statements = sqlx::raw_sql(AssertSqlSafe(sql));
        statements.execute(&mut connection).await.unwrap();
        connection
    }

    /// Starts `request` in a task, and returns once its claim has joined the queue of `name`.
    pub async fn enqueue<T: Send + 'static>(
        &self,
        name: &str,
        request: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Waiter<T> {
        let last = self.tokens(name).await.pop();
        let waiter = Waiter::spawn(request);
        let joined = async || self.tokens(name).await.pop() > last;
        eventually(&format!("a claim joins {name:?}"), joined).await;
        waiter
    }
}

impl Deref for Site {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.db
    }
}

/// A request that runs in a task of its own. Dropping this cancels it.
pub struct Waiter<T>(JoinHandle<Result<T>>);

impl<T: Send + 'static> Waiter<T> {
    pub fn spawn(request: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self(tokio::spawn(request))
    }

    pub fn is_waiting(&self) -> bool {
        !self.0.is_finished()
    }

    /// Watches it for a [`MOMENT`].
    pub async fn assert_keeps_waiting(&self) {
        tokio::time::sleep(MOMENT).await;
        assert!(self.is_waiting(), "a request ended that had to wait");
    }

    pub async fn outcome(mut self) -> Result<T> {
        soon("the request ends", &mut self.0).await.unwrap()
    }

    pub async fn granted(self) -> T {
        self.outcome().await.unwrap()
    }
}

impl<T> Drop for Waiter<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// `request!(client.mutex("a").lock())` is that call as a future which owns a clone of `client`.
macro_rules! request {
    ($client:ident $($call:tt)+) => {{
        let $client = $client.clone();
        async move { $client $($call)+.await }
    }};
}
pub(crate) use request;

pub fn with_ttl(ttl: Duration) -> ClientBuilder {
    Client::builder().ttl(ttl)
}

/// Takes the mutex `name`, and waits for its release.
pub async fn cycle(client: &Client, name: &str) {
    let guard = client.mutex(name).lock().await.unwrap();
    guard.release().await.unwrap();
}

/// Awaits something that must happen, and fails the test if it does not.
pub async fn soon<T>(what: &str, future: impl Future<Output = T>) -> T {
    within(PATIENCE, what, future).await
}

/// A thread that the runtime does not wait for, so that a failed test ends although it is stuck.
pub async fn on_a_thread<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(call()).ok());
    receiver.await.expect("the thread does not panic")
}

/// Asserts an error of this kind whose message has all these words, and returns it.
#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) -> Error {
    let error = result.expect_err("expected an error");
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no {word:?} in: {error}");
    }
    error
}

#[track_caller]
pub fn assert_lost<T: Debug>(result: Result<T>, loss: Loss) {
    let error = assert_error(result, ErrorKind::Lost, &[]);
    assert_eq!(error.loss(), Some(loss), "{error}");
}
