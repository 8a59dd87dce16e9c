//! A folder, and a process working in it, that never outlive their owner.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tempfile::TempDir;

/// Runs one process at a time, in a process group of its own, logging to its folder.
#[derive(Debug)]
pub(crate) struct Supervisor {
    folder: PathBuf,
    /// Cleans up when its input closes, which even SIGKILL of this process brings about.
    keeper: Child,
    child: Mutex<Option<Child>>,
}

impl Supervisor {
    pub(crate) fn new_in(parent: &Path) -> Self {
        let folder = TempDir::with_prefix_in("mylock-", parent)
            .expect("make a folder")
            .keep();
        let keeper = Command::new("sh")
            .args(["-c", include_str!("keeper.sh"), "keeper"])
            .arg(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .expect("start sh");
        Self {
            folder,
            keeper,
            child: Mutex::default(),
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Starts `command`, in place of whatever still runs.
    pub(crate) fn spawn(&self, command: &mut Command) {
        self.kill();
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.folder.join("log"))
            .expect("open the log");
        let child = command
            .stdin(Stdio::null())
            .stdout(log.try_clone().expect("share the log"))
            .stderr(log)
            .process_group(0)
            .spawn()
            .unwrap_or_else(|error| panic!("start {:?}: {error}", command.get_program()));
        self.tell_keeper(&child.id().to_string());
        *self.child.lock().unwrap() = Some(child);
    }

    pub(crate) fn pid(&self) -> Option<u32> {
        let mut slot = self.child.lock().unwrap();
        if slot
            .as_mut()?
            .try_wait()
            .expect("ask after the process")
            .is_some()
        {
            *slot = None;
            self.tell_keeper("");
        }
        slot.as_ref().map(Child::id)
    }

    pub(crate) fn signal(&self, signal: Signal) {
        if let Some(child) = &*self.child.lock().unwrap() {
            // This fails only if the process has just ended by itself.
            kill_process_group(Pid::from_child(child), signal).ok();
        }
    }

    /// Returns once all its threads have stopped.
    pub(crate) fn freeze(&self) {
        self.signal(Signal::STOP);
        self.await_stop(WaitIdOptions::EXITED);
    }

    pub(crate) fn is_frozen(&self) -> bool {
        self.await_stop(WaitIdOptions::NOHANG)
    }

    fn await_stop(&self, options: WaitIdOptions) -> bool {
        let Some(pid) = self.child.lock().unwrap().as_ref().map(Pid::from_child) else {
            return false;
        };
        let options = options | WaitIdOptions::STOPPED | WaitIdOptions::NOWAIT;
        matches!(waitid(WaitId::Pid(pid), options), Ok(Some(status)) if status.stopped())
    }

    pub(crate) fn kill(&self) {
        self.signal(Signal::KILL);
        if let Some(mut child) = self.child.lock().unwrap().take() {
            child.wait().expect("reap the process");
            self.tell_keeper("");
        }
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join("log")).unwrap_or_default()).into_owned()
    }

    fn tell_keeper(&self, group: &str) {
        let mut input = self
            .keeper
            .stdin
            .as_ref()
            .expect("the keeper's input is a pipe");
        writeln!(input, "{group}").expect("write to the keeper");
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.kill();
        // Waiting closes the keeper's input first.
        self.keeper.wait().ok();
    }
}

/// Runs a set-up command to its end.
pub(crate) fn run(command: &mut Command) {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("start {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
}
