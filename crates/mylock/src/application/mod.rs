//! Keeps what the application supplies off the thread that renews. A subscriber, a recorder, a waker
//! or a file may block, and that must delay neither renewal nor the news of loss (G2).

pub(crate) mod files;
pub(crate) mod telemetry;
pub(crate) mod wake;
