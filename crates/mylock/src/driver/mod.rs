//! The background thread, which owns a client's connections and timers.
//!
//! It has its own small runtime, so a blocked or finished application runtime stops neither
//! renewal nor release. Callers only put commands in its inbox.

mod advisory;
mod crowd;
mod event_loop;
mod grant;
mod inbox;
mod link;
mod thread;
mod trust;
mod wait_connections;

pub(crate) use advisory::AdvisoryHold;
pub(crate) use grant::Grant;
use inbox::{Command, Inbox};
use link::Link;
pub(crate) use link::Options;
pub(crate) use thread::{Driver, run_alone};
