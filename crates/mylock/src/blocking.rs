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

use std::convert::identity;
use std::time::Duration;

use crate::{Claim, Ending, Job, Leader, Loss, Result, Run, Status};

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
        impl<'a> Twin<$type> for $type {
            fn twin(self) -> Self {
                self
            }
        }
    )*};
}

own_twins! { (), bool, u64, &'a str, String, Duration, Loss, Leader, Vec<Claim>, Vec<Run>, Job, Vec<Job>, Status }

/// Declares twins, each with the signatures of the methods that it forwards.
macro_rules! twins {
    ($(
        $(#[$attribute:meta])* $name:ident $(<$by:ident>)? {
            $($($word:ident)+ ($($parameter:tt)*) -> $out:ty;)*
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
            $(forward!($name: $($word)+ ($($parameter)*) -> $out);)*
        }
    )*};
}

/// Writes the method of one signature, which blocks if that says `async`. `ways_to_lock` stands for
/// the three methods that it names.
macro_rules! forward {
    ($name:ident: ways_to_lock($wait:ident, $try:ident, $try_for:ident) -> $held:ty) => {
        forward!($name: async fn $wait(&self) -> Result<$held>);
        forward!($name: async fn $try(&self) -> Result<Option<$held>>);
        forward!($name: async fn $try_for(&self, wait: Duration) -> Result<Option<$held>>);
    };
    ($name:ident: async fn $($signature:tt)*) => {
        forward!($name by block_on: $($signature)*);
    };
    ($name:ident: fn $($signature:tt)*) => {
        forward!($name by identity: $($signature)*);
    };
    ($name:ident by $run:ident: $method:ident(&self $(, $arg:ident: $type:ty)*) -> $out:ty) => {
        #[doc = see!($name, $method)]
        pub fn $method(&self $(, $arg: $type)*) -> $out {
            $run(self.0.$method($($arg),*)).twin()
        }
    };
    ($name:ident by $run:ident: $method:ident(&mut self $(, $arg:ident: $type:ty)*) -> $out:ty) => {
        #[doc = see!($name, $method)]
        pub fn $method(&mut self $(, $arg: $type)*) -> $out {
            $run(self.0.$method($($arg),*)).twin()
        }
    };
    ($name:ident by $run:ident: $method:ident(self $(, $arg:ident: $type:ty)*) -> $out:ty) => {
        #[doc = see!($name, $method)]
        pub fn $method(self $(, $arg: $type)*) -> $out {
            $run(self.0.$method($($arg),*)).twin()
        }
    };
}

macro_rules! see {
    ($type:ident, $method:ident) => {
        concat!(
            "See [`crate::",
            stringify!($type),
            "::",
            stringify!($method),
            "`]."
        )
    };
}

twins! {
    #[derive(Clone)]
    Client {
        fn ttl(&self) -> Duration;
        fn holder(&self) -> &str;
        fn mutex(&self, name: impl Into<String>) -> Mutex;
        fn rwlock(&self, name: impl Into<String>) -> RwLock;
        fn semaphore(&self, name: impl Into<String>, limit: u32) -> Semaphore;
        fn multi(&self, names: impl IntoIterator<Item = impl Into<String>>) -> Multi;
        fn election(&self, name: impl Into<String>) -> Election;
        fn owner(&self) -> Owner;
        fn owner_within(&self, parent: &str) -> Result<Owner>;
        fn detached(&self, name: impl Into<String>, ttl: impl Into<Option<Duration>>) -> Detached;
        fn detached_lock(&self, name: impl Into<String>, token: u64) -> DetachedLock;
        fn advisory(&self, name: impl Into<String>) -> Advisory;
        fn advisory_raw(&self, name: impl Into<String>) -> Advisory;
        fn break_lock(&self, name: impl Into<String>) -> Break;
        async fn list(&self, prefix: &str) -> Result<Vec<Claim>>;
        async fn queue(&self, name: &str) -> Result<Vec<Claim>>;
        async fn holds(&self, name: &str, token: u64) -> Result<bool>;
        async fn release_by_holder(&self, name: &str, holder: &str) -> Result<()>;
        fn history(&self) -> History;
        async fn job(&self, name: &str) -> Result<Option<Job>>;
        async fn jobs(&self, prefix: &str, limit: usize) -> Result<Vec<Job>>;
        async fn status(&self) -> Result<Status>;
        async fn sweep(&self) -> Result<u64>;
        async fn close(&self) -> Result<()>;
    }
    #[derive(Clone, Default)]
    #[must_use]
    ClientBuilder {
        fn ttl(self, ttl: Duration) -> Self;
        fn holder(self, holder: impl Into<String>) -> Self;
        fn local_handoff(self, on: bool) -> Self;
        async fn connect(self, url: &str) -> Result<Client>;
    }
    #[must_use = "the lock is released when the guard is dropped"]
    Guard {
        fn name(&self) -> &str;
        fn token(&self) -> u64;
        fn token_of(&self, name: &str) -> Option<u64>;
        fn check(&self) -> Result<()>;
        fn trusted_for(&self) -> Duration;
        async fn lost(&self) -> Loss;
        async fn raise_min_hold(&self, hold: Duration) -> Result<()>;
        async fn clear_min_hold(&self) -> Result<()>;
        async fn until_recorded(&self) -> ();
        fn set_ending(&self, ending: Ending) -> ();
        fn set_exit_code(&self, code: i32) -> ();
        async fn fence_sql(&self) -> Result<String>;
        async fn release(self) -> Result<()>;
    }
    #[derive(Clone)]
    #[must_use]
    Mutex<By> {
        fn min_hold(self, hold: Duration) -> Self;
        fn recorded(self) -> Self;
        ways_to_lock(lock, try_lock, try_lock_for) -> Guard;
    }
    #[derive(Clone)]
    #[must_use]
    RwLock<By> {
        fn min_hold(self, hold: Duration) -> Self;
        fn recorded(self) -> Self;
        ways_to_lock(read, try_read, try_read_for) -> Guard;
        ways_to_lock(write, try_write, try_write_for) -> Guard;
    }
    #[derive(Clone)]
    #[must_use]
    Semaphore<By> {
        fn min_hold(self, hold: Duration) -> Self;
        fn recorded(self) -> Self;
        ways_to_lock(acquire, try_acquire, try_acquire_for) -> Guard;
    }
    #[derive(Clone)]
    #[must_use]
    Multi<By> {
        fn shared(self) -> Self;
        fn limit(self, limit: u32) -> Self;
        fn min_hold(self, hold: Duration) -> Self;
        fn recorded(self) -> Self;
        ways_to_lock(lock, try_lock, try_lock_for) -> Guard;
    }
    #[derive(Clone)]
    #[must_use]
    Election {
        fn observe(&self) -> Observer;
        async fn campaign(&self, value: impl Into<String>) -> Result<Guard>;
        async fn try_campaign(&self, value: impl Into<String>) -> Result<Option<Guard>>;
        async fn try_campaign_for(&self, value: impl Into<String>, wait: Duration) -> Result<Option<Guard>>;
        async fn leader(&self) -> Result<Option<Leader>>;
    }
    #[must_use]
    Observer {}
    Owner {
        fn id(&self) -> &str;
        fn mutex(&mut self, name: impl Into<String>) -> Mutex<&mut crate::Owner>;
        fn rwlock(&mut self, name: impl Into<String>) -> RwLock<&mut crate::Owner>;
        fn semaphore(&mut self, name: impl Into<String>, limit: u32) -> Semaphore<&mut crate::Owner>;
        fn multi(&mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Multi<&mut crate::Owner>;
        fn detached(&mut self, name: impl Into<String>, ttl: impl Into<Option<Duration>>) -> Detached;
    }
    #[derive(Clone)]
    #[must_use]
    Detached {
        ways_to_lock(lock, try_lock, try_lock_for) -> DetachedLock;
    }
    #[derive(Clone)]
    #[must_use]
    DetachedLock {
        fn name(&self) -> &str;
        fn token(&self) -> u64;
        async fn check(&self) -> Result<()>;
        async fn renew(&self) -> Result<()>;
        async fn renew_for(&self, ttl: Duration) -> Result<()>;
        async fn fence_sql(&self) -> Result<String>;
        async fn release(self) -> Result<()>;
    }
    #[derive(Clone)]
    #[must_use]
    Advisory {
        ways_to_lock(lock, try_lock, try_lock_for) -> AdvisoryGuard;
    }
    #[must_use = "the lock is released when the guard is dropped"]
    AdvisoryGuard {
        fn check(&self) -> Result<()>;
        async fn lost(&self) -> Loss;
        async fn release(self) -> Result<()>;
    }
    #[derive(Clone)]
    #[must_use]
    Break {
        fn token(self, token: u64) -> Self;
        fn now(self) -> Self;
        fn reason(self, reason: impl Into<String>) -> Self;
        async fn run(&self) -> Result<Vec<Claim>>;
    }
    #[derive(Clone)]
    #[must_use]
    History {
        fn name(self, name: impl Into<String>) -> Self;
        fn token(self, token: u64) -> Self;
        fn since(self, span: Duration) -> Self;
        fn limit(self, limit: usize) -> Self;
        async fn read(&self) -> Result<Vec<Run>>;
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

impl Guard {
    #[doc = see!(Guard, tokens)]
    pub fn tokens(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.tokens()
    }

    fn run<T>(self, work: impl FnOnce(&Self) -> T) -> Result<T> {
        let value = work(&self);
        block_on(self.0.end_work()).map(|()| value)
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
