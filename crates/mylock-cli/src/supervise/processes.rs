//! Finds this process's descendants in `/proc`, and signals them and no other process.
//!
//! Ids are those of `/proc`, which may belong to a PID namespace further out than this process's.

use std::collections::HashMap;
use std::fs::{self, File};
use std::iter;
use std::path::Path;
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};

use super::linux;
use super::procfs::{self, Stat};

#[derive(Debug)]
pub struct Process {
    id: i32,
    /// A child keeps its id until this process reaps it, so the id alone is safe to use.
    is_child: bool,
    /// None for a child that `hidepid` conceals.
    stat: Option<Stat>,
}

impl Process {
    pub fn name(&self) -> &str {
        self.stat.as_ref().map_or("hidden", |stat| &stat.name)
    }

    pub fn is_alive(&self) -> bool {
        self.stat.as_ref().is_none_or(|stat| stat.is_alive)
    }

    pub fn is_in(&self, group: Pid) -> bool {
        self.local_id()
            .is_some_and(|id| getpgid(Some(id)) == Ok(group))
    }

    /// The id that this process's system calls know it by.
    pub fn local_id(&self) -> Option<Pid> {
        static DEPTH: LazyLock<usize> =
            LazyLock::new(|| ids_by_namespace("self").len().saturating_sub(1));
        let id = match *DEPTH {
            0 => self.id,
            depth => *ids_by_namespace(&self.id.to_string()).get(depth)?,
        };
        Some(Pid::from_raw(id))
    }

    /// No child may have been reaped since this one was found.
    pub fn signal(&self, signal: Signal) -> nix::Result<()> {
        if !self.is_child {
            // Opened before the check, and from then on it cannot come to mean another process.
            let folder = File::open(format!("/proc/{}", self.id)).map_err(|_| Errno::ESRCH)?;
            if !still_exists(self.id, self.stat.as_ref().map(|stat| stat.started)) {
                return Err(Errno::ESRCH);
            }
            // An old kernel or a seccomp filter may lack the call, and says so in various ways.
            if let sent @ (Ok(()) | Err(Errno::ESRCH)) = linux::signal_process(&folder, signal) {
                return sent;
            }
        }
        kill(self.local_id().ok_or(Errno::ESRCH)?, signal)
    }
}

/// Parents before their children, and the youngest first, as it may be about to fork and exit.
///
/// One that forks or loses its parent meanwhile can be missed, so this is no proof that none is left.
pub fn descendants() -> impl Iterator<Item = Process> {
    let own_id = Stat::read("self").map(|own| own.id);
    let children = Children::new(own_id);
    let own_children = own_id.map(|id| children.of(id)).unwrap_or_default();
    let mut candidates: Vec<_> = own_children.into_iter().map(|id| (id, true)).collect();
    let mut start_times = HashMap::new();
    iter::from_fn(move || {
        loop {
            let (id, listed_as_child) = candidates.pop()?;
            let stat = Stat::read(id);
            let parent = stat.as_ref().map(|stat| stat.parent);
            let is_child = listed_as_child || parent == own_id;
            // The id may have gone to a stranger since it was listed, and so may its parent's.
            let is_descendant = is_child
                || parent.is_some_and(|id| still_exists(id, start_times.get(&id).copied()));
            if !is_descendant || start_times.contains_key(&id) {
                continue;
            }
            start_times.extend(stat.as_ref().map(|stat| (id, stat.started)));
            candidates.extend(children.of(id).into_iter().map(|id| (id, false)));
            return Some(Process { id, is_child, stat });
        }
    })
}

fn still_exists(id: i32, started: Option<u64>) -> bool {
    started.is_some() && Stat::read(id).map(|stat| stat.started) == started
}

/// The source of each process's children.
enum Children {
    ListedByKernel,
    /// From reading every process, on a kernel that is built without those lists.
    Scanned(HashMap<i32, Vec<i32>>),
}

impl Children {
    fn new(own_id: Option<i32>) -> Self {
        if own_id.is_none_or(|id| Path::new(&format!("/proc/{id}/task/{id}/children")).exists()) {
            Self::ListedByKernel
        } else {
            Self::scan()
        }
    }

    fn scan() -> Self {
        let mut children = HashMap::<_, Vec<_>>::new();
        for stat in ids_in("/proc").filter_map(Stat::read) {
            children.entry(stat.parent).or_default().push(stat.id);
        }
        Self::Scanned(children)
    }

    fn of(&self, id: i32) -> Vec<i32> {
        match self {
            Self::ListedByKernel => ids_in(&format!("/proc/{id}/task"))
                .filter_map(|thread| {
                    fs::read_to_string(format!("/proc/{id}/task/{thread}/children")).ok()
                })
                .flat_map(|list| parse_ids(&list))
                .collect(),
            Self::Scanned(children) => children.get(&id).cloned().unwrap_or_default(),
        }
    }
}

fn ids_in(folder: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// From the namespace of `/proc` inwards.
fn ids_by_namespace(process: &str) -> Vec<i32> {
    parse_ids(&procfs::status_field(process, "NSpid:").unwrap_or_default())
}

fn parse_ids(list: &str) -> Vec<i32> {
    list.split_whitespace().flat_map(str::parse).collect()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_scan_finds_the_children_that_the_kernel_lists() {
        let mut child = Command::new("true").spawn().unwrap();
        let (own_id, id) = (Pid::this().as_raw(), child.id().cast_signed());
        assert!(Children::scan().of(own_id).contains(&id));
        assert!(Children::new(Some(own_id)).of(own_id).contains(&id));
        child.wait().unwrap();
    }

    #[test]
    fn a_process_that_has_taken_over_an_id_is_not_signalled() {
        let id = Pid::this().as_raw();
        let found = |age| Process {
            id,
            is_child: false,
            stat: Stat::read(id).map(|stat| Stat {
                started: stat.started - age,
                ..stat
            }),
        };
        assert_eq!(found(0).signal(Signal::SIGWINCH), Ok(()));
        assert_eq!(found(1).signal(Signal::SIGWINCH), Err(Errno::ESRCH));
    }
}
