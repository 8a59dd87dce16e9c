//! One client's state machine, below every kind of lock.
//!
//! `state` has its parts, `callers` takes what callers ask, `send` builds the calls, and `receive`
//! applies the replies.

mod callers;
mod offline;
mod receive;
mod send;
mod state;

pub(crate) use state::Engine;
