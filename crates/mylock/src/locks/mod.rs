//! The kinds of lock. But for the advisory one, each only chooses names and a limit for the one queue.

/// Declares a kind of lock that an [`Owner`] can take too, which `By` then borrows.
macro_rules! kind_of_lock {
    ($(#[$doc:meta])* pub struct $name:ident;) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[must_use = "this takes no lock until it is asked to"]
        pub struct $name<By = crate::Client> {
            pub(super) spec: super::spec::LockSpec,
            by: std::marker::PhantomData<By>,
        }

        impl<By> $name<By> {
            pub(super) fn new(spec: super::spec::LockSpec) -> Self {
                Self { spec, by: std::marker::PhantomData }
            }

            /// Keeps the lock until `hold` after its grant, even if it is released or its holder dies
            /// sooner. With a try, a job that is scheduled on every host then runs once per period.
            ///
            /// `hold` may exceed the TTL. It does not delay the release's return.
            pub fn min_hold(mut self, hold: std::time::Duration) -> Self {
                self.spec.keep = (!hold.is_zero()).then_some(crate::proto::Keep::AtLeast(hold));
                self
            }

            /// Keeps a record of each run in the [history](crate::Client::history): who held the lock
            /// and when, how long it waited, and how it ended.
            ///
            /// A guard that is [released](crate::Guard::release) is recorded as `ok`. One that is only
            /// dropped, as by `?` or a panic, is `failed`. [`set_ending`](crate::Guard::set_ending) says otherwise.
            /// `run` releases whatever its work returns, so work that has failed must say so.
            /// A lock that ends with its transaction, from `begin`, cannot be recorded.
            pub fn recorded(mut self) -> Self {
                self.spec.records = true;
                self
            }
        }
    };
}

/// The three ways to ask for a lock. `$spec` makes the [`LockSpec`](spec::LockSpec) from `$face` and
/// the methods' argument, if they have one. `$convert` makes a `$held` that is not the guard itself.
macro_rules! ways_to_lock {
    (
        $what:literal: $wait:ident, $try:ident, $try_for:ident -> $held:ty;
        |$face:ident $(, $arg:ident: $type:ty)?| $spec:expr $(; $convert:path)?
    ) => {
        #[doc = concat!("Waits for ", $what, ", in turn (G5), for as long as it takes. It rides out outages.")]
        ///
        /// # Errors
        ///
        /// [`InvalidInput`](crate::ErrorKind::InvalidInput) for a bad name, limit or value,
        /// [`Deadlock`](crate::ErrorKind::Deadlock) for an [`Owner`](crate::Owner) whose wait would
        /// never end, [`Lost`](crate::ErrorKind::Lost) if the waiting claim is broken, and any
        /// failure that waiting cannot mend.
        ///
        /// # Cancel safety
        ///
        /// Dropping the future withdraws the claim, even one that was just granted (G7). A later
        /// call starts at the back of the queue.
        pub async fn $wait(&self $(, $arg: $type)?) -> crate::Result<$held> {
            let $face = self;
            $spec.wait().await $(.map($convert))?
        }

        #[doc = concat!("Takes ", $what, " if that needs no waiting. `None` means that someone else has a claim ahead.")]
        ///
        /// # Errors
        ///
        #[doc = concat!("As for [`", stringify!($wait), "`](Self::", stringify!($wait), "), and")]
        /// [`Unavailable`](crate::ErrorKind::Unavailable) if the database cannot be reached for five
        /// seconds or is in its failover pause. A failure is never reported as `None` (G8).
        ///
        /// # Cancel safety
        ///
        /// Dropping the future withdraws the claim (G7).
        pub async fn $try(&self $(, $arg: $type)?) -> crate::Result<Option<$held>> {
            self.$try_for($($arg,)? std::time::Duration::ZERO).await
        }

        #[doc = concat!("Waits up to `wait` for ", $what, ". `None` means that someone else still has a claim ahead.")]
        ///
        /// # Errors
        ///
        #[doc = concat!("As for [`", stringify!($wait), "`](Self::", stringify!($wait), "), and")]
        /// [`Unavailable`](crate::ErrorKind::Unavailable) if the wait ends during an outage or the
        /// failover pause. Finding that out can take a few seconds more.
        ///
        /// # Cancel safety
        ///
        /// Dropping the future withdraws the claim (G7).
        pub async fn $try_for(&self, $($arg: $type,)? wait: std::time::Duration) -> crate::Result<Option<$held>> {
            let $face = self;
            $spec.wait_for(wait).await $(.map(|guard| guard.map($convert)))?
        }
    };
}

macro_rules! run_under_lock {
    () => {
        /// Waits for the lock, runs `work`, and releases. If the lock is lost, `work` is cancelled.
        ///
        /// # Errors
        ///
        /// As for [`lock`](Self::lock), and [`Lost`](crate::ErrorKind::Lost) if the lock was lost
        /// before `work` had ended.
        ///
        /// # Cancel safety
        ///
        /// Dropping the future cancels `work`, and then releases.
        pub async fn run<T>(&self, work: impl AsyncFnOnce(&Guard) -> T) -> crate::Result<T> {
            self.lock().await?.run(work).await
        }
    };
}

mod acquire;
mod advisory;
mod detached;
mod election;
mod multi;
mod mutex;
mod owner;
mod reentry;
mod rwlock;
mod semaphore;
mod spec;
mod transaction;

pub use advisory::{Advisory, AdvisoryGuard};
pub use detached::{Detached, DetachedLock};
pub use election::{Election, Leader, Observer};
pub use multi::Multi;
pub use mutex::Mutex;
pub use owner::Owner;
pub use rwlock::RwLock;
pub use semaphore::Semaphore;
pub use transaction::{LockedTransaction, Pool, Transaction};
