//! Delays `fsync` and `fdatasync` with a seccomp filter.
//!
//! A preloaded library would miss etcd, which makes its own system calls, and a tracer would slow
//! down other calls too. Flushes wait side by side, as they do on a network disk.

use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use libseccomp::{
    ScmpAction, ScmpFd, ScmpFilterContext, ScmpNotifReq, ScmpNotifResp, ScmpNotifRespFlags,
    ScmpSyscall,
};
use rustix::thread::set_current_timer_slack;

pub struct SlowDisk {
    flushes: Arc<AtomicU64>,
}

impl SlowDisk {
    /// Applies, for good, to this thread and to every process that it starts from now on.
    pub fn install(delay: Duration) -> Result<Self> {
        let calls = intercept_flushes().context("cannot intercept flushes with seccomp")?;
        let flushes = Arc::new(AtomicU64::new(0));
        let (arrivals, line) = mpsc::channel();
        let count = Arc::clone(&flushes);
        // A call that a signal interrupts is withdrawn and made again. That is how both sides can fail.
        thread::spawn(move || {
            loop {
                if let Ok(call) = ScmpNotifReq::receive(calls) {
                    count.fetch_add(1, Relaxed);
                    arrivals.send((call.id, Instant::now() + delay)).ok();
                }
            }
        });
        thread::spawn(move || {
            set_current_timer_slack(NonZero::new(1)).ok();
            for (id, due) in line {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                let go_on = ScmpNotifResp::new_continue(id, ScmpNotifRespFlags::empty());
                go_on.respond(calls).ok();
            }
        });
        Ok(Self { flushes })
    }

    pub fn flushes(&self) -> u64 {
        self.flushes.load(Relaxed)
    }
}

fn intercept_flushes() -> Result<ScmpFd> {
    let mut filter = ScmpFilterContext::new(ScmpAction::Allow)?;
    for call in ["fsync", "fdatasync"] {
        filter.add_rule(ScmpAction::Notify, ScmpSyscall::from_name(call)?)?;
    }
    filter.load()?;
    Ok(filter.get_notify_fd()?)
}
