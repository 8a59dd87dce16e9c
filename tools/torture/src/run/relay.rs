//! Finds local hand-offs in a worker's calls, since no client tells of them.

use std::collections::HashSet;

use mylock_conformance::calls;
use mylock_torture::history::{HandOffs, RELAY};

#[derive(Default)]
pub(super) struct RelayWatch {
    process: String,
    adapter: String,
    /// A leave may be sent many times.
    left: HashSet<u64>,
}

impl RelayWatch {
    pub(super) fn turn_to(&mut self, process: &str, adapter: &str) {
        (self.process, self.adapter) = (process.to_owned(), adapter.to_owned());
    }

    /// The server grants a claim only once the leave ahead has reached it.
    pub(super) fn read<'a>(&mut self, calls: impl Iterator<Item = &'a str>) -> Option<HandOffs> {
        let (mut left, mut early) = (0, 0);
        for call in calls {
            let tokens = calls::tokens_left(call, RELAY).into_iter();
            let new = tokens.filter(|&token| self.left.insert(token)).count() as u64;
            left += new;
            early += new.saturating_sub(1);
        }
        (left > 0).then(|| HandOffs {
            process: self.process.clone(),
            adapter: self.adapter.clone(),
            left,
            early,
        })
    }
}
