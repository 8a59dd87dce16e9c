//! Reads what `/proc` says of one process. A name there can be any bytes, and the process can vanish.

use std::fmt::Display;
use std::fs;
use std::ops::Range;

use nix::sys::signal::Signal;
use nix::unistd::Pid;

#[derive(Debug)]
pub struct Stat {
    pub id: i32,
    pub name: String,
    pub is_alive: bool,
    pub parent: i32,
    /// With the id, this tells one process from all others, earlier and later.
    pub started: u64,
    /// Where the command line is in memory.
    pub arguments: Range<u64>,
}

impl Stat {
    pub fn read(process: impl Display) -> Option<Self> {
        let text = read(process, "stat")?;
        let (id, rest) = text.split_once(" (")?;
        let (name, rest) = rest.rsplit_once(") ")?;
        let fields: Vec<_> = rest.split_whitespace().collect();
        // As proc_pid_stat(5) numbers them.
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        Some(Self {
            id: id.parse().ok()?,
            name: name.to_owned(),
            // A process whose first thread has ended looks like a zombie.
            is_alive: !rest.starts_with(['Z', 'X']) || number(20)? > 1,
            parent: number(4)?.try_into().ok()?,
            started: number(22)?,
            arguments: number(48).unwrap_or(0)..number(49).unwrap_or(0),
        })
    }
}

pub fn status_field(process: impl Display, key: &str) -> Option<String> {
    let status = read(process, "status")?;
    let value = status.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.trim().to_owned())
}

/// Whether another process has a handler for `signal`.
pub fn catches(id: Pid, signal: Signal) -> bool {
    let mask = status_field(id, "SigCgt:").and_then(|mask| u128::from_str_radix(&mask, 16).ok());
    mask.is_some_and(|mask| mask >> (signal as i32 - 1) & 1 == 1)
}

fn read(process: impl Display, file: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/{process}/{file}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
