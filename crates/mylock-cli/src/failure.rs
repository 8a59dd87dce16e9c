//! Every way in which a subcommand can end other than by plain success.

use std::io;

use crate::sanitize::without_url;
use crate::signalled::Death;

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// The command of `run` held the lock throughout, and exited with this code.
    Exited(u8),
    /// A signal ended the command, or the wait for the lock.
    Signalled(Death),
    /// Whoever read stdout has gone, as `head` does.
    OutputClosed,
    Usage(String),
    Unreachable(String),
    Busy {
        code: u8,
        message: String,
    },
    NotHeld(String),
    HeldTooLong,
    UnsafeServer,
    CannotRun {
        program: String,
        cause: io::Error,
    },
    Os {
        what: &'static str,
        cause: io::Error,
    },
    Library(mylock::Error),
}

impl Failure {
    /// For `map_err`: the operating system refused `what`.
    pub fn os<E: Into<io::Error>>(what: &'static str) -> impl FnOnce(E) -> Self {
        move |cause| Self::Os {
            what,
            cause: cause.into(),
        }
    }

    pub fn wrong_token(name: &str, token: u64) -> Self {
        Self::NotHeld(format!(
            "token {token} does not hold \"{name}\"; `mylock show` tells who does"
        ))
    }

    pub fn message(&self) -> Option<String> {
        Some(match self {
            Self::Exited(_) | Self::Signalled(_) | Self::OutputClosed => return None,
            Self::Usage(message)
            | Self::Unreachable(message)
            | Self::Busy { message, .. }
            | Self::NotHeld(message) => message.clone(),
            Self::HeldTooLong => "--max-hold ran out, so the command was stopped".into(),
            Self::UnsafeServer => {
                "this server is not safe for locks; apply the fixes listed".into()
            }
            Self::CannotRun { program, cause } => format!(
                "cannot run \"{}\": {cause}; check its name, its permissions and PATH",
                without_url(program)
            ),
            Self::Os { what, cause } => format!("{what}: {cause}"),
            Self::Library(error) => error.to_string(),
        })
    }
}

impl From<mylock::Error> for Failure {
    fn from(error: mylock::Error) -> Self {
        Self::Library(error)
    }
}
