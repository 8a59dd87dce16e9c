//! All that is particular to Linux, and all that is `unsafe`.
#![allow(unsafe_code)]

#[cfg(not(target_os = "linux"))]
compile_error!("the mylock command supervises processes with facilities that only Linux has");

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use nix::errno::Errno;
use nix::libc::{self, c_int};
use nix::sys::prctl;
use nix::sys::signal::{self, SigEvent, SigHandler, SigSet, SigevNotify, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;
use nix::unistd::{self, ForkResult, Pid};
use tokio::io::unix::AsyncFd;

/// The clock of the library's trust: it counts through suspend, and all processes share it.
pub fn now() -> Duration {
    // It cannot fail on Linux. If it did, every deadline would seem past, which is the safe side.
    ClockId::CLOCK_BOOTTIME
        .now()
        .map_or(Duration::from_secs(1 << 33), Duration::from)
}

/// Forks a process that drops `parents_own`, does `work`, and exits. The caller has one thread.
pub fn fork<T>(parents_own: T, work: impl FnOnce() -> io::Result<()>) -> io::Result<(Pid, T)> {
    // SAFETY: with one thread, no lock can be left held in the child.
    match unsafe { unistd::fork() }? {
        ForkResult::Parent { child } => Ok((child, parents_own)),
        ForkResult::Child => {
            drop(parents_own);
            let code = c_int::from(work().is_err());
            // SAFETY: always sound. Unlike `exit`, it runs none of the parent's clean-up.
            unsafe { libc::_exit(code) }
        }
    }
}

pub fn rename(name: &CStr) {
    let _ = prctl::set_name(name);
}

/// Makes this process the parent of its orphaned descendants, so that it learns when they end.
pub fn adopt_orphans() {
    let _ = prctl::set_child_subreaper(true);
}

/// The next child that has ended or stopped. nix's `waitpid` loses deaths by real-time signals.
pub fn changed_child() -> Option<(Pid, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let id = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::WUNTRACED) };
    (id > 0).then(|| (Pid::from_raw(id), ExitStatus::from_raw(status)))
}

/// Lets the far ends of stdin and stdout see it when the command closes them.
pub fn let_go_of_stdio(stderr_too: bool) {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (unistd::dup2_stdin(&null), unistd::dup2_stdout(&null));
        if stderr_too {
            let _ = unistd::dup2_stderr(&null);
        }
    }
}

/// Has the kernel kill a process group when this process dies, and kill this process at a set time.
///
/// So the group dies in time even if this process is killed or stopped together with `mylock`.
#[derive(Debug)]
pub struct Backstop {
    timer: Timer,
    _tripwire: (PipeReader, PipeWriter),
}

impl Backstop {
    pub fn new(group: Pid) -> io::Result<Self> {
        /// Missing from the libc crate for most targets.
        const F_SETSIG: c_int = 10;
        // When one end of a pipe closes, the kernel signals the owner of the other. Both are set
        // up, because either may be closed first.
        let tripwire = io::pipe()?;
        for end in [tripwire.0.as_raw_fd(), tripwire.1.as_raw_fd()] {
            for (setting, value) in [
                (libc::F_SETOWN, -group.as_raw()),
                (F_SETSIG, libc::SIGKILL),
                (libc::F_SETFL, libc::O_ASYNC),
            ] {
                // SAFETY: the descriptor is open, and each of these settings takes an integer.
                Errno::result(unsafe { libc::fcntl(end, setting, value) })?;
            }
        }
        let death = SigEvent::new(SigevNotify::SigevSignal {
            signal: Signal::SIGKILL,
            si_value: 0,
        });
        Ok(Self {
            timer: Timer::new(ClockId::CLOCK_BOOTTIME, death)?,
            _tripwire: tripwire,
        })
    }

