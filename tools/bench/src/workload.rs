//! Who asks for which names, and for how long.

use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Workload {
    Solo,
    Spread,
    HotLocal,
    HotRemote,
}

impl Workload {
    pub fn description(self) -> &'static str {
        match self {
            Self::Solo => "one task, one name",
            Self::Spread => "64 tasks of one client, a name each",
            Self::HotLocal => "100 tasks of one client, one name",
            Self::HotRemote => "16 clients, one name",
        }
    }

    pub fn is_hot(self) -> bool {
        matches!(self, Self::HotLocal | Self::HotRemote)
    }

    pub fn plan(self, mut timing: Timing) -> Plan {
        let (clients, tasks, names) = match self {
            Self::Solo => (1, 1, 1),
            Self::Spread => (1, 64, 64),
            Self::HotLocal => (1, 100, 1),
            Self::HotRemote => (16, 16, 1),
        };
        if self.is_hot() {
            // Fairness and starvation show only over many turns of the queue.
            timing.window *= 2;
        }
        Plan {
            clients,
            tasks,
            names,
            timing,
        }
    }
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
    pub timing: Timing,
}

impl Plan {
    pub fn name_of(&self, task: usize) -> String {
        format!("bench/{}", task % self.names)
    }

    /// Each task's client and name.
    pub fn deal<C: Clone>(&self, clients: &[C]) -> impl Iterator<Item = (C, String)> {
        let names = (0..self.tasks).map(|task| self.name_of(task));
        clients.iter().cloned().cycle().zip(names)
    }
}
