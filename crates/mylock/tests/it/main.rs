//! The library on real stores. Run these with `scripts/test`.

mod support;

mod bad_input;
mod blocking;
mod breaking;
mod connecting;
mod contract;
mod election;
mod environment;
mod handoff;
mod install;
mod lifecycle;
mod min_hold;
mod model;
mod network;
mod owner;
mod rows;
mod sharing;
mod sqlite;
mod telemetry;
mod traffic;
