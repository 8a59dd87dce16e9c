//! The same locks for programs without async. Each method only forwards to the one of the same
//! name, which has its errors and the rest of its documentation.
//!
//! The work is done on the client's own thread, so a call from async code neither panics nor stops
//! renewal. It does block the calling thread.
//!
//! ```
//! # let url = "sqlite::memory:";
//! let client = mylock::blocking::Client::connect(url)?;
//! let guard = client.mutex("invoice/42").lock()?;
//! assert!(client.mutex("invoice/42").try_lock()?.is_none());
//! guard.release()?;
//! # Ok::<(), mylock::Error>(())
//! ```

use std::time::Duration;

use crate::{Claim, ErrorKind, Leader, Loss, Result};

fn block_on<T>(future: impl Future<Output = T>) -> T {
    // Inside a tokio task whose budget is spent, channels would wait for a yield that never comes.
    pollster::block_on(tokio::task::unconstrained(future))
}

/// Turns what an async method returns into its blocking twin.
trait Twin<T> {
    fn twin(self) -> T;
}

impl<A: Twin<B>, B> Twin<Result<B>> for Result<A> {
    fn twin(self) -> Result<B> {
        self.map(A::twin)
    }
}

impl<A: Twin<B>, B> Twin<Option<B>> for Option<A> {
    fn twin(self) -> Option<B> {
        self.map(A::twin)
    }
}

macro_rules! own_twins {
    ($($type:ty),*) => {$(
        impl Twin<$type> for $type {
            fn twin(self) -> Self {
                self
            }
        }
    )*};
}

own_twins!((), bool, u64, String, Duration, Loss, Leader, Vec<Claim>);

/// Declares twins. Methods under `waits` block; those under `plain` and `builds` do not.
macro_rules! twins {
    ($(
        $(#[$attribute:meta])* $name:ident $(<$by:ident>)? {
            $(plain { $(fn $plain:ident($($plain_arg:ident: $plain_type:ty),*) -> $plain_out:ty;)* })?
            $(builds { $(fn $builds:ident($($builds_arg:ident: $builds_type:ty),*);)* })?
            $(waits { $(fn $waits:ident($($waits_arg:ident: $waits_type:ty),*) -> $waits_out:ty;)* })?
        }
    )*) => {$(
        #[doc = concat!("The blocking [`", stringify!($name), "`](crate::", stringify!($name), ").")]
        #[derive(Debug)]
        $(#[$attribute])*
        pub struct $name $(<$by = crate::Client>)? (crate::$name $(<$by>)?);

        impl $(<$by>)? Twin<$name $(<$by>)?> for crate::$name $(<$by>)? {
            fn twin(self) -> $name $(<$by>)? {
                $name(self)
            }
        }

        impl $(<$by>)? $name $(<$by>)? {
            $($(
                #[doc = see!($name, $plain)]
                pub fn $plain(&self, $($plain_arg: $plain_type),*) -> $plain_out {
                    self.0.$plain($($plain_arg),*).twin()
                }
            )*)?
            $($(
                #[doc = see!($name, $builds)]
                pub fn $builds(self, $($builds_arg: $builds_type),*) -> Self {
                    Self(self.0.$builds($($builds_arg),*))
                }
            )*)?
            $($(
                #[doc = see!($name, $waits)]
                pub fn $waits(&self, $($waits_arg: $waits_type),*) -> $waits_out {
                    block_on(self.0.$waits($($waits_arg),*)).twin()
                }
            )*)?
        }
    )*};
}

macro_rules! see {
    ($type:ident, $method:ident) => {
        concat!(
            "See [`",
            stringify!($method),
            "`](crate::",
            stringify!($type),
            "::",
            stringify!($method),
            ")."
        )
    };
}

impl<'a> Twin<&'a str> for &'a str {
    fn twin(self) -> Self {
        self
    }
}

