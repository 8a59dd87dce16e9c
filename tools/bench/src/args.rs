//! The command line, and what its filters select.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum, value_parser};
use serde::{Deserialize, Serialize};

use crate::profile::Profile;
use crate::system::{Store, System};
use crate::workload::{Timing, Workload};

const EXAMPLES: &str = "\
With no filter it measures every system on every workload in both profiles, and no extras. --extras
leaves out those tables, unless --systems, --workloads or --profiles is given too.

--docs rewrites the lines between <!-- PART: begin --> and <!-- PART: end -->, for the parts that
were measured: loopback, cloud, ratios, extras and history. The last three keep their other figures.

Examples:
  scripts/bench --json results.json --docs docs/performance.md
  scripts/bench --systems mylock-mariadb,recipe-mariadb --workloads solo --profiles cloud
  scripts/bench --extras wake,permit --servers mysql";

/// Measures mylock beside other locks on MySQL, and etcd, ZooKeeper and Redis, on private servers.
#[derive(Debug, Parser)]
#[command(bin_name = "scripts/bench", after_help = EXAMPLES)]
pub struct Args {
    /// Write the tables to FILE, as one JSON array
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write the results between the markers of this page, and the charts beside it
    #[arg(long, value_name = "FILE")]
    pub docs: Option<PathBuf>,
    /// Only these systems
    #[arg(long, value_delimiter = ',')]
    systems: Vec<System>,
    /// Only these workloads
    #[arg(long, value_delimiter = ',')]
    workloads: Vec<Workload>,
    /// Only these profiles
    #[arg(long, value_delimiter = ',')]
    profiles: Vec<Profile>,
    /// Measure these extra figures on loopback, or all of them if none is named
    #[arg(long, value_delimiter = ',', num_args = 0..)]
    extras: Option<Vec<Extra>>,
    /// Only these SQL stores, for the systems and the extras; only the extra `history` uses sqlite
    #[arg(long, value_delimiter = ',')]
    servers: Vec<Store>,
    /// How long one run is measured; twice this on the hot workloads
    #[arg(long, default_value = "0.5", value_parser = seconds)]
    seconds: Duration,
    /// How often each run is repeated
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=1000))]
    pub runs: u32,
    /// Unmeasured time at the start of each run; twice this on the hot workloads
    #[arg(long, value_name = "SECONDS", default_value = "0.2", value_parser = seconds)]
    warm_up: Duration,
    /// Unmeasured load in each profile for zookeeper and redisson, so that the JVM compiles them;
    /// a fifth of this for each Java system on a SQL server
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    pub jvm_warm_up: Duration,
    /// How many locks the extras `held` and `overload` take
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(1000..))]
    pub locks: u32,
    /// Measure the one extra that stdin describes
    #[arg(long, hide = true)]
    pub worker: bool,
}

/// One entry of a profile's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub system: System,
    pub workload: Workload,
}

/// A measurement of mylock alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Extra {
    /// From a release to the grant of another client's waiter
    Wake,
    /// From a freed permit to the grant of another client's waiter
    Permit,
    /// The time and memory of `mylock run`
    Run,
    /// The commits of `mylock run`
    Commits,
    /// 200 `mylock run` processes on one name, against one after another
    Crowd,
    /// Passing a lock on among 1,000 waiters, and among 100
    Waiters,
    /// The server's load, and the time to a grant, while a client waits on 100 and 10,000 names
    Idle,
    /// Memory, cycles, renewals and `mylock list` while one client holds --locks locks
    Held,
    /// Connections, memory, batches and losses when --locks requests come at once
    Overload,
    /// `mylock history`, `metrics` and `run` on a million recorded runs
    History,
}

impl Args {
    pub fn timing(&self) -> Timing {
        Timing {
            warm_up: self.warm_up,
            window: self.seconds,
        }
    }

    /// The profiles to measure a table in.
    pub fn profiles(&self) -> Vec<Profile> {
        match self.systems().is_empty() {
            true => Vec::new(),
            false => chosen(&self.profiles),
        }
    }

    pub fn systems(&self) -> Vec<System> {
        let unfiltered =
            self.systems.is_empty() && self.workloads.is_empty() && self.profiles.is_empty();
        if unfiltered && self.extras.is_some() {
            return Vec::new();
        }
        let stores = chosen(&self.servers);
        let mut systems = chosen(&self.systems);
        systems
            .retain(|system| (system.vendor()).is_none_or(|v| stores.contains(&Store::Server(v))));
        systems
    }

    /// The pairs of system and workload to measure in each profile.
    pub fn cells(&self) -> Vec<Cell> {
        let systems = self.systems();
        chosen(&self.workloads)
            .into_iter()
            .flat_map(|workload| systems.iter().map(move |&system| Cell { system, workload }))
            .collect()
    }

    /// The extras to measure, each with its store.
    pub fn extras(&self) -> Vec<(Extra, Store)> {
        let stores = chosen(&self.servers);
        (self.extras.iter().flat_map(|named| chosen(named)))
            .flat_map(|extra| stores.iter().map(move |&store| (extra, store)))
            .filter(|&(extra, store)| store != Store::Sqlite || extra == Extra::History)
            .collect()
    }
}

/// What a filter names, once each and in the usual order; everything if it is empty.
fn chosen<T: ValueEnum + PartialEq>(filter: &[T]) -> Vec<T> {
    let all = T::value_variants().iter();
    all.filter(|value| filter.is_empty() || filter.contains(value))
        .cloned()
        .collect()
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse()?;
    ensure!(
        (0.01..=3600.0).contains(&seconds),
        "give a number of seconds from 0.01 to 3600"
    );
    Ok(Duration::from_secs_f64(seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(options: &str) -> (usize, usize) {
        let args = Args::parse_from(["bench"].into_iter().chain(options.split_whitespace()));
        (
            args.cells().len() * args.profiles().len(),
            args.extras().len(),
        )
    }

    #[test]
    fn no_filter_selects_all_tables_and_no_extras() {
        assert_eq!(selected(""), (27 * 5 * 2, 0));
    }

    #[test]
    fn a_filter_leaves_out_what_it_does_not_name() {
        assert_eq!(selected("--systems etcd,redis --workloads solo"), (4, 0));
        assert_eq!(
            selected("--systems java-lock-mysql --profiles cloud"),
            (5, 0)
        );
        assert_eq!(selected("--extras wake --servers mariadb"), (0, 1));
        assert_eq!(selected("--extras wake,history --servers sqlite"), (0, 1));
        assert_eq!(selected("--extras"), (0, 9 * 2 + 3));
    }
}
