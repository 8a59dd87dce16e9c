//! The judging half of the torture test: the [`history`] that a run writes, the [`check`] of it
//! against the guarantees, and the [`timeline`] of a breach. Nothing here touches a server.

pub mod check;
pub mod history;
pub mod timeline;
