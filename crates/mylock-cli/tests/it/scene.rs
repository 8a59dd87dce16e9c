//! A database, a folder, and shell scripts that run there with `mylock` on their `PATH`.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use mylock_testkit::{Database, PATIENCE, Store, eventually, eventually_some, within};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};
use tokio::process::{Child, Command};

pub struct Scene {
    pub db: Database,
    folder: TempDir,
}

impl Scene {
    pub async fn new(store: Store) -> Self {
        Self::on(Database::new(store).await).await
    }

    pub async fn on(db: Database) -> Self {
        let scene = Self::without_schema(db);
        if scene.db.store().is_server() {
            scene.ok("mylock init").await;
        }
        scene
    }

    pub fn without_schema(db: Database) -> Self {
        Self {
            db,
            folder: TempDir::new().unwrap(),
        }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::write(self.path(file), text).unwrap();
    }

    pub fn has(&self, file: &str) -> bool {
        self.path(file).exists()
    }

    /// Waits until the file holds a whole line.
    pub async fn read(&self, file: &str) -> String {
        let whole = async || {
            fs::read_to_string(self.path(file))
                .ok()
                .filter(|text| text.ends_with('\n'))
        };
        eventually_some(&format!("{file} is written"), whole)
            .await
            .trim_end()
            .to_owned()
    }

    /// Waits until `hold STEP` runs.
    pub async fn reached(&self, step: &str) -> Pid {
        Pid::from_raw(self.read(&format!("{step}.pid")).await.parse().unwrap())
    }

    /// Lets `hold STEP` end.
    pub fn pass(&self, step: &str) {
        self.write(&format!("{step}.go"), "");
    }

    /// Nothing of the contributor's own environment, such as a database or a CA, reaches the program.
    pub fn command(&self, program: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_mylock"))
            .parent()
            .unwrap()
            .display();
        let helpers = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/bin");
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .env_clear()
            .env(
                "PATH",
                format!("{binaries}:{helpers}:{}", std::env::var("PATH").unwrap()),
            )
            .env("HOME", self.folder.path())
            .env("SSL_CERT_FILE", "/dev/null")
            .env("MYLOCK_URL", self.db.url());
        command
    }

    /// Starts a script. With `exec` in front, the process is `mylock` itself.
    pub fn start(&self, script: &str) -> Process {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        // The tests themselves may have been started in the background, with signals ignored.
        let child = self
            .command("env")
            .args(["--default-signal", "sh", "-c", script])
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(File::create(&stdout).unwrap())
            .stderr(File::create(&stderr).unwrap())
            .spawn()
            .unwrap();
        let id = Pid::from_raw(child.id().unwrap().cast_signed());
        Process {
            id,
            script: script.to_owned(),
            child,
            stdout,
            stderr,
        }
    }

    /// Starts `mylock run ARGUMENTS -- hold STEP`, and waits until it has the lock.
    pub async fn holder(&self, arguments: &str, step: &str) -> Process {
        let process = self.start(&format!("exec mylock run {arguments} -- hold {step}"));
        self.reached(step).await;
        process
    }

    pub async fn sh(&self, script: &str) -> Outcome {
        self.start(script).end().await
    }

    /// Runs a script that must succeed, and returns its stdout.
    pub async fn ok(&self, script: &str) -> String {
        self.sh(script).await.exits(0).stdout.trim_end().to_owned()
    }

    pub async fn claims(&self) -> Vec<Value> {
        serde_json::from_str(&self.ok("mylock list --json").await).unwrap()
    }

    pub async fn until_claims(&self, count: usize) {
        eventually(&format!("there are {count} claims"), async || {
            self.claims().await.len() == count
        })
        .await;
    }

    pub async fn assert_no_claims(&self) {
        assert_eq!(self.claims().await, [] as [Value; 0]);
    }
}

pub struct Process {
    pub id: Pid,
    script: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn signal(&self, signal: Signal) {
        kill(self.id, signal).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    pub async fn end(mut self) -> Outcome {
        let status = within(
            2 * PATIENCE,
            &format!("`{}` ends", self.script),
            self.child.wait(),
        )
        .await
        .unwrap();
        Outcome {
            script: self.script.clone(),
            code: status
                .code()
                .or(status.signal().map(|signal| -signal))
                .unwrap(),
            stdout: fs::read_to_string(&self.stdout).unwrap(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.is_running() {
            let _ = killpg(self.id, Signal::SIGKILL);
        }
    }
}

#[derive(Debug)]
pub struct Outcome {
    #[expect(dead_code, reason = "shown when an assertion fails")]
    script: String,
    /// Negative for a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "expected {text:?} on stderr: {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn prints(self, stdout: &str) -> Self {
        assert_eq!(self.stdout, stdout, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn hides(self, secret: &str) -> Self {
        assert!(
            !self.stdout.contains(secret) && !self.stderr.contains(secret),
            "{self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn quietly(self) -> Self {
        assert_eq!(self.stderr, "", "{self:#?}");
        self
    }
}

/// The fields of `/proc/PID/stat` that follow the name: state, parent, group and so on.
pub fn status_of(id: Pid) -> Option<Vec<String>> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    Some(
        stat.rsplit_once(") ")?
            .1
            .split(' ')
            .map(str::to_owned)
            .collect(),
    )
}

pub async fn until_state(id: Pid, states: &str) {
    let what = format!("process {id} is in one of the states {states}");
    eventually(&what, async || {
        status_of(id).map_or(states.contains('X'), |fields| states.contains(&fields[0]))
    })
    .await;
}

pub fn children_of(parent: Pid) -> Vec<Pid> {
    let ids = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    ids.map(Pid::from_raw)
        .filter(|id| status_of(*id).is_some_and(|fields| fields[1] == parent.to_string()))
        .collect()
}
