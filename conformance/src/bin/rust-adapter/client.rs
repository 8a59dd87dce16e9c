//! The async and the blocking client behind one interface.

use std::thread;
use std::time::Duration;

use mylock::{Loss, Result, blocking};
use tokio::sync::oneshot;
use tokio::time::sleep;

use crate::request::Request;

#[derive(Clone)]
pub enum Client {
    Async(mylock::Client),
    Blocking(blocking::Client),
}

pub enum Guard {
    Async(mylock::Guard),
    Blocking(blocking::Guard),
}

/// Calls the one of a face's three methods that suits `$wait`.
macro_rules! take {
    ($face:expr, $wait:expr) => {
        take!($face, $wait, lock, try_lock, try_lock_for)
    };
    ($face:expr, $wait:expr, $forever:ident, $never:ident, $timed:ident $(, $value:expr)?) => {
        match $wait {
            None => $face.$forever($($value)?).await.map(Some),
            Some(Duration::ZERO) => $face.$never($($value)?).await,
            Some(time) => $face.$timed($($value,)? time).await,
        }
    };
}

impl Client {
    pub async fn connect(
        url: &str,
        ttl: Duration,
        holder: &str,
        mode: Option<&str>,
    ) -> Result<Self> {
        if mode == Some("blocking") {
            let builder = blocking::Client::builder().ttl(ttl).holder(holder);
            let url = url.to_owned();
            return on_a_thread(move || builder.connect(&url).map(Self::Blocking)).await;
        }
        let builder = mylock::Client::builder().ttl(ttl).holder(holder);
        let builder = builder.local_handoff(mode == Some("handoff"));
        builder.connect(url).await.map(Self::Async)
    }

    pub async fn lock(&self, request: Request) -> Result<Option<Guard>> {
        match self {
            Self::Async(client) => Ok(lock(client, request).await?.map(Guard::Async)),
            Self::Blocking(client) => {
                let mutex = client.mutex(&request.names[0]).min_hold(request.min_hold);
                let guard = on_a_thread(move || match request.wait {
                    None => mutex.lock().map(Some),
                    Some(Duration::ZERO) => mutex.try_lock(),
                    Some(time) => mutex.try_lock_for(time),
                });
                Ok(guard.await?.map(Guard::Blocking))
            }
        }
    }

    pub async fn close(self) -> Result<()> {
        match self {
            Self::Async(client) => client.close().await,
            Self::Blocking(client) => on_a_thread(move || client.close()).await,
        }
    }
}

async fn lock(client: &mylock::Client, request: Request) -> Result<Option<mylock::Guard>> {
    let (name, wait, limit) = (&request.names[0], request.wait, request.limit);
    match request.kind.as_str() {
        "mutex" | "tokenless" => take!(client.mutex(name).min_hold(request.min_hold), wait),
        "read" => take!(client.rwlock(name), wait, read, try_read, try_read_for),
        "write" => take!(client.rwlock(name), wait, write, try_write, try_write_for),
        "semaphore" => {
            let semaphore = client.semaphore(name, limit);
            take!(semaphore, wait, acquire, try_acquire, try_acquire_for)
        }
        "multi" if limit == 0 => take!(client.multi(&request.names).shared(), wait),
        "multi" => take!(client.multi(&request.names).limit(limit), wait),
        "election" => {
            let (election, value) = (client.election(name), client.holder());
            take!(
                election,
                wait,
                campaign,
                try_campaign,
                try_campaign_for,
                value
            )
        }
        "reentrant" => take!(client.owner().mutex(name), wait),
        kind => panic!("{kind:?} is no kind of lock"),
    }
}

impl Guard {
    pub fn tokens(&self) -> Vec<u64> {
        match self {
            Self::Async(guard) => guard.tokens().map(|(_, token)| token).collect(),
            Self::Blocking(guard) => vec![guard.token()],
        }
    }

    /// The trust left.
    pub fn check(&self) -> Result<Duration> {
        match self {
            Self::Async(guard) => guard.check().map(|()| guard.trusted_for()),
            Self::Blocking(guard) => guard.check().map(|()| guard.trusted_for()),
        }
    }

    pub async fn lost(&self) -> Loss {
        match self {
            Self::Async(guard) => guard.lost().await,
            Self::Blocking(guard) => {
                while guard.check().is_ok() {
                    sleep(Duration::from_millis(25)).await;
                }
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

    pub fn as_async(&self) -> &mylock::Guard {
        match self {
            Self::Async(guard) => guard,
            Self::Blocking(_) => panic!("no scenario fences through the blocking face"),
        }
    }
}

/// If the future is dropped, the call goes on, and what it returns is dropped.
async fn on_a_thread<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = oneshot::channel();
    thread::spawn(move || sender.send(call()).ok());
    receiver.await.expect("the thread does not panic")
}
