//! What both stores share.

use std::time::{Duration, SystemTime};

use crate::error::{Breakage, Error, ErrorKind, Result};

/// The version of the schema that this code installs and speaks.
pub(crate) const SCHEMA_VERSION: i64 = 1;

/// The changes to a claim that need no lease. Each is safe to repeat.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Amendment {
    /// Extends a detached lock by `ttl` or else its own, if its lease is still at `seq`.
    Renew { ttl: Option<Duration>, seq: i64 },
    /// Ends a detached lock.
    Release,
}

/// Takes a claim away, whatever its lease. It is safe to repeat.
#[derive(Clone, Debug)]
pub(crate) struct Breaking {
    pub now: bool,
    pub breakage: Breakage,
}

/// Refuses a schema that no longer serves this code.
pub(super) fn check_version(version: i64, serves_older: i64) -> Result<()> {
    if version.saturating_sub(serves_older) <= SCHEMA_VERSION {
        return Ok(());
    }
    let message = format!(
        "the schema has version {version}, too new for this mylock ({SCHEMA_VERSION}); upgrade mylock"
    );
    Err(Error::schema(message))
}

pub(super) fn refuse_if_claimed(claims: i64) -> Result<()> {
    if claims == 0 {
        return Ok(());
    }
    let message = format!(
        "locks are still held or awaited (claims: {claims}); see `mylock list`, and release or break them first"
    );
    Err(Error::new(ErrorKind::Busy, message))
}

/// The statement that follows the line `-- name: NAME` in `file`.
pub(super) fn statement(file: &'static str, name: &str) -> &'static str {
    let mut sections = file.split("\n-- name: ");
    sections
        .find_map(|section| {
            section
                .strip_prefix(name)
                .filter(|sql| sql.starts_with(['\n', '\r']))
        })
        .unwrap_or_default()
        .trim()
}

/// Durations are checked at the edge, and far below the point where this would saturate.
pub(super) fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

/// The time that is so many microseconds after 1970.
pub(super) fn moment(micros: i64) -> SystemTime {
    let moment = SystemTime::UNIX_EPOCH.checked_add(from_micros(micros));
    moment.unwrap_or(SystemTime::UNIX_EPOCH)
}

pub(super) fn from_micros(micros: i64) -> Duration {
    Duration::from_micros(micros.try_into().unwrap_or(0))
}
