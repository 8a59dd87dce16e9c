use std::time::Duration;

use super::{Migration, Role};
use crate::config::{Config, MySqlConfig};
use crate::driver::run_alone;
use crate::error::{Error, Result};
use crate::input::{require, validate_lease_ttl, validate_span};
use crate::proto::PATIENCE;
use crate::store::mysql::{Session, find_any, schema};
use crate::store::sqlite;

/// No step takes this long unless the server has hung.
const DEADLINE: Duration = Duration::from_secs(180);

/// Installs or upgrades the schema, as `mylock init` does.
///
/// It is safe to repeat, to race and to interrupt. It replaces whatever differs from this version's
/// schema while clients run, keeps held locks, grants and settings, and undoes nothing that a later
/// version has installed. The database must exist.
///
/// ```
/// # #[tokio::main] async fn main() -> mylock::Result<()> {
/// # let url = "sqlite::memory:";
/// mylock::admin::Install::new().max_ttl(std::time::Duration::from_secs(120)).run(url).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Install(schema::Plan);

impl Install {
    /// An installation that changes no setting.
    pub fn new() -> Self {
        Self::default()
    }

    /// The longest TTL that a lease may have, from 1 s to a day; at first 60 s. It is also how long
    /// no new lock is granted after a failover that can lose commits.
    pub fn max_ttl(mut self, max_ttl: Duration) -> Self {
        self.0.max_ttl = Some(max_ttl);
        self
    }

    /// For how long the [history](crate::Client::history) keeps a run, up to ten years; at first 30 days.
    pub fn keep_history(mut self, keep: Duration) -> Self {
        self.0.keep_history = Some(keep);
        self
    }

    /// Also adds the procedures `acquire_lock` and `release_lock`.
    pub fn compat(mut self, on: bool) -> Self {
        self.0.compat = on;
        self
    }

    /// Lets [`compat`](Self::compat) replace someone else's procedures of those names. Drain the
    /// old lock table first: its locks are not carried over.
    pub fn replace(mut self, on: bool) -> Self {
        self.0.replace = on;
        self
    }

    /// Starts the failover pause, after the server's files have been put back from a backup. A dump
    /// that is loaded starts it by itself.
    pub fn restored(mut self, on: bool) -> Self {
        self.0.restored = on;
        self
    }

    /// Skips or ends the failover pause, after a planned switch that is known to have lost no
    /// commit. If one was lost, a lock can then have two holders.
    pub fn skip_pause(mut self, on: bool) -> Self {
        self.0.skip_pause = on;
        self
    }

    /// Installs, on the URL's host that takes writes. The account must be able to create tables,
    /// views and procedures. The embedded store needs this only to change a setting.
    ///
    /// # Errors
    ///
    /// As for [`Client::connect`](crate::Client::connect). [`Schema`](crate::ErrorKind::Schema) if
    /// the schema no longer serves this library, or `compat` finds someone else's procedures.
    /// [`Unavailable`](crate::ErrorKind::Unavailable) if an open transaction holds up an upgrade
    /// for a minute. [`Unsupported`](crate::ErrorKind::Unsupported) if the server has no stored
    /// procedures. A first installation that fails for good takes back what it has made,
    /// if the account may lock and drop the tables.
    ///
    /// # Cancel safety
    ///
    /// Once polled, the installation goes on without the future.
    pub async fn run(&self, url: &str) -> Result<()> {
        self.validate()?;
        let plan = self.0.clone();
        match Config::parse(url)? {
            Config::MySql(config) => {
                on_server(*config, async move |session, config| {
                    session.install(config, &plan).await
                })
                .await
            }
            Config::Sqlite(_) if plan.compat || plan.restored || plan.skip_pause => {
                Err(Error::unsupported(
                    "the embedded store has no procedures and no failover; use MySQL or MariaDB",
                ))
            }
            Config::Sqlite(path) => {
                with_deadline(async move || {
                    sqlite::install(path.as_deref(), plan.max_ttl, plan.keep_history).await
                })
                .await
            }
        }
    }

    /// The same as a script for the `mysql` client, for a DBA to review and run.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) for a bad setting, or options that
    /// contradict each other.
    pub fn script(&self) -> Result<String> {
        self.validate().map(|()| self.0.script())
    }

    /// The same as a file for a migration tool. It installs the schema, or upgrades that of any release.
    ///
    /// ```
    /// use mylock::admin::{Install, Migration};
    ///
    /// let changelog = Install::new().migration(&Migration::Liquibase)?;
    /// assert!(changelog.starts_with("--liquibase formatted sql"));
    /// # Ok::<(), mylock::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`script`](Self::script), and for a `down_revision` that cannot be one.
    pub fn migration(&self, migration: &Migration) -> Result<String> {
        self.validate()?;
        migration.file(&self.0)
    }

