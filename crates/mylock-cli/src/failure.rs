//! Every way in which a subcommand can end other than by plain success, and its exit code.

use std::io;

use mylock::ErrorKind;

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
    /// A job has not succeeded in time, which stdout has said.
    Overdue,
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

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Exited(code) | Self::Busy { code, .. } => *code,
            Self::Signalled(death) => 128_u8.saturating_add(death.signal),
            Self::OutputClosed => 0,
            Self::Overdue => 1,
            Self::Usage(_) => 64,
            Self::Unreachable(_) => 69,
            Self::Os { .. } => 71,
            Self::NotHeld(_) => 76,
            Self::UnsafeServer => 78,
            Self::HeldTooLong => 124,
            Self::CannotRun { cause, .. } if cause.kind() == io::ErrorKind::NotFound => 127,
            Self::CannotRun { .. } => 126,
            Self::Library(error) => match error.kind() {
                ErrorKind::InvalidInput => 64,
                ErrorKind::Deadlock => 74,
                ErrorKind::Busy => 75,
                ErrorKind::Lost => 76,
                ErrorKind::AccessDenied => 77,
                ErrorKind::Schema | ErrorKind::Unsupported => 78,
                _ => 69,
            },
        }
    }

    pub fn message(&self) -> Option<String> {
        Some(match self {
            Self::Exited(_) | Self::Signalled(_) | Self::OutputClosed | Self::Overdue => {
                return None;
            }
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