twins! {
    #[derive(Clone)]
    Client {
        plain {
            fn ttl() -> Duration;
            fn holder() -> &str;
            fn mutex(name: impl Into<String>) -> Mutex;
            fn rwlock(name: impl Into<String>) -> RwLock;
            fn semaphore(name: impl Into<String>, limit: u32) -> Semaphore;
            fn multi(names: impl IntoIterator<Item = impl Into<String>>) -> Multi;
            fn election(name: impl Into<String>) -> Election;
            fn owner() -> Owner;
            fn owner_within(parent: &str) -> Result<Owner>;
            fn detached(name: impl Into<String>, ttl: impl Into<Option<Duration>>) -> Detached;
            fn detached_lock(name: impl Into<String>, token: u64) -> DetachedLock;
            fn advisory(name: impl Into<String>) -> Advisory;
            fn advisory_raw(name: impl Into<String>) -> Advisory;
            fn break_lock(name: impl Into<String>) -> Break;
        }
        waits {
            fn list(prefix: &str) -> Result<Vec<Claim>>;
            fn queue(name: &str) -> Result<Vec<Claim>>;
            fn holds(name: &str, token: u64) -> Result<bool>;
            fn release_by_holder(name: &str, holder: &str) -> Result<()>;
            fn sweep() -> Result<u64>;
            fn close() -> Result<()>;
        }
    }
    #[derive(Clone, Default)]
    #[must_use]
    ClientBuilder {
        builds {
            fn ttl(ttl: Duration);
            fn holder(holder: impl Into<String>);
            fn local_handoff(on: bool);
        }
    }
    #[must_use = "the lock is released when the guard is dropped"]
    Guard {
        plain {
            fn name() -> &str;
            fn token() -> u64;
            fn token_of(name: &str) -> Option<u64>;
            fn check() -> Result<()>;
            fn trusted_for() -> Duration;
        }
        waits {
            fn lost() -> Loss;
            fn raise_min_hold(hold: Duration) -> Result<()>;
            fn fence_sql() -> Result<String>;
        }
    }
    #[derive(Clone)]
    #[must_use]
    Mutex<By> {
        builds { fn min_hold(hold: Duration); }
        waits {
            fn lock() -> Result<Guard>;
            fn try_lock() -> Result<Option<Guard>>;
            fn try_lock_for(wait: Duration) -> Result<Option<Guard>>;
        }
    }
    #[derive(Clone)]
    #[must_use]
    RwLock<By> {
        builds { fn min_hold(hold: Duration); }
        waits {
            fn read() -> Result<Guard>;
            fn try_read() -> Result<Option<Guard>>;
            fn try_read_for(wait: Duration) -> Result<Option<Guard>>;
            fn write() -> Result<Guard>;
            fn try_write() -> Result<Option<Guard>>;
            fn try_write_for(wait: Duration) -> Result<Option<Guard>>;
        }
    }
    #[derive(Clone)]
    #[must_use]
    Semaphore<By> {
        builds { fn min_hold(hold: Duration); }
        waits {
            fn acquire() -> Result<Guard>;
            fn try_acquire() -> Result<Option<Guard>>;
            fn try_acquire_for(wait: Duration) -> Result<Option<Guard>>;
        }
    }
    #[derive(Clone)]
    #[must_use]
    Multi<By> {
        builds {
            fn shared();
            fn limit(limit: u32);
            fn min_hold(hold: Duration);
        }
        waits {
            fn lock() -> Result<Guard>;
            fn try_lock() -> Result<Option<Guard>>;
            fn try_lock_for(wait: Duration) -> Result<Option<Guard>>;
        }
    }
    #[derive(Clone)]
    #[must_use]
    Election {
        plain { fn observe() -> Observer; }
        waits {
            fn campaign(value: impl Into<String>) -> Result<Guard>;
            fn try_campaign(value: impl Into<String>) -> Result<Option<Guard>>;
            fn try_campaign_for(value: impl Into<String>, wait: Duration) -> Result<Option<Guard>>;
            fn leader() -> Result<Option<Leader>>;
        }
    }
    #[must_use]
    Observer {}
    Owner {
        plain { fn id() -> &str; }
    }
    #[derive(Clone)]
    #[must_use]
    Detached {
        waits {
            fn lock() -> Result<DetachedLock>;
            fn try_lock() -> Result<Option<DetachedLock>>;
            fn try_lock_for(wait: Duration) -> Result<Option<DetachedLock>>;
        }
    }
    #[derive(Clone)]
    #[must_use]
    DetachedLock {
        plain {
            fn name() -> &str;
            fn token() -> u64;
        }
        waits {
            fn check() -> Result<()>;
            fn renew() -> Result<()>;
            fn renew_for(ttl: Duration) -> Result<()>;
            fn fence_sql() -> Result<String>;
        }
    }
    #[derive(Clone)]
    #[must_use]
    Advisory {
        waits {
            fn lock() -> Result<AdvisoryGuard>;
            fn try_lock() -> Result<Option<AdvisoryGuard>>;
            fn try_lock_for(wait: Duration) -> Result<Option<AdvisoryGuard>>;
        }
    }
    #[must_use = "the lock is released when the guard is dropped"]
    AdvisoryGuard {
        plain { fn check() -> Result<()>; }
        waits { fn lost() -> Loss; }
    }
    #[derive(Clone)]
    #[must_use]
    Break {
        builds {
            fn token(token: u64);
            fn now();
        }
        waits { fn run() -> Result<Vec<Claim>>; }
    }
}

