//! What requests and answers are made of.

use std::fmt;
use std::time::Duration;

pub type Outcome<T> = Result<T, Failure>;

/// An `error` answer.
#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: String,
    pub message: String,
}

/// What to lock, and as what.
#[derive(Clone, Debug)]
pub struct Spec {
    pub names: Vec<String>,
    pub kind: Kind,
    pub min_hold: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Mutex,
    Read,
    Write,
    Semaphore(u32),
    /// With this limit on each name. A reader has none.
    Multi(Option<u32>),
    Election,
    Reentrant,
    /// A mutex whose token is not read, so that it can be handed off.
    Tokenless,
}

#[derive(Clone, Copy, Debug)]
pub enum Wait {
    Forever,
    Never,
    For(Duration),
}

impl Failure {
    pub(super) fn parse(text: &str) -> Self {
        let (kind, message) = text.split_once(' ').unwrap_or((text, ""));
        Self {
            kind: kind.to_owned(),
            message: message.to_owned(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.message)
    }
}

impl std::error::Error for Failure {}

impl Spec {
    pub fn new(kind: Kind, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            names: names.into_iter().map(Into::into).collect(),
            kind,
            min_hold: None,
        }
    }

    pub fn min_hold(mut self, hold: Duration) -> Self {
        self.min_hold = Some(hold);
        self
    }

    pub(super) fn request(&self, wait: Wait) -> String {
        let names = self.names.iter();
        let names: Vec<_> = names
            .map(|name| format!("x{}", hex::encode(name)))
            .collect();
        let wait = match wait {
            Wait::Forever => "-1".to_owned(),
            Wait::Never => "0".to_owned(),
            Wait::For(time) => time.as_millis().min(i64::MAX as u128).to_string(),
        };
        format!(
            "lock {} {wait} {} {} {}",
            names.join(","),
            self.kind.word(),
            self.kind.limit().unwrap_or(0),
            self.min_hold.unwrap_or_default().as_millis(),
        )
    }
}

impl Kind {
    /// Its name in a request, which is also the capability that it needs.
    pub fn word(self) -> &'static str {
        match self {
            Self::Mutex => "mutex",
            Self::Read => "read",
            Self::Write => "write",
            Self::Semaphore(_) => "semaphore",
            Self::Multi(_) => "multi",
            Self::Election => "election",
            Self::Reentrant => "reentrant",
            Self::Tokenless => "tokenless",
        }
    }

    /// How many may hold a name at once. A reader has no limit.
    pub fn limit(self) -> Option<u32> {
        match self {
            Self::Read => None,
            Self::Semaphore(limit) => Some(limit),
            Self::Multi(limit) => limit,
            Self::Mutex | Self::Write | Self::Election | Self::Reentrant | Self::Tokenless => {
                Some(1)
            }
        }
    }
}
