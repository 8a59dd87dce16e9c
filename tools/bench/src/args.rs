//! The command line, and what its filters select.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum, value_parser};
use serde::{Deserialize, Serialize};

use crate::system::{Store, System, Vendor};
use crate::workload::{Timing, Workload};

const EXAMPLES: &str = "\
With no filter it measures everything. --systems or --workloads alone leaves out the extras, and
--extras alone leaves out the table.

Examples:
  scripts/bench --json results.json --docs docs/performance.md
  scripts/bench --systems mylock-mariadb,recipe-mariadb --workloads solo
  scripts/bench --extras wake,permit --servers mysql";

/// Measures mylock beside a hand-made lock table, etcd, ZooKeeper and Redis, on private servers.
#[derive(Debug, Parser)]
#[command(bin_name = "scripts/bench", after_help = EXAMPLES)]
pub struct Args {
    /// Write the main table to FILE, as one JSON array
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write the results between the markers of this page, and the chart beside it
    #[arg(long, value_name = "FILE")]
    pub docs: Option<PathBuf>,
    /// Only these systems
    #[arg(long, value_delimiter = ',')]
    systems: Vec<System>,
    /// Only these workloads
    #[arg(long, value_delimiter = ',')]
    workloads: Vec<Workload>,
    /// Only these extra figures
    #[arg(long, value_delimiter = ',')]
    extras: Vec<Extra>,
    /// Only these SQL stores, for the systems and the extras; only the extra `history` uses sqlite
    #[arg(long, value_delimiter = ',')]
    servers: Vec<Store>,
    /// How long one run is measured; twice this on the hot workloads
    #[arg(long, default_value = "1", value_parser = seconds)]
    seconds: Duration,
    /// How often each run is repeated
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..=1000))]
    pub runs: u32,
    /// Unmeasured time at the start of each run
    #[arg(long, value_name = "SECONDS", default_value = "0.4", value_parser = seconds)]
    warm_up: Duration,
    /// Unmeasured load for ZooKeeper and Curator, once, so that their code gets compiled
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    pub jvm_warm_up: Duration,
    /// How many locks the extras `held` and `overload` take
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(1000..))]
    pub locks: u32,
    /// Connect to the SQL servers without TLS, as to the other peers
    #[arg(long)]
    pub no_tls: bool,
    /// Measure the one extra that stdin describes
    #[arg(long, hide = true)]
    pub worker: bool,
}

/// One entry of the main table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub system: System,
    pub workload: Workload,
}

/// A measurement of mylock alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
pub enum Extra {
    /// solo and spread with release().await, interleaved with the table's runs
    AwaitedRelease,
    /// From a release to the grant of another client's waiter
    Wake,
    /// From a freed permit to the grant of another client's waiter
    Permit,
    /// The time and memory of `mylock run`
    Run,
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

    /// The pairs of system and workload to measure.
    pub fn cells(&self) -> Vec<Cell> {
        let mut systems = Vec::new();
        if self.filters_table() || self.extras.is_empty() {
            systems = chosen(&self.systems);
        }
        if self.wants_extra(Extra::AwaitedRelease) {
            systems.extend(
                Vendor::value_variants()
                    .iter()
                    .copied()
                    .map(System::Awaited),
            );
        }
        let stores = chosen(&self.servers);
        systems
            .retain(|system| (system.vendor()).is_none_or(|v| stores.contains(&Store::Server(v))));
        chosen(&self.workloads)
            .into_iter()
            .flat_map(|workload| systems.iter().map(move |&system| Cell { system, workload }))
            .filter(|cell| !(cell.system.is_extra() && cell.workload.is_hot()))
            .collect()
    }

    /// The extras to measure apart from the table, each with its store.
    pub fn extras(&self) -> Vec<(Extra, Store)> {
        let stores = chosen(&self.servers);
        Extra::value_variants()
            .iter()
            .filter(|&&extra| extra != Extra::AwaitedRelease && self.wants_extra(extra))
            .flat_map(|&extra| stores.iter().map(move |&store| (extra, store)))
            .filter(|&(extra, store)| store != Store::Sqlite || extra == Extra::History)
            .collect()
    }

    fn filters_table(&self) -> bool {
        !self.systems.is_empty() || !self.workloads.is_empty()
    }

    fn wants_extra(&self, extra: Extra) -> bool {
        self.extras.contains(&extra) || (self.extras.is_empty() && !self.filters_table())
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

/// What the command line calls `value`.
pub fn name_of(value: &impl ValueEnum) -> String {
    let name = value.to_possible_value();
    name.map(|name| name.get_name().to_owned())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(options: &str) -> (usize, usize) {
        let args = Args::parse_from(["bench"].into_iter().chain(options.split_whitespace()));
        (args.cells().len(), args.extras().len())
    }

    #[test]
    fn no_filter_selects_everything() {
        assert_eq!(selected(""), (12 * 4 + 2 * 2, 7 * 2 + 3));
    }

    #[test]
    fn a_filter_leaves_out_what_it_does_not_name() {
        assert_eq!(selected("--systems etcd,redis --workloads solo"), (2, 0));
        assert_eq!(selected("--extras wake --servers mariadb"), (0, 1));
        assert_eq!(selected("--extras wake,history --servers sqlite"), (0, 1));
        assert_eq!(selected("--extras awaited-release"), (4, 0));
    }
}
