//! [`Client`] and its builder. Each kind of lock adds its own constructor, in its own file.

use std::sync::Arc;
use std::time::Duration;

use crate::config::Config;
use crate::driver::{Driver, Options};
use crate::error::{Error, Result};
use crate::input::{validate_holder, validate_lease_ttl};
use crate::proto::{Name, Token};
use crate::store::{Amendment, Row, Selection, Store, mysql};

/// A connection to the locks of one database. Cheap to clone: use one for a whole process.
///
/// A client has one background thread, which renews one lease for all its locks and sends whatever
/// requests have gathered in one commit. Its futures work on any async runtime.
///
/// Guards keep their client alive. Dropping the last handle sends what is pending, and blocks for
/// at most a second to see that done; [`close`](Self::close) does not block.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) driver: Arc<Driver>,
}

/// Options for a [`Client`].
///
/// ```
/// # #[tokio::main] async fn main() -> mylock::Result<()> {
/// # let url = "sqlite::memory:";
/// use std::time::Duration;
///
/// let client = mylock::Client::builder().ttl(Duration::from_secs(10)).holder("billing-1").connect(url).await?;
/// assert_eq!(client.holder(), "billing-1");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ClientBuilder {
    ttl: Option<Duration>,
    holder: Option<String>,
    handoff: bool,
}

impl ClientBuilder {
    /// How long the client's locks outlast it if it dies or is cut off: from 1 s to the
    /// installation's `max_ttl`. The default is 30 s, or `max_ttl` if that is lower.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.ttl = Some(ttl);
        self
    }

    /// The label that listings show, of up to 255 characters. The default is `user@host:pid`.
    /// It is not an identity: two clients with one label still exclude each other.
    pub fn holder(mut self, holder: impl Into<String>) -> Self {
        self.holder = Some(holder.into());
        self
    }

    /// Lets a released exclusive lock go straight to this client's next waiter, when that is also
    /// next in the server's queue. Many tasks on one name then share commits. Off by default.
    ///
    /// A guard that was fenced, or whose token was read, hands nothing on, and nor does a leader's (G4).
    /// So take a token that you fence with from its guard, and not from a listing or the log.
    ///
    /// The token of a guard that was handed the lock is refused by `mylock_fence` until the database has
    /// deleted the claims ahead. [`Guard::fence_sql`](crate::Guard::fence_sql) waits for that, as every
    /// fence through the guard does. The transaction must not read before then.
    pub fn local_handoff(mut self, on: bool) -> Self {
        self.handoff = on;
        self
    }

    /// Connects as [`Client::connect`] does.
    ///
    /// # Errors
    ///
    /// As for [`Client::connect`], and [`InvalidInput`](crate::ErrorKind::InvalidInput) for a bad
    /// TTL or label.
    pub async fn connect(self, url: &str) -> Result<Client> {
        let holder = self.holder.unwrap_or_else(default_holder);
        validate_holder(&holder)?;
        self.ttl
            .map_or(Ok(()), |ttl| validate_lease_ttl("a lease's TTL", ttl))?;
        let options = Options {
            config: Config::parse(url)?,
            ttl: self.ttl,
            holder,
            handoff: self.handoff,
        };
        Ok(Client {
            driver: Arc::new(Driver::start(options).await?),
        })
    }
}

fn default_holder() -> String {
    let [user, host] = [whoami::username(), whoami::hostname()]
        .map(|name| name.unwrap_or_else(|_| "unknown".into()));
    format!("{user:.64}@{host:.170}:{}", std::process::id())
}

impl Client {
    /// Connects to `mysql://user:password@host:port/database`, `mariadb://…`, `sqlite:PATH` or
    /// `sqlite::memory:`. It makes one attempt, of at most five seconds. From then on the client
    /// reconnects by itself.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) for a bad URL,
    /// [`Unavailable`](crate::ErrorKind::Unavailable) if no host can be reached and takes writes,
    /// [`AccessDenied`](crate::ErrorKind::AccessDenied),
    /// [`Unsupported`](crate::ErrorKind::Unsupported), and [`Schema`](crate::ErrorKind::Schema)
    /// until [`install`](crate::install) has been run.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future leaves nothing behind.
    pub async fn connect(url: &str) -> Result<Self> {
        Self::builder().connect(url).await
    }

    /// Starts on a client with other than the default options.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// The TTL of this client's lease.
    pub fn ttl(&self) -> Duration {
        self.driver.profile.ttl
    }

    /// The label that listings show for this client.
    pub fn holder(&self) -> &str {
        &self.driver.profile.holder
    }

    /// Ends this client and all its clones. Guards report loss and waiters fail; then everything
    /// is released. Detached locks and minimum holds stay.
    ///
    /// # Errors
    ///
    /// [`Unavailable`](crate::ErrorKind::Unavailable) if the database could not be told. The locks
    /// then run out.
    ///
    /// # Cancel safety
    ///
    /// Once polled, the closing goes on without the future.
    pub async fn close(&self) -> Result<()> {
        self.driver.close().await
    }

    /// For the command, which ends after one lock: its release and the closing share a commit.
    #[doc(hidden)]
    pub fn expect_no_more_locks(&self) {
        self.driver.close_lease_when_empty();
    }

    /// Runs `work` on the background thread's connection, and tries again after a short outage.
    pub(crate) async fn on_store<T: Send + 'static>(
        &self,
        work: impl AsyncFn(&mut Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let inbox = &self.driver.inbox;
        inbox.run(async |link| link.persist(work).await).await
    }

    pub(crate) async fn rows(&self, selection: Selection) -> Result<Vec<Row>> {
        let listing = self.on_store(async move |store| store.list(&selection).await);
        let mut rows = listing.await?;
        Row::apply_rule(&mut rows);
        Ok(rows)
    }

    pub(crate) async fn amend(&self, name: &str, token: Token, change: Amendment) -> Result<bool> {
        let name = Name::from(name);
        self.on_store(async move |store| store.amend(&name, token, change).await)
            .await
    }

    pub(crate) fn fence_statement(&self, claims: &[(&str, Token)]) -> Result<String> {
        let no_fence =
            || Error::unsupported("the embedded store has no fence; use MySQL or MariaDB");
        let database = self.driver.profile.database.as_deref();
        Ok(mysql::fence_statement(
            database.ok_or_else(no_fence)?,
            claims,
        ))
    }
}