    pub fn fire_at(&mut self, moment: Duration) -> io::Result<()> {
        Ok(self.timer.set(
            Expiration::OneShot(moment.into()),
            TimerSetTimeFlags::TFD_TIMER_ABSTIME,
        )?)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Received {
    pub signal: Signal,
    pub from_terminal: bool,
}

/// Blocked signals, read from a descriptor. No handler is set, so the command inherits every
/// disposition as it was, and PID 1 gets its signals like any other process.
#[derive(Debug)]
pub struct SignalQueue {
    queue: AsyncFd<SignalFd>,
    inheritance: Inheritance,
}

impl SignalQueue {
    pub fn new(signals: &SigSet) -> io::Result<Self> {
        let mask = signals.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // While SIGCHLD is ignored, the kernel throws exit statuses away.
        let ignored_children = is_ignored(Signal::SIGCHLD);
        set_ignored(Signal::SIGCHLD, false)?;
        let queue = SignalFd::with_flags(signals, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        // SAFETY: a `SignalFd` owns its descriptor, and keeps it open until it is dropped.
        let queue = unsafe { AsyncFd::register(queue) }?;
        Ok(Self {
            queue,
            inheritance: Inheritance {
                mask,
                ignored_children,
            },
        })
    }

    /// Resolves when a signal may have come. The caller then takes all that there are.
    pub async fn arrival(&self) {
        if let Ok(mut ready) = self.queue.readable().await {
            ready.clear_ready();
        }
    }

    pub fn take(&self) -> Option<Received> {
        let info = self.queue.get_ref().read_signal().ok()??;
        let signal = Signal::try_from(info.ssi_signo as c_int).ok()?;
        Some(Received {
            signal,
            from_terminal: info.ssi_code == libc::SI_KERNEL,
        })
    }

    pub fn inheritance(&self) -> Inheritance {
        self.inheritance
    }
}

pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with a null new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as c_int, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Whether another process has a handler for `signal`.
pub fn catches(id: Pid, signal: Signal) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u128::from_str_radix(line.strip_prefix("SigCgt:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal as c_int - 1) & 1 == 1)
}

fn set_ignored(signal: Signal, ignored: bool) -> nix::Result<()> {
    let handler = if ignored {
        SigHandler::SigIgn
    } else {
        SigHandler::SigDfl
    };
    // SAFETY: neither disposition runs any code.
    unsafe { signal::signal(signal, handler) }.map(drop)
}

/// What this process was started with and has changed, and the command must get back.
#[derive(Clone, Copy, Debug)]
pub struct Inheritance {
    mask: SigSet,
    ignored_children: bool,
}

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);
static STDIO_WAS_CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

/// Runs before Rust's own start-up, which ignores SIGPIPE and opens /dev/null on closed stdio.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_INHERITANCE: extern "C" fn() = {
    extern "C" fn note() {
        SIGPIPE_WAS_IGNORED.store(is_ignored(Signal::SIGPIPE), Relaxed);
        for (fd, closed) in (0..).zip(&STDIO_WAS_CLOSED) {
            // SAFETY: F_GETFD only reads, whether or not the descriptor is open.
            closed.store(unsafe { libc::fcntl(fd, libc::F_GETFD) } == -1, Relaxed);
        }
    }
    note
};

/// Starts `command` as the leader of a new process group. `prepare` runs in it before exec, and
/// must allocate nothing and take no lock.
pub fn spawn(
    mut command: Command,
    inheritance: Inheritance,
    prepare: impl Fn() -> io::Result<()> + Send + Sync + 'static,
) -> io::Result<Child> {
    let before_exec = move || {
        prepare()?;
        for (fd, closed) in (0 as RawFd..).zip(&STDIO_WAS_CLOSED) {
            if closed.load(Relaxed) {
                unistd::close(fd)?;
            }
        }
        set_ignored(Signal::SIGPIPE, SIGPIPE_WAS_IGNORED.load(Relaxed))?;
        set_ignored(Signal::SIGCHLD, inheritance.ignored_children)?;
        Ok(inheritance.mask.thread_set_mask()?)
    };
    // SAFETY: the closure makes only async-signal-safe system calls.
    unsafe { command.process_group(0).pre_exec(before_exec) }.spawn()
}
