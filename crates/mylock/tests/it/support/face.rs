//! Every face that can act as a mutex, behind one interface.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use mylock::{Client, Guard, Result, blocking};
use mylock_testkit::{Store, eventually};

use super::{Site, soon, with_ttl};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Face {
    Mutex,
    WriteLock,
    Semaphore,
    Multi,
    Election,
    Owner,
    Blocking,
    Handoff,
}

impl Face {
    pub const ALL: [Self; 8] = [
        Self::Mutex,
        Self::WriteLock,
        Self::Semaphore,
        Self::Multi,
        Self::Election,
        Self::Owner,
        Self::Blocking,
        Self::Handoff,
    ];

    /// Its own name, which is also the lock that its cases use.
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    pub async fn connect(self, url: &str, ttl: Duration) -> Contender {
        let url = url.to_owned();
        let client = if self == Self::Blocking {
            let connect = move || blocking::Client::builder().ttl(ttl).connect(&url);
            AnyClient::Blocking(on_a_thread(connect).await.unwrap())
        } else {
            let builder = with_ttl(ttl).local_handoff(self == Self::Handoff);
            AnyClient::Async(builder.connect(&url).await.unwrap())
        };
        Contender {
            face: self,
            client,
            name: self.name(),
        }
    }
}

/// Runs `case` for all faces at once, so that they share its waits, and names those that fail.
pub async fn on_every_face(store: Store, case: impl AsyncFn(&Site, Face)) {
    let sites = Site::for_parallel_runs(store, Face::ALL.len()).await;
    let runs = Face::ALL
        .into_iter()
        .zip(sites.iter().cycle())
        .map(|(face, site)| {
            let run = AssertUnwindSafe(soon("the case ends", case(site, face))).catch_unwind();
            run.map(move |outcome| outcome.err().map(|_| face))
        });
    let failed: Vec<Face> = join_all(runs).await.into_iter().flatten().collect();
    assert!(failed.is_empty(), "failed on {failed:?}");
}

/// A client that asks for one name through one face.
#[derive(Clone)]
pub struct Contender {
    face: Face,
    client: AnyClient,
    name: String,
}

#[derive(Clone)]
enum AnyClient {
    Async(Client),
    Blocking(blocking::Client),
}

/// Calls a method, whose name differs between the faces, on the contender's face.
macro_rules! on_face {
    ($contender:ident, $client:ident, $lock:ident, $write:ident, $acquire:ident, $campaign:ident $(, $wait:ident)?) => {{
        let name = $contender.name.as_str();
        match $contender.face {
            Face::WriteLock => $client.rwlock(name).$write($($wait)?).await,
            Face::Semaphore => $client.semaphore(name, 1).$acquire($($wait)?).await,
            Face::Multi => $client.multi([name, &$contender.second_name()]).$lock($($wait)?).await,
            Face::Election => $client.election(name).$campaign("value" $(, $wait)?).await,
            Face::Owner => $client.owner().mutex(name).$lock($($wait)?).await,
            Face::Mutex | Face::Handoff | Face::Blocking => $client.mutex(name).$lock($($wait)?).await,
        }
    }};
}

impl Contender {
    /// The same client, asking for another name.
    pub fn named(&self, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..self.clone()
        }
    }

    pub async fn lock(&self) -> Result<Held> {
        match &self.client {
            AnyClient::Async(client) => {
                on_face!(self, client, lock, write, acquire, campaign).map(Held::Async)
            }
            AnyClient::Blocking(client) => {
                let mutex = client.mutex(&self.name);
                on_a_thread(move || mutex.lock()).await.map(Held::Blocking)
            }
        }
    }

    pub async fn try_lock(&self) -> Result<Option<Held>> {
        Ok(match &self.client {
            AnyClient::Async(client) => {
                on_face!(self, client, try_lock, try_write, try_acquire, try_campaign)?
                    .map(Held::Async)
            }
            AnyClient::Blocking(client) => {
                let mutex = client.mutex(&self.name);
                let guard = on_a_thread(move || mutex.try_lock()).await?;
                guard.map(Held::Blocking)
            }
        })
    }

    pub async fn try_lock_for(&self, wait: Duration) -> Result<Option<Held>> {
        Ok(match &self.client {
            AnyClient::Async(client) => on_face!(
                self,
                client,
                try_lock_for,
                try_write_for,
                try_acquire_for,
                try_campaign_for,
                wait
            )?
            .map(Held::Async),
            AnyClient::Blocking(client) => {
                let mutex = client.mutex(&self.name);
                let guard = on_a_thread(move || mutex.try_lock_for(wait)).await?;
                guard.map(Held::Blocking)
            }
        })
    }

    pub async fn is_refused(&self) -> bool {
        self.try_lock().await.unwrap().is_none()
    }

    pub async fn close(&self) -> Result<()> {
        match self.client.clone() {
            AnyClient::Async(client) => client.close().await,
            AnyClient::Blocking(client) => on_a_thread(move || client.close()).await,
        }
    }

    /// What a multi takes along. It is short and differs with the name, whatever that is.
    fn second_name(&self) -> String {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        format!("second/{:x}", hasher.hash_one(&self.name))
    }
}

/// The guard of any face.
#[derive(Debug)]
pub enum Held {
    Async(Guard),
    Blocking(blocking::Guard),
}

impl Held {
    pub fn token(&self) -> u64 {
        match self {
            Self::Async(guard) => guard.token(),
            Self::Blocking(guard) => guard.token(),
        }
    }

    pub fn check(&self) -> Result<()> {
        match self {
            Self::Async(guard) => guard.check(),
            Self::Blocking(guard) => guard.check(),
        }
    }

    pub async fn lost(&self) -> mylock::Loss {
        match self {
            Self::Async(guard) => guard.lost().await,
            Self::Blocking(guard) => {
                eventually("the guard is lost", async || guard.check().is_err()).await;
                guard.lost()
            }
        }
    }

    pub async fn release(self) -> Result<()> {
        match self {
            Self::Async(guard) => guard.release().await,
            Self::Blocking(guard) => on_a_thread(move || guard.release()).await,
        }
    }
}

/// A thread that the runtime does not wait for, so that a failed test ends although it is stuck.
pub async fn on_a_thread<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || sender.send(call()).ok());
    receiver.await.expect("the thread does not panic")
}
