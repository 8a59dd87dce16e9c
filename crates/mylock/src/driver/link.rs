//! The main connection: opened when needed, thrown away after a failure, and never without a deadline.

use std::cell::{Cell, RefCell};
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::application::telemetry::event;
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::proto::call::{Call, Reply};
use crate::proto::{Name, PATIENCE, Token, backoff};
use crate::store::Store;
use crate::store::mysql::{Server, find_writer};

const DEFAULT_TTL: Duration = Duration::from_secs(30);
/// The longest pause after "Too many connections". A holder's is the shorter, to get in first.
const FULL_PAUSE: Duration = Duration::from_secs(1);
const URGENT_PAUSE: Duration = Duration::from_millis(100);
/// How often timeouts can double the deadline.
const MOST_DOUBLINGS: u32 = 3;

#[derive(Debug)]
pub(crate) struct Options {
    pub config: Config,
    /// `None` for the default.
    pub ttl: Option<Duration>,
    pub holder: String,
    pub handoff: bool,
}

/// What a client learns when it first connects.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    pub ttl: Duration,
    pub holder: String,
    pub handoff: bool,
    /// `None` on the embedded store.
    pub database: Option<String>,
    pub galera: bool,
}

pub(crate) struct Link {
    pub profile: Profile,
    config: Config,
    installation: Option<String>,
    /// The last token that this client was given, which each new connection shows.
    pub(super) seen: RefCell<Option<(Name, Token)>>,
    store: Mutex<Option<Store>>,
    /// Tasks take turns here first, so that a call waits for at most one of them.
    pub(super) turn: Mutex<()>,
    /// Which of the URL's hosts was last connected to.
    pub(super) host: Cell<usize>,
    pub(super) timeouts: Cell<u32>,
    /// How long the main connection took to open.
    pub(super) login_time: Cell<Duration>,
    /// Whether the last connection was given up, so that the next is no news.
    left_on_purpose: Cell<bool>,
    /// What [`Store::is_replaced`] last said.
    replaced: Cell<bool>,
    /// The last failure that was logged, so that an outage is reported once.
    reported: RefCell<Option<String>>,
    closing: watch::Sender<bool>,
}

impl Link {
    pub(super) async fn connect(options: Options) -> Result<Self> {
        let started = Instant::now();
        let mut store = unless_it_panics(Store::connect(&options.config, None, PATIENCE)).await?;
        let max_ttl = store.max_ttl();
        let ttl = options.ttl.unwrap_or(DEFAULT_TTL.min(max_ttl));
        if ttl > max_ttl {
            store.close().await;
            return Err(Error::invalid(format!(
                "a TTL of {ttl:?} is over this installation's max_ttl of {max_ttl:?}; shorten it, or raise the cap with \
                 `mylock init --max-ttl`, at the price of a longer pause after a failover"
            )));
        }
        let server = store.as_mysql();
        let mut link = Self {
            profile: Profile {
                ttl,
                holder: options.holder,
                handoff: options.handoff,
                database: server.as_ref().map(|it| it.session.database.clone()),
                galera: server.as_ref().is_some_and(|server| server.standing.galera),
            },
            installation: server.map(|server| server.settings.installation.clone()),
            config: options.config,
            seen: RefCell::default(),
            store: Mutex::new(None),
            turn: Mutex::new(()),
            host: Cell::default(),
            timeouts: Cell::new(0),
            login_time: Cell::new(started.elapsed()),
            left_on_purpose: Cell::new(false),
            replaced: Cell::new(false),
            reported: RefCell::new(None),
            closing: watch::Sender::new(false),
        };
        *link.store.get_mut() = Some(link.adopt(store));
        Ok(link)
    }

    fn adopt(&self, mut store: Store) -> Store {
        if let Some(server) = store.as_mysql() {
            self.host.set(server.session.host);
            let (place, version) = (server.session.place.clone(), server.session.version.clone());
            if self.left_on_purpose.take() {
                event!(DEBUG, server = %place, "connected again");
            } else {
                event!(INFO, server = %place, ?version, "connected");
            }
        }
        store
    }

    /// Short enough to leave time for another try within the TTL. It grows while it is too short.
    fn deadline(&self) -> Duration {
        // A slow login shows an overloaded server, which giving up and logging in again makes worse.
        let longest = Duration::from_secs(3).max(self.login_time.get() * 10);
        (self.profile.ttl / 4).clamp(Duration::from_millis(500), longest)
            * (1 << self.timeouts.get())
    }

    /// One try, at once. After a failure, `work` may or may not have been applied.
    pub(super) async fn attempt<T>(
        &self,
        work: impl AsyncFnOnce(&mut Store) -> Result<T>,
    ) -> Result<T> {
        let mut slot = self.store.lock().await;
        let result = unless_it_panics(async {
            let mut store = match slot.take() {
                Some(store) => store,
                None => self.reconnect().await?,
            };
            if store.as_mysql().is_none() {
                // SQLite has its own timeout, and a database in memory must not be reopened.
                let store = slot.insert(store);
                let result = work(store).await;
                self.replaced.set(result.is_err() && store.is_replaced());
                return result;
            }
            let Ok(result) = timeout(self.deadline(), work(&mut store)).await else {
                self.timeouts.update(|it| MOST_DOUBLINGS.min(it + 1));
                return Err(Error::unanswered());
            };
            if result.is_ok() {
                self.timeouts.update(|it| it.saturating_sub(1));
            }
            let server = store.as_mysql();
            if result.is_ok() || server.is_some_and(|it| it.session.has_only_conflicted()) {
                *slot = Some(store);
            }
            result
        })
        .await;
        let failure = result.as_ref().err().map(Error::to_string);
        let before = self.reported.replace(failure.clone());
        if let Some(failure) = failure.filter(|it| before.as_ref() != Some(it)) {
            event!(WARN, "{failure}");
        }
        result
    }

