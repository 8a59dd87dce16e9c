//! Delays that any server pays, whatever it is written in. Neither needs root.

#[cfg(feature = "cloud")]
mod disk;
mod network;

#[cfg(feature = "cloud")]
pub use disk::SlowDisk;
pub use network::relay;

#[cfg(not(feature = "cloud"))]
pub enum SlowDisk {}

#[cfg(not(feature = "cloud"))]
impl SlowDisk {
    pub fn install(_: std::time::Duration) -> anyhow::Result<Self> {
        anyhow::bail!("the profile `cloud` needs the cargo feature `cloud`; use scripts/bench")
    }

    pub fn flushes(&self) -> u64 {
        match *self {}
    }
}
