//! What a proxy shares with its connections: the state of the network, the requests and the traps.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use tokio::sync::watch;

use super::trap::{Armed, Request};

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) network: watch::Sender<Network>,
    pub(super) requests: Mutex<Vec<Request>>,
    pub(super) traps: Mutex<Vec<Armed>>,
    pub(super) open: AtomicUsize,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Network {
    pub(super) target: u16,
    pub(super) to_server: Lane,
    pub(super) to_client: Lane,
    /// How many connections have come, and so the number of the next one.
    pub(super) accepted: u64,
    pub(super) cut_below: u64,
    pub(super) silent_below: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lane {
    pub(super) delay: Duration,
    pub(super) flow: Flow,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Flow {
    #[default]
    Open,
    Stalled,
    Dropped,
}
