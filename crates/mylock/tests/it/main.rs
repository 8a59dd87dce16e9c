//! The library on real stores. Run these with `scripts/test`.

mod support;

mod advisory;
mod application;
mod bad_input;
mod blocking;
mod breaking;
mod cancelling;
mod connecting;
mod crowd;
mod dba;
mod detached;
mod election;
mod environment;
mod examples;
mod fence;
mod handoff;
mod install;
mod lifecycle;
mod min_hold;
mod model;
mod owner;
mod protocol;
mod restart;
mod restore;
mod rows;
mod servers;
mod sharing;
mod snippets;
mod sql;
mod sqlite;
mod sqlite_files;
mod telemetry;
mod traffic;
mod upgrade;
mod urls;
