//! Writing one process's file of a history.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::time::{ClockId, clock_gettime};

use super::{EXTENSION, Event, Micros, Record, SECOND};

/// Reads the clock that all processes of a run share, and that mylock counts trust on.
pub fn now() -> Micros {
    let time = clock_gettime(ClockId::Boottime);
    time.tv_sec * SECOND + time.tv_nsec / 1000
}

/// Appends to a process's file. It buffers nothing, since the process may be killed at any moment.
#[derive(Debug)]
pub struct Recorder {
    file: File,
    next_id: AtomicU64,
}

impl Recorder {
    /// Creates the file of `process` in a history's `folder`.
    pub fn create(folder: &Path, process: &str) -> io::Result<Self> {
        let path = folder.join(process).with_extension(EXTENSION);
        Ok(Self {
            file: File::options().append(true).create_new(true).open(path)?,
            next_id: AtomicU64::new(0),
        })
    }

    /// An id for a new request.
    pub fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Records `event` as of now.
    pub fn record(&self, event: Event) {
        self.record_at(now(), event);
    }

    /// Records `event` as of an earlier reading of the clock.
    pub fn record_at(&self, at: Micros, event: Event) {
        if let Err(error) = self.append(&Record(at, event)) {
            // To go on would leave a history with holes, from which nothing follows.
            eprintln!("torture: cannot write the history: {error}");
            process::exit(2);
        }
    }

    fn append(&self, record: &Record) -> io::Result<()> {
        let mut line = serde_json::to_vec(record)?;
        line.push(b'\n');
        (&self.file).write_all(&line)
    }
}
