//! What the checks report.

use crate::error::Error;

/// What [`doctor`](super::doctor) found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// One for each check, whether or not it passed.
    pub findings: Vec<Finding>,
}

/// The outcome of one check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What was checked: `version`, `durability` and so on.
    pub check: &'static str,
    /// How bad it is.
    pub level: Level,
    /// What was seen, with the settings' names.
    pub detail: String,
    /// What can go wrong, unless all is well.
    pub risk: Option<String>,
    /// What to do about it, unless all is well.
    pub fix: Option<String>,
}

/// How bad a [`Finding`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Level {
    /// All is well.
    Ok,
    /// The guarantees hold, but this is worth a look.
    Warning,
    /// Locks do not work here, or a guarantee can fail.
    Unsafe,
}

impl Level {
    /// The word that `mylock doctor` uses.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Unsafe => "unsafe",
        }
    }
}

impl Report {
    /// Whether no finding is [`Level::Unsafe`].
    pub fn is_safe(&self) -> bool {
        self.findings.iter().all(|it| it.level != Level::Unsafe)
    }
}

impl Finding {
    pub(super) fn ok(check: &'static str, detail: impl Into<String>) -> Self {
        Self {
            check,
            level: Level::Ok,
            detail: detail.into(),
            risk: None,
            fix: None,
        }
    }

    pub(super) fn warn(self, risk: &str, fix: &str) -> Self {
        self.warn_if(true, risk, fix)
    }

    pub(super) fn warn_if(self, applies: bool, risk: &str, fix: &str) -> Self {
        self.but_if(applies, Level::Warning, risk, fix)
    }

    pub(super) fn unsafe_if(self, applies: bool, risk: &str, fix: &str) -> Self {
        self.but_if(applies, Level::Unsafe, risk, fix)
    }

    /// Of several faults, the first is reported.
    fn but_if(mut self, applies: bool, level: Level, risk: &str, fix: &str) -> Self {
        if applies && self.level == Level::Ok {
            (self.level, self.risk, self.fix) = (level, Some(risk.into()), Some(fix.into()));
        }
        self
    }

    pub(super) fn failed(check: &'static str, error: &Error, fix: &str) -> Self {
        let risk = "locks cannot be relied on to work";
        Self::ok(check, error.to_string()).but_if(true, Level::Unsafe, risk, fix)
    }
}
