//! The local clock. It keeps counting through suspend, and setting the date does not move it.

use std::sync::LazyLock;
use std::time::Duration;

use boot_time::Instant;

/// The time since this process first asked.
pub(crate) fn now() -> Duration {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}
