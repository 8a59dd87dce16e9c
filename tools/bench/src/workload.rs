//! Who asks for which names, and for how long.

use std::time::{Duration, UNIX_EPOCH};

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Workload {
    /// One task, one name
    Solo,
    /// 64 tasks of one client, a name each
    Spread,
    /// 64 tasks of one client, a new name for every lock
    Fresh,
    /// 100 tasks of one client, one name
    HotLocal,
    /// 16 clients, one name
    HotRemote,
}

impl Workload {
    pub fn description(self) -> &'static str {
        match self {
            Self::Solo => "one task, one name",
            Self::Spread => "64 tasks, a name each",
            Self::Fresh => "64 tasks, new names",
            Self::HotLocal => "100 tasks, one name",
            Self::HotRemote => "16 clients, one name",
        }
    }

    fn is_hot(self) -> bool {
        matches!(self, Self::HotLocal | Self::HotRemote)
    }

    pub fn plan(self, mut timing: Timing) -> Plan {
        let (clients, tasks, names) = match self {
            Self::Solo => (1, 1, 1),
            Self::Spread | Self::Fresh => (1, 64, 64),
            Self::HotLocal => (1, 100, 1),
            Self::HotRemote => (16, 16, 1),
        };
        if self.is_hot() {
            // Fairness and starvation show only over many turns of the queue.
            timing.window *= 2;
            timing.warm_up *= 2;
        }
        Plan {
            clients,
            tasks,
            names,
            first_order: (self == Self::Fresh).then(unused_order),
            timing,
        }
    }
}

/// The clock's tenths of microseconds, which run ahead of the orders of any earlier plan.
fn unused_order() -> u64 {
    (UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() / 100) as u64
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Timing {
    pub warm_up: Duration,
    /// The measured time, which follows the warm-up without a pause.
    pub window: Duration,
}

/// One run. Tasks are dealt in turn to the clients, and to the names.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub clients: usize,
    pub tasks: usize,
    pub names: usize,
    /// If every lock takes a new name: the order number in the first.
    pub first_order: Option<u64>,
    pub timing: Timing,
}

impl Plan {
    /// The name that a task locks after `cycles` cycles.
    pub fn name_of(&self, task: usize, cycles: usize) -> String {
        match self.first_order {
            Some(first) => format!("order/{}", first + (cycles * self.tasks + task) as u64),
            None => format!("bench/{}", task % self.names),
        }
    }

    /// Each task's client.
    pub fn deal<C: Clone>(&self, clients: &[C]) -> impl Iterator<Item = C> {
        clients.iter().cloned().cycle().take(self.tasks)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn distinct_names_in_ten_cycles(workload: Workload) -> usize {
        let plan = workload.plan(Timing {
            warm_up: Duration::ZERO,
            window: Duration::ZERO,
        });
        let names_of = |task| (0..10).map(move |cycles| plan.name_of(task, cycles));
        (0..plan.tasks)
            .flat_map(names_of)
            .collect::<HashSet<_>>()
            .len()
    }

    #[test]
    fn only_fresh_never_repeats_a_name() {
        let workloads = [Workload::Fresh, Workload::Spread, Workload::HotLocal];
        assert_eq!(workloads.map(distinct_names_in_ten_cycles), [640, 64, 1]);
    }
}
