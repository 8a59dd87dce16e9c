//! One run of a scenario: one face on one store, with names that no other run uses.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use mylock::Claim;
use mylock_testkit::{Database, Proxy, eventually, eventually_some};
use tokio::sync::Semaphore;

use crate::adapter::{Request, Spec, Wait};
use crate::client::Client;
use crate::face::Face;
use crate::site::{LONG_TTL, Site, install};

#[derive(Clone)]
pub struct Case {
    pub site: Site,
    /// The name that it locks, the start of its other names, and its clients' holder label.
    pub name: String,
    pub face: Face,
    command: Arc<[String]>,
}

impl Case {
    pub fn new(site: Site, face: Face, command: Arc<[String]>) -> Self {
        static CASES: AtomicU32 = AtomicU32::new(0);
        let name = format!("{face:?}-{}/", CASES.fetch_add(1, Ordering::Relaxed));
        Self {
            site,
            name,
            face,
            command,
        }
    }

    /// The same case in an empty `database`, for a scenario that would disturb the others.
    pub async fn moved_to(&self, database: Database) -> Self {
        Self {
            site: Site::open(install(database).await).await,
            ..self.clone()
        }
    }

    pub async fn client_at(&self, url: &str, ttl: Duration) -> Client {
        // A hundred interpreters that start at once would starve those that have leases to renew.
        static STARTING: Semaphore = Semaphore::const_new(3);
        let _turn = STARTING.acquire().await;
        let client = Client::start(&self.command, self.face, &self.name).await;
        let connected = client.connect(url, ttl, &self.name, self.face.mode());
        connected.await.unwrap();
        client
    }

    pub async fn client(&self, ttl: Duration) -> Client {
        self.client_at(&self.site.url(), ttl).await
    }

    pub async fn pair(&self) -> (Client, Client) {
        tokio::join!(self.client(LONG_TTL), self.client(LONG_TTL))
    }

    /// A new client behind a proxy of its own.
    pub async fn proxied(&self, ttl: Duration) -> (Client, Proxy) {
        let proxy = self.site.proxy();
        let client = self.client_at(&self.site.url_via(&proxy), ttl).await;
        (client, proxy)
    }

    pub async fn queue_of(&self, name: &str) -> Vec<Claim> {
        self.site.onlooker.queue(name).await.unwrap()
    }

    pub async fn queue(&self) -> Vec<Claim> {
        self.queue_of(&self.name).await
    }

    pub async fn tokens_of(&self, name: &str) -> Vec<u64> {
        let queue = self.queue_of(name).await;
        queue.iter().map(|claim| claim.token).collect()
    }

    pub async fn tokens(&self) -> Vec<u64> {
        self.tokens_of(&self.name).await
    }

    /// Its clients' claims, on any name.
    pub async fn claims(&self) -> Vec<Claim> {
        let mut claims = self.site.onlooker.list("").await.unwrap();
        claims.retain(|claim| claim.holder == self.name);
        claims
    }

    /// Waits until its name has exactly `length` claims, and returns their tokens.
    pub async fn until_queue_is(&self, length: usize) -> Vec<u64> {
        eventually_some(&format!("the queue has {length} claims"), async || {
            Some(self.tokens().await).filter(|tokens| tokens.len() == length)
        })
        .await
    }

    /// Waits until its clients have exactly `count` claims, on any name.
    pub async fn until_claims_are(&self, count: usize) {
        let is_reached = async || self.claims().await.len() == count;
        eventually(&format!("{count} claims are left"), is_reached).await;
    }

    /// Makes `client` wait for the lock, and returns once its claim has joined the queue.
    pub async fn enqueue(&self, client: &Client) -> Request {
        self.enqueue_as(client, &client.spec(), Wait::Forever).await
    }

    pub async fn enqueue_as(&self, client: &Client, spec: &Spec, wait: Wait) -> Request {
        let last_token = async || self.tokens_of(&spec.names[0]).await.pop();
        let last = last_token().await;
        let request = client.request(spec, wait);
        eventually("a claim joins", async || last_token().await > last).await;
        request
    }
}
