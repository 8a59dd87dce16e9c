//! The scenarios that every client must pass, and the [`adapter`] protocol that drives a client.
//! `README.md` specifies that protocol.

pub mod adapter;
pub mod calls;
mod case;
mod client;
mod face;
mod scenario;
mod scenarios;
mod site;
pub mod suite;