    fn validate(&self) -> Result<()> {
        require(!(self.0.restored && self.0.skip_pause), || {
            "a restore needs the pause; do not skip it".into()
        })?;
        (self.0.keep_history).map_or(Ok(()), |keep| {
            validate_span("the time to keep history", keep)
        })?;
        self.0
            .max_ttl
            .map_or(Ok(()), |max_ttl| validate_lease_ttl("max_ttl", max_ttl))
    }
}

/// Creates the database that `url` names, as `mylock init` does, and returns whether it was missing.
/// [`Install`] never does, so that a mistyped URL in a program cannot make a second set of locks.
///
/// ```
/// # #[tokio::main] async fn main() -> mylock::Result<()> {
/// # let url = "sqlite::memory:";
/// if mylock::admin::create_database(url).await? {
///     println!("created the database");
/// }
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// As for [`Client::connect`](crate::Client::connect).
///
/// # Cancel safety
///
/// Once polled, it goes on without the future.
pub async fn create_database(url: &str) -> Result<bool> {
    match Config::parse(url)? {
        Config::MySql(mut config) => {
            // A login that names a missing database is refused.
            let name = std::mem::take(&mut config.database);
            on_server(*config, async move |it, _| it.create_database(&name).await).await
        }
        Config::Sqlite(_) => Ok(false),
    }
}

/// The `GRANT` statements that an application needs, for the database of `url`. `user` is `name`,
/// for any host, or `name@host`. Nothing is connected to.
///
/// ```
/// let grants = mylock::admin::grants("mysql://root@db.example/billing", "app@10.%")?;
/// assert!(grants.starts_with("GRANT EXECUTE ON `billing`.* TO `app`@`10.%`;"));
/// # Ok::<(), mylock::Error>(())
/// ```
///
/// # Errors
///
/// [`InvalidInput`](crate::ErrorKind::InvalidInput) for a bad URL or user.
pub fn grants(url: &str, user: &str) -> Result<String> {
    grants_for(Role::Application, url, user)
}

/// As [`grants`], for any [`Role`].
///
/// ```
/// use mylock::admin::{Role, grants_for};
///
/// let grants = grants_for(Role::Monitor, "mysql://root@db.example/mylock", "nagios")?;
/// assert!(!grants.contains("UPDATE"));
/// # Ok::<(), mylock::Error>(())
/// ```
///
/// # Errors
///
/// As for [`grants`].
pub fn grants_for(role: Role, url: &str, user: &str) -> Result<String> {
    let Config::MySql(config) = Config::parse(url)? else {
        return Err(Error::invalid(
            "the embedded store has no accounts; give a mysql:// URL",
        ));
    };
    let (name, host) = user.rsplit_once('@').unwrap_or((user, "%"));
    require(
        !name.is_empty() && !host.is_empty() && !user.contains(char::is_control),
        || format!("{user:?} is not an account; write it as name or name@host"),
    )?;
    Ok(schema::grants(role, &config.database, name, host))
}

/// Removes the schema, with the `compat` procedures if they are mylock's.
///
/// # Errors
///
/// [`Busy`](crate::ErrorKind::Busy) while any lock is held or awaited, and as for [`Install::run`].
///
/// # Cancel safety
///
/// Once polled, the removal goes on without the future.
pub async fn uninstall(url: &str) -> Result<()> {
    match Config::parse(url)? {
        Config::MySql(config) => on_server(*config, async |it, _| it.uninstall().await).await,
        Config::Sqlite(path) => {
            with_deadline(async move || sqlite::uninstall(path.as_deref()).await).await
        }
    }
}

/// What [`uninstall`] runs, as a script. The script does not look for held locks, and leaves the
/// `compat` procedures, since it cannot tell whose they are.
pub fn uninstall_script() -> String {
    schema::uninstall_script()
}

/// Runs `work` on the host to install on or examine.
pub(super) async fn on_server<T: Send + 'static>(
    config: MySqlConfig,
    work: impl AsyncFnOnce(&mut Session, &MySqlConfig) -> Result<T> + Send + 'static,
) -> Result<T> {
    with_deadline(async move || {
        let mut session = find_any(&config, PATIENCE).await?;
        let outcome = work(&mut session, &config).await;
        session.close().await;
        outcome
    })
    .await
}

async fn with_deadline<T: Send + 'static>(
    work: impl AsyncFnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let limited = async move || tokio::time::timeout(DEADLINE, work()).await;
    run_alone(async move || limited().await.map_err(|_| Error::unanswered())?).await
}
