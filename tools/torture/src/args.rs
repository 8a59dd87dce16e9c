//! The command line.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use clap::{Args, Parser};
use mylock_torture::check::Guarantee;

use crate::run::{Target, Trouble};

/// Runs mylock under faults, and checks what happened against its guarantees.
#[derive(Debug, Parser)]
#[command(name = "torture")]
pub enum Command {
    /// Make a history on each topology, and check it
    Run(Options),
    /// Check a history that a run has kept
    Check {
        /// Its folder
        history: PathBuf,
    },
    #[command(hide = true)]
    Worker,
}

#[derive(Debug, Args)]
#[command(args_override_self = true)]
pub struct Options {
    /// Where to run and for how much, as in mariadb:50000:100. A bulk run spends its time on full batches
    #[arg(required = true, value_name = "TOPOLOGY:GRANTS:FAULTS[:bulk]")]
    pub quotas: Vec<Quota>,
    /// Decides the faults and the requests, but not how they interleave
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// Fail if a topology has not reached its counts after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    pub limit: u64,
    /// Go on with bulk runs until all runs together have made this many grants
    #[arg(long, value_name = "GRANTS", default_value_t = 0)]
    pub total: u64,
    /// How many topologies run side by side
    #[arg(long, value_name = "N", default_value = "1")]
    pub jobs: NonZeroUsize,
    /// How many tasks, in each of two workers, take locks as fast as they can
    #[arg(long, value_name = "N", default_value_t = 16)]
    pub churners: usize,
    /// A shell command that starts an adapter; several take turns [default: the Rust adapter]
    #[arg(long = "adapter", value_name = "COMMAND")]
    pub adapters: Vec<String>,
    /// Inject no faults but these
    #[arg(long, value_name = "FAULT", value_delimiter = ',')]
    pub only: Vec<Trouble>,
    /// Move the money without fences
    #[arg(long)]
    pub unfenced: bool,
    /// Succeed only by finding a breach of one of these, trying up to twenty seeds
    #[arg(
        long,
        value_name = "GUARANTEE",
        value_delimiter = ',',
        ignore_case = true
    )]
    pub expect: Vec<Guarantee>,
    /// Where histories are written
    #[arg(long, value_name = "FOLDER", default_value = "target/histories")]
    pub histories: PathBuf,
    /// Keep a history even if it passes
    #[arg(long)]
    pub keep: bool,
}

/// The least that a run must get done on one topology.
#[derive(Clone, Debug)]
pub struct Quota {
    pub target: Target,
    pub grants: u64,
    pub faults: u64,
    pub is_bulk: bool,
}

impl Quota {
    pub fn is_met_by(&self, grants: u64, faults: u64) -> bool {
        grants >= self.grants && faults >= self.faults
    }
}

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}",
            self.target,
            if self.is_bulk { "-bulk" } else { "" }
        )
    }
}

impl FromStr for Quota {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let counts = text.strip_suffix(":bulk");
        let [target, grants, faults] = counts.unwrap_or(text).split(':').collect::<Vec<_>>()[..]
        else {
            return Err("give a topology and two counts, as in mariadb:50000:100".to_owned());
        };
        let count = |count: &str| {
            count
                .parse()
                .map_err(|_| format!("{count:?} is not a count"))
        };
        Ok(Self {
            target: target.parse()?,
            grants: count(grants)?,
            faults: count(faults)?,
            is_bulk: counts.is_some(),
        })
    }
}
