//! What Linux says of the machine and of its processes.

use std::fs;
use std::thread::available_parallelism;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::time::{ClockId, clock_gettime};

/// Where all servers keep their data: unlike `/tmp`, it is never in memory.
pub const DISK: &str = "/var/tmp";

pub fn describe() -> Result<String> {
    // Not every architecture names its processors.
    let model = field("/proc/cpuinfo", "model name").unwrap_or_else(|_| "unnamed".to_owned());
    let build = if cfg!(debug_assertions) {
        "**a debug build, whose figures mean nothing**"
    } else {
        "a release build"
    };
    Ok(format!(
        "{} cores ({model}) with {:.0} GB of memory; {build}",
        available_parallelism()?,
        bytes("/proc/meminfo", "MemTotal")? / 1e9
    ))
}

pub fn resident_bytes() -> Result<f64> {
    bytes("/proc/self/status", "VmRSS")
}

pub fn peak_resident_bytes() -> Result<f64> {
    bytes("/proc/self/status", "VmHWM")
}

/// The processor time of all this process's threads so far.
pub fn processor_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ProcessCPUTime).try_into()?)
}

/// The same for another process, to a hundredth of a second.
pub fn processor_time_of(pid: u32) -> Result<Duration> {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    // The program's name may hold spaces. `utime` and `stime` are the 12th and 13th fields after it.
    let (_, fields) = stat
        .rsplit_once(')')
        .context("no name in a process's stat")?;
    let ticks = fields.split_whitespace().skip(11).take(2);
    Ok(TICK * ticks.map(str::parse::<u32>).sum::<Result<u32, _>>()?)
}

fn bytes(file: &str, key: &str) -> Result<f64> {
    Ok(field(file, key)?.trim_end_matches(" kB").parse::<f64>()? * 1024.0)
}

fn field(file: &str, key: &str) -> Result<String> {
    fs::read_to_string(file)?
        .lines()
        .filter_map(|line| line.split_once(':'))
        .find(|(name, _)| name.trim() == key)
        .map(|(_, value)| value.trim().to_owned())
        .with_context(|| format!("{file} has no {key}"))
}
