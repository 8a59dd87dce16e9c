//! The library on real clusters. Run these as root, with `scripts/test --clusters`.

mod contention;
mod deployment;
mod doctor;
mod galera;
mod group;
mod hosts;
mod pause;
mod proxies;
mod read_only;
#[allow(
    dead_code,
    unused_imports,
    reason = "the other test binary uses the rest"
)]
#[path = "../it/support/mod.rs"]
mod support;
mod takeover;