    async fn reconnect(&self) -> Result<Store> {
        let longest = (self.login_time.get() * 10).clamp(PATIENCE, PATIENCE * 2);
        let (limit, started) = ((self.deadline() * 2).min(longest), Instant::now());
        let store = Store::connect(&self.config, self.installation.as_deref(), limit).await;
        if store.is_ok() {
            self.login_time.set(started.elapsed());
        } else if started.elapsed() >= limit {
            self.timeouts.update(|it| MOST_DOUBLINGS.min(it + 1));
        }
        let mut store = self.adopt(store?);
        if self.seen.borrow().is_some() {
            within(limit, self.call(&mut store, &Call::Show)).await?;
        }
        Ok(store)
    }

    pub(super) async fn call(&self, store: &mut Store, call: &Call) -> Result<Reply> {
        let seen = self.seen.borrow().clone();
        let Profile { holder, ttl, .. } = &self.profile;
        store.call(call, holder, *ttl, seen.as_ref()).await
    }

    /// Runs `work`, which must be safe to repeat, and rides out a short outage.
    pub async fn persist<T>(&self, work: impl AsyncFn(&mut Store) -> Result<T>) -> Result<T> {
        let give_up = Instant::now() + PATIENCE;
        let mut failures = 0;
        loop {
            let turn = self.turn.lock().await;
            // A backlog that built up behind an outage fails together, not one timeout each.
            if Instant::now() >= give_up
                && let Some(failure) = self.reported.borrow().as_deref()
            {
                return Err(Error::unavailable(failure));
            }
            let result = self.attempt(&work).await;
            drop(turn);
            failures += 1;
            match result {
                Err(error) if error.is_transient() && Instant::now() < give_up => {
                    let pause = pause_after(&error, failures);
                    self.until_closed(sleep(pause)).await.map_err(|_| error)?;
                }
                result => return result,
            }
        }
    }

    /// A connection besides the main one, to whichever host takes writes now.
    pub(super) async fn connect_apart(&self) -> Result<Server> {
        let Config::MySql(config) = &self.config else {
            let message = "the embedded store has no advisory locks; use a mutex";
            return Err(Error::new(ErrorKind::Unsupported, message));
        };
        unless_it_panics(find_writer(config, self.installation.as_deref(), PATIENCE)).await
    }

    /// A connection besides the main one, to the same host.
    pub(super) async fn connect_beside(&self) -> Option<Server> {
        let (Config::MySql(config), Some(installation)) = (&self.config, &self.installation) else {
            return None;
        };
        let connecting = Server::connect(config, self.host.get(), installation);
        within(PATIENCE, connecting).await.ok()
    }

    /// How many wait connections there may be.
    pub(super) fn most_wait_connections(&self) -> usize {
        match &self.config {
            Config::MySql(config) => config.max_connections - 1,
            Config::Sqlite(_) => 0,
        }
    }

    /// Whether the store is a file, which has to be watched.
    pub(super) fn is_on_file(&self) -> bool {
        matches!(self.config, Config::Sqlite(Some(_)))
    }

    pub(super) fn is_file_replaced(&self) -> bool {
        if let Ok(store) = self.store.try_lock() {
            self.replaced
                .set(store.as_ref().is_some_and(Store::is_replaced));
        }
        self.replaced.get()
    }

    /// Closes the main connection, unless it is in use. The next attempt opens another.
    pub(super) fn disconnect(&self) -> Option<impl Future<Output = ()> + use<>> {
        let store = self.store.try_lock().ok()?.take()?;
        self.replaced.set(false);
        self.left_on_purpose.set(true);
        Some(timeout(PATIENCE, store.close()).map(drop))
    }

    /// Runs `work`, unless the client is closed first.
    pub async fn until_closed<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut closing = self.closing.subscribe();
        tokio::select! {
            biased;
            _ = closing.wait_for(|closing| *closing) => Err(Error::closed()),
            value = work => Ok(value),
        }
    }

    pub(super) fn start_closing(&self) {
        self.closing.send_replace(true);
    }

    pub(super) async fn close(&self) {
        if let Some(store) = self.store.lock().await.take() {
            _ = timeout(self.deadline(), store.close()).await;
        }
    }
}

/// The driver indexes into packets without checking, so a garbled reply can make it panic.
pub(super) async fn unless_it_panics<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let garbled = |_| {
        Err(Error::unavailable(
            "the server's reply could not be read; check that the URL names a MySQL server",
        ))
    };
    (AssertUnwindSafe(work).catch_unwind().await).unwrap_or_else(garbled)
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    (timeout(limit, unless_it_panics(work)).await).unwrap_or_else(|_| Err(Error::unanswered()))
}

/// The pause before the next try, after `failures` in a row.
pub(super) fn pause_after(error: &Error, failures: u32) -> Duration {
    pause_if_full(error, false).unwrap_or(backoff(failures))
}

/// The pause before a login that was refused for want of connections is tried again.
pub(super) fn pause_if_full(error: &Error, urgent: bool) -> Option<Duration> {
    let longest = if urgent { URGENT_PAUSE } else { FULL_PAUSE };
    error.is_too_many_connections().then(|| jitter(longest))
}

/// From two thirds to all of it, so that clients which began together do not come back together.
pub(super) fn jitter(duration: Duration) -> Duration {
    duration.mul_f64(1.0 - fastrand::f64() / 3.0)
}