/// See [`install`](crate::install).
pub fn install(url: &str) -> Result<()> {
    block_on(crate::install(url))
}

impl Client {
    #[doc = see!(Client, connect)]
    pub fn connect(url: &str) -> Result<Self> {
        Self::builder().connect(url)
    }

    #[doc = see!(Client, builder)]
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }
}

impl From<crate::Client> for Client {
    fn from(client: crate::Client) -> Self {
        Self(client)
    }
}

impl ClientBuilder {
    #[doc = see!(ClientBuilder, connect)]
    pub fn connect(self, url: &str) -> Result<Client> {
        block_on(self.0.connect(url)).twin()
    }
}

impl Guard {
    #[doc = see!(Guard, tokens)]
    pub fn tokens(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.tokens()
    }

    #[doc = see!(Guard, release)]
    pub fn release(self) -> Result<()> {
        block_on(self.0.release())
    }

    fn run<T>(self, work: impl FnOnce(&Self) -> T) -> Result<T> {
        let value = work(&self);
        match self.release() {
            Err(error) if error.kind() == ErrorKind::Lost => Err(error),
            _ => Ok(value),
        }
    }
}

impl<By> Mutex<By> {
    /// As [`run`](crate::Mutex::run), except that `work` cannot be cancelled: it should call
    /// [`Guard::check`] as it goes.
    pub fn run<T>(&self, work: impl FnOnce(&Guard) -> T) -> Result<T> {
        self.lock()?.run(work)
    }
}

impl<By> Multi<By> {
    /// As [`Mutex::run`], for all the names.
    pub fn run<T>(&self, work: impl FnOnce(&Guard) -> T) -> Result<T> {
        self.lock()?.run(work)
    }
}

impl Iterator for Observer {
    type Item = Result<Option<Leader>>;

    fn next(&mut self) -> Option<Self::Item> {
        block_on(self.0.next())
    }
}

impl Owner {
    #[doc = see!(Owner, mutex)]
    pub fn mutex(&mut self, name: impl Into<String>) -> Mutex<&mut crate::Owner> {
        Mutex(self.0.mutex(name))
    }

    #[doc = see!(Owner, rwlock)]
    pub fn rwlock(&mut self, name: impl Into<String>) -> RwLock<&mut crate::Owner> {
        RwLock(self.0.rwlock(name))
    }

    #[doc = see!(Owner, semaphore)]
    pub fn semaphore(
        &mut self,
        name: impl Into<String>,
        limit: u32,
    ) -> Semaphore<&mut crate::Owner> {
        Semaphore(self.0.semaphore(name, limit))
    }

    #[doc = see!(Owner, multi)]
    pub fn multi(
        &mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Multi<&mut crate::Owner> {
        Multi(self.0.multi(names))
    }

    #[doc = see!(Owner, detached)]
    pub fn detached(
        &mut self,
        name: impl Into<String>,
        ttl: impl Into<Option<Duration>>,
    ) -> Detached {
        Detached(self.0.detached(name, ttl))
    }
}

impl DetachedLock {
    #[doc = see!(DetachedLock, release)]
    pub fn release(self) -> Result<()> {
        block_on(self.0.release())
    }
}

impl AdvisoryGuard {
    #[doc = see!(AdvisoryGuard, release)]
    pub fn release(self) -> Result<()> {
        block_on(self.0.release())
    }
}
