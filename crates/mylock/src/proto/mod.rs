//! The client's side of the protocol: what to send, and what to trust. The server decides who is granted.
//!
//! Nothing here touches a socket or reads a clock. The driver hands in events and the time, and
//! carries out what comes back.

pub(crate) mod absence;
pub(crate) mod call;
mod closing;
pub(crate) mod deadlock;
mod engine;
mod lease;
mod pace;
mod queues;
mod request;
mod requests;
pub(crate) mod rule;
mod runs;
#[cfg(test)]
mod tests;

pub(crate) use engine::Engine;
pub(crate) use pace::{PATIENCE, backoff};
pub(crate) use request::{ClaimId, Keep, LeaseId, Name, Request, RequestId, Time, Token, Wait};
pub(crate) use requests::{Event, Step};
pub use runs::Ending;
pub(crate) use runs::Verdict;
