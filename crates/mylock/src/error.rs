//! The one error type, and the reasons for which a lock is lost.

use std::fmt;
use std::sync::Arc;

const PAUSED: &str = "no lock is granted during the pause after a failover, crash or restore; `mylock doctor` tells how long it lasts";

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a message that names the cause and the next step. It never holds a password.
///
/// A busy lock is not an error: the methods that can give up return `None`.
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    loss: Option<Loss>,
    breakage: Option<Arc<Breakage>>,
    too_many_connections: bool,
    message: Arc<str>,
}

/// What a caller can branch on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A name, duration, limit, URL or other argument is not acceptable.
    InvalidInput,
    /// The database cannot be reached, cannot take writes, or is in its failover pause.
    Unavailable,
    /// Waiting would never end.
    Deadlock,
    /// Locks are held, so the schema cannot be removed.
    Busy,
    /// The lock was lost, or the token does not hold it. [`Error::loss`] may say why.
    Lost,
    /// The database refused the account, or the account lacks a privilege.
    AccessDenied,
    /// The schema is missing, unfinished or too new.
    Schema,
    /// The server, or the embedded store, cannot do this.
    Unsupported,
    /// The client has been closed.
    Closed,
}

/// Why a guard no longer holds its lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Loss {
    /// The lease could not be renewed in time.
    Expired,
    /// Someone broke the lock.
    Broken,
    /// The database lost commits, in a failover or a restore, or its SQLite file was deleted or replaced.
    Forgotten,
    /// An advisory lock's connection ended, or its server stopped taking writes.
    Disconnected,
    /// The client was closed.
    Closed,
}

/// Who broke a lock, and why. It displays as words that can follow "broken".
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Breakage {
    /// The [label](crate::ClientBuilder::holder) of the client that broke it.
    pub by: String,
    /// What was given to [`Break::reason`](crate::Break::reason).
    pub reason: Option<String>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<Arc<str>>) -> Self {
        Self {
            kind,
            loss: None,
            breakage: None,
            too_many_connections: false,
            message: message.into(),
        }
    }

    pub(crate) fn invalid(message: impl Into<Arc<str>>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn unavailable(message: impl Into<Arc<str>>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn schema(message: impl Into<Arc<str>>) -> Self {
        Self::new(ErrorKind::Schema, message)
    }

    pub(crate) fn unsupported(message: impl Into<Arc<str>>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn too_many_connections(message: impl Into<Arc<str>>) -> Self {
        Self {
            too_many_connections: true,
            ..Self::unavailable(message)
        }
    }

    pub(crate) fn lost(loss: Loss) -> Self {
        let message = format!("the lock was lost: {loss}; stop the work that it guards");
        Self {
            loss: Some(loss),
            ..Self::new(ErrorKind::Lost, message)
        }
    }

    /// Adds why a lease that has expired was not renewed.
    pub(crate) fn with_cause(self, cause: Option<Self>) -> Self {
        match cause.filter(|_| self.loss == Some(Loss::Expired)) {
            Some(cause) => Self {
                message: format!("{self}. The cause: {cause}").into(),
                ..self
            },
            None => self,
        }
    }

    /// Adds who broke the lock.
    pub(crate) fn with_breakage(self, breakage: Option<Arc<Breakage>>) -> Self {
        match breakage.filter(|_| self.loss == Some(Loss::Broken)) {
            Some(it) => Self {
                message: format!(
                    "the lock was lost: it was broken {it}; stop the work that it guards"
                )
                .into(),
                breakage: Some(it),
                ..self
            },
            None => self,
        }
    }

    pub(crate) fn closed() -> Self {
        Self::new(ErrorKind::Closed, "the client is closed; connect a new one")
    }

    pub(crate) fn unanswered() -> Self {
        Self::unavailable(
            "the database did not answer in time; check that it is up and in reach, and for a table lock such as that of mysqldump without --single-transaction",
        )
    }

    pub(crate) fn paused() -> Self {
        Self::unavailable(PAUSED)
    }

    pub(crate) fn is_paused(&self) -> bool {
        &*self.message == PAUSED
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Why the lock was lost, if that is what happened and the reason is known.
    pub fn loss(&self) -> Option<Loss> {
        self.loss
    }

    /// Who broke the lock and why, if that is what happened and they have said.
    pub fn breakage(&self) -> Option<&Breakage> {
        self.breakage.as_deref()
    }

    /// Whether the server is there, but it or the account has no connection to spare. The kind is
    /// then [`ErrorKind::Unavailable`]. Connect again after a pause of random length; a client that
    /// has once connected does so itself.
    pub fn is_too_many_connections(&self) -> bool {
        self.too_many_connections
    }

    /// Whether trying again, with nothing changed, might work.
    pub(crate) fn is_transient(&self) -> bool {
        self.kind == ErrorKind::Unavailable
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

impl std::error::Error for Error {}

impl fmt::Display for Breakage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "by {:?}", self.by)?;
        (self.reason.as_ref()).map_or(Ok(()), |reason| write!(f, ", for the reason {reason:?}"))
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Expired => "its lease could not be renewed in time",
            Self::Broken => "someone broke it",
            Self::Forgotten => {
                "the database lost commits in a failover or a restore, or its file was deleted"
            }
            Self::Disconnected => "its connection to a writable server ended",
            Self::Closed => "its client was closed",
        })
    }
}
