//! What a worker process is told.

use serde::{Deserialize, Serialize};

use crate::args::Extra;
use crate::workload::Timing;

#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub extra: Extra,
    pub url: String,
    /// Another database of the same server, in which nothing is held.
    pub empty_url: String,
    pub server_pid: u32,
    pub timing: Timing,
    pub runs: u32,
    pub locks: u32,
}
