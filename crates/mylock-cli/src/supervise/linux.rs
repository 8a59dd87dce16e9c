//! The system calls that are particular to Linux, and all that is `unsafe`.
#![allow(unsafe_code)]

#[cfg(not(target_os = "linux"))]
compile_error!("the mylock command supervises processes with facilities that only Linux has");

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use nix::errno::Errno;
use nix::libc::{self, c_int};
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::prctl;
use nix::sys::signal::{self, SigEvent, SigHandler, SigSet, SigevNotify, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::time::ClockId;
use nix::unistd::{self, ForkResult, Pid};
use tokio::io::unix::AsyncFd;

use super::procfs::Stat;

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

/// Changes the command line too, which `pkill -f` matches and `ps` shows.
pub fn rename(name: &CStr) {
    let _ = prctl::set_name(name);
    if let Some(Stat { arguments, .. }) = Stat::read("self")
        && let Ok(memory) = File::options().write(true).open("/proc/self/mem")
    {
        let mut line = name.to_bytes().to_vec();
        line.resize(arguments.clone().count().saturating_sub(1), 0);
        let _ = memory.write_all_at(&line, arguments.start);
    }
}

/// Makes this process the parent of its orphaned descendants, so that none gets out of its sight.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(prctl::set_child_subreaper(true)?)
}

/// Ends a [`Sleeper::sleep`] then.
pub fn wake_when_parent_dies() {
    let _ = prctl::set_pdeathsig(Signal::SIGCHLD);
}

/// The next child that has ended, stopped or continued. nix's `waitpid` loses deaths by real-time
/// signals.
pub fn changed_child() -> Option<(Pid, ExitStatus)> {
    let mut status = 0;
    let changes = libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED;
    // SAFETY: `status` outlives the call.
    let id = unsafe { libc::waitpid(-1, &mut status, changes) };
    (id > 0).then(|| (Pid::from_raw(id), ExitStatus::from_raw(status)))
}

pub fn has_ended(status: ExitStatus) -> bool {
    status.code().is_some() || status.signal().is_some()
}

/// Signals the process that `folder`, in `/proc`, was opened for. nix lacks this call.
pub fn signal_process(folder: &File, signal: Signal) -> nix::Result<()> {
    let (fd, signal) = (folder.as_raw_fd(), signal as c_int);
    let no_info = std::ptr::null::<libc::siginfo_t>();
    // SAFETY: the descriptor is open, and the only pointer may be null.
    let result = unsafe { libc::syscall(libc::SYS_pidfd_send_signal, fd, signal, no_info, 0) };
    Errno::result(result).map(drop)
}

/// Lets the far ends of stdin and stdout see it when the command closes them.
pub fn let_go_of_stdio() {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (unistd::dup2_stdin(&null), unistd::dup2_stdout(&null));
    }
}

/// Has the kernel kill a process group when this process dies, and kill this process at a set time.
///
/// So the group dies in time even if every process of `mylock` is killed or stuck.
#[derive(Debug)]
pub struct Backstop {
    timer: Timer,
    tripwire: (PipeReader, PipeWriter),
}

impl Backstop {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            timer: timer(Signal::SIGKILL)?,
            tripwire: io::pipe()?,
        })
    }

    /// A forked child may do this for its parent. The kernel remembers the group, not its id.
    pub fn aim_at(&self, group: Pid) -> io::Result<()> {
        /// Missing from the libc crate for most targets.
        const F_SETSIG: c_int = 10;
        // When one end of a pipe closes, the kernel signals the owner of the other. Both are set
        // up, because either may be closed first.
        for end in [self.tripwire.0.as_raw_fd(), self.tripwire.1.as_raw_fd()] {
            for (setting, value) in [
                (libc::F_SETOWN, -group.as_raw()),
                (F_SETSIG, libc::SIGKILL),
                (libc::F_SETFL, libc::O_ASYNC),
            ] {
                // SAFETY: the descriptor is open, and each of these settings takes an integer.
                Errno::result(unsafe { libc::fcntl(end, setting, value) })?;
            }
        }
        Ok(())
    }

    pub fn fire_at(&mut self, moment: Option<Duration>) -> io::Result<()> {
        set_timer(&mut self.timer, moment, Duration::ZERO)
    }
}

/// Waits in a process that has all signals blocked, and continues it on time if it is stopped.
#[derive(Debug)]
pub struct Sleeper {
    timer: Timer,
    signals: SignalFd,
}

impl Sleeper {
    pub fn new() -> io::Result<Self> {
        let signals = Signal::SIGCHLD | Signal::SIGCONT;
        Ok(Self {
            timer: timer(Signal::SIGCONT)?,
            signals: SignalFd::with_flags(
                &signals,
                SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC,
            )?,
        })
    }

    /// Returns when a child has changed, `other` is ready, or `until` has come.
    pub fn sleep(&mut self, other: Option<PollFd>, until: Option<Duration>) -> io::Result<()> {
        // It repeats, in case this process is stopped while it does what it was woken for.
        set_timer(&mut self.timer, until, Duration::from_millis(20))?;
        let mut awaited = vec![PollFd::new(self.signals.as_fd(), PollFlags::POLLIN)];
        awaited.extend(other);
        // SIGSTOP discards a SIGCONT that has not been read yet.
        let timeout = until.map(|until| until.saturating_sub(now()).into());
        match ppoll(&mut awaited, timeout, None) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        while self.signals.read_signal()?.is_some() {}
        Ok(())
    }
}

/// On the clock of [`now`].
fn timer(signal: Signal) -> io::Result<Timer> {
    let event = SigEvent::new(SigevNotify::SigevSignal {
        signal,
        si_value: 0,
    });
    Ok(Timer::new(ClockId::CLOCK_BOOTTIME, event)?)
}

/// To the kernel, a moment of zero means never, and an interval of zero means once.
fn set_timer(timer: &mut Timer, moment: Option<Duration>, interval: Duration) -> io::Result<()> {
    let expiration =
        Expiration::IntervalDelayed(moment.unwrap_or_default().into(), interval.into());
    Ok(timer.set(expiration, TimerSetTimeFlags::TFD_TIMER_ABSTIME)?)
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

/// Becomes `command`, or returns why not.
pub fn exec(mut command: Command, inheritance: Inheritance) -> io::Error {
    let before_exec = move || {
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
    unsafe { command.pre_exec(before_exec) }.exec()
}
