//! Names, labels and durations, checked once at the edge. Too much is refused, never cut (G9).

use std::time::Duration;

use crate::error::{Error, Result};

/// The most names that one request can lock.
pub const MAX_NAMES: usize = 1000;

const MAX_NAME_BYTES: usize = 512;
const MAX_HOLDER_CHARS: usize = 255;
const MAX_VALUE_BYTES: usize = 4096;
const MAX_REASON_CHARS: usize = 1000;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Checks that `name` can name a lock: 1 to 512 bytes.
///
/// Every method that takes a name checks it too. This is for refusing one before connecting.
///
/// ```
/// assert!(mylock::validate_name("invoice/42").is_ok());
/// assert!(mylock::validate_name("").is_err());
/// ```
///
/// # Errors
///
/// [`InvalidInput`](crate::ErrorKind::InvalidInput) if it cannot.
pub fn validate_name(name: &str) -> Result<()> {
    validate_length("a lock's name", name.len(), MAX_NAME_BYTES, "bytes")
}

pub(crate) fn validate_holder(holder: &str) -> Result<()> {
    let chars = holder.chars().count();
    validate_length("a holder label", chars, MAX_HOLDER_CHARS, "characters")
}

pub(crate) fn validate_reason(reason: &str) -> Result<()> {
    let chars = reason.chars().count();
    validate_length("a reason", chars, MAX_REASON_CHARS, "characters")
}

fn validate_length(what: &str, length: usize, most: usize, unit: &str) -> Result<()> {
    require((1..=most).contains(&length), || {
        format!("{what} must be 1 to {most} {unit}, and this one is {length}; choose another")
    })
}

pub(crate) fn validate_value(value: &str) -> Result<()> {
    let bytes = value.len();
    require(bytes <= MAX_VALUE_BYTES, || {
        format!(
            "a leader's value can be at most {MAX_VALUE_BYTES} bytes, and this one is {bytes}; shorten it"
        )
    })
}

/// For a lease's TTL, and for the installation's cap on it.
pub(crate) fn validate_lease_ttl(what: &str, ttl: Duration) -> Result<()> {
    require((Duration::from_secs(1)..=DAY).contains(&ttl), || {
        let next_step = if ttl > DAY {
            "for longer, use a detached lock or a minimum hold"
        } else {
            "give a longer one"
        };
        format!("{what} must be from 1s to a day, not {ttl:?}; {next_step}")
    })
}

/// For a detached lock's TTL, a minimum hold, and how long history is kept.
pub(crate) fn validate_span(what: &str, span: Duration) -> Result<()> {
    require(
        (Duration::from_millis(1)..=DAY * 3650).contains(&span),
        || format!("{what} must be from 1ms to ten years, not {span:?}; choose another"),
    )
}

pub(crate) fn require(holds: bool, message: impl FnOnce() -> String) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::invalid(message()))
    }
}
