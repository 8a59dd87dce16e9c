//! A cluster with mylock installed.

use std::ops::Deref;
use std::time::Duration;

use mylock::admin::Install;
use mylock::{Client, ErrorKind, Guard, Result};
use mylock_testkit::{Cluster, Database, Endpoint, Topology, eventually};

use crate::support::{Waiter, request, soon, with_ttl};

/// What `mylock init` sets unless told otherwise. No test waits for a pause this long.
pub const DEFAULT_MAX_TTL: Duration = Duration::from_secs(60);
/// A `max_ttl` whose pause a test can wait for.
pub const SHORT_PAUSE: Duration = Duration::from_secs(6);

/// It derefs to the [`Cluster`].
pub struct Deployment {
    pub db: Database,
    cluster: Cluster,
}

impl Deployment {
    pub async fn start(topology: Topology) -> Self {
        Self::with_max_ttl(topology, DEFAULT_MAX_TTL).await
    }

    pub async fn with_max_ttl(topology: Topology, max_ttl: Duration) -> Self {
        Self::install(Cluster::start(topology).await, max_ttl).await
    }

    pub async fn install(cluster: Cluster, max_ttl: Duration) -> Self {
        let db = cluster.database().await;
        let install = Install::new().max_ttl(max_ttl).compat(true);
        install.run(&cluster.url(&db)).await.unwrap();
        cluster.wait_until_replicated().await;
        Self { db, cluster }
    }

    /// Root's URL with every node.
    pub fn url(&self) -> String {
        self.cluster.url(&self.db)
    }

    /// The database as one node has it.
    pub fn on(&self, node: usize) -> Endpoint {
        self.node(node).using(self.db.name())
    }

    /// A client of every node, with the default TTL.
    pub async fn client(&self) -> Client {
        Client::connect(&self.url()).await.unwrap()
    }

    /// A client that knows only one node.
    pub async fn client_of(&self, node: usize, ttl: Duration) -> Client {
        with_ttl(ttl).connect(&self.on(node).url()).await.unwrap()
    }

    /// The tokens in the queue of `name`, as one node has them.
    pub async fn tokens_on(&self, node: usize, name: &str) -> Vec<u64> {
        let query = format!("SELECT token FROM mylock_locks WHERE name = '{name}' ORDER BY token");
        let rows = self.on(node).rows(&query).await;
        rows.iter().map(|row| row[0].parse().unwrap()).collect()
    }

    /// A new client that waits for `name`, once its claim is on `node`.
    pub async fn enqueue(&self, node: usize, name: &'static str) -> Waiter<Guard> {
        let before = self.tokens_on(node, name).await.len();
        let client = self.client().await;
        let waiter = Waiter::spawn(request!(client.mutex(name).lock()));
        eventually("the claim is in the queue", async || {
            self.tokens_on(node, name).await.len() > before
        })
        .await;
        waiter
    }
}

impl Deref for Deployment {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

pub async fn lock(client: &Client, name: &str) -> Guard {
    soon("the lock is granted", client.mutex(name).lock())
        .await
        .unwrap()
}

pub async fn try_lock(client: &Client, name: &str) -> Result<Option<Guard>> {
    soon("the try ends", client.mutex(name).try_lock()).await
}

/// Connects and tries. A URL that must not grant may fail at either step.
pub async fn try_lock_at(url: &str) -> Result<Option<Guard>> {
    try_lock(&Client::connect(url).await?, "unused").await
}

/// Releases a lock that must still be held. If the outage outlasts the call, the client keeps trying.
pub async fn release_in_outage(guard: Guard) {
    if let Err(error) = soon("the release ends", guard.release()).await {
        assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
    }
}

/// Waits for a renewal that was sent after this call, and fails if the guard is lost first.
pub async fn assert_is_renewed(guard: &Guard) {
    // The first renewal to be confirmed may have been sent earlier.
    for _ in 0..2 {
        let mut before = guard.trusted_for();
        eventually("the lease is renewed", async || {
            guard.check().unwrap();
            let left = guard.trusted_for();
            std::mem::replace(&mut before, left) < left
        })
        .await;
    }
}

/// Asserts that mylock's procedures refuse `sql` with 30069, for a reason that has these words.
pub async fn assert_sql_unavailable(node: &Endpoint, sql: &str, words: &str) {
    let error = node.try_rows(sql).await.expect_err(sql).to_string();
    assert!(
        error.contains("30069") && error.contains(words),
        "{sql}: {error}"
    );
}
