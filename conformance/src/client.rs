//! The client under test, as a scenario sees it.

use std::fmt::Debug;
use std::ops::Deref;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use mylock_testkit::{Database, PATIENCE, eventually, within};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use sqlx::{Connection, SqliteConnection};
use tokio::time::sleep;

use crate::adapter::{Adapter, Failure, Lock, Outcome, Request, Spec, Wait};
use crate::face::Face;

/// How long to watch for something that must not happen.
pub const MOMENT: Duration = Duration::from_millis(300);

/// An adapter that asks for one name through one face, unless it is told otherwise.
pub struct Client {
    adapter: Adapter,
    face: Face,
    name: String,
}

impl Client {
    pub async fn start(command: &[String], face: Face, name: &str) -> Self {
        // In a group of its own, so that signals reach an adapter that a script has started.
        let mut process = Command::new(&command[0]);
        process.args(&command[1..]).process_group(0);
        Self {
            adapter: Adapter::start(&mut process).await,
            face,
            name: name.to_owned(),
        }
    }

    pub fn spec(&self) -> Spec {
        self.face.spec(&self.name)
    }

    /// For the name that is its own with `suffix` added.
    pub fn spec_of(&self, suffix: &str) -> Spec {
        self.face.spec(&(self.name.clone() + suffix))
    }

    pub fn ask(&self, wait: Wait) -> Request {
        self.request(&self.spec(), wait)
    }

    pub async fn lock(&self) -> Lock {
        self.take(&self.spec()).await
    }

    pub async fn take(&self, spec: &Spec) -> Lock {
        self.request(spec, Wait::Forever).granted().await
    }

    pub async fn try_take(&self, spec: &Spec) -> Option<Lock> {
        self.request(spec, Wait::Never).outcome().await.unwrap()
    }

    pub async fn is_refused(&self) -> bool {
        self.try_take(&self.spec()).await.is_none()
    }

    /// The reason is judged only where the adapter declares that it gives one.
    #[track_caller]
    pub fn assert_lost<T: Debug>(&self, outcome: Outcome<T>, reason: &str) {
        let failure = assert_error(outcome, "lost");
        if self.can("reasons") {
            assert_eq!(failure.message.split(' ').next(), Some(reason), "{failure}");
        }
    }

    pub fn kill(&self) {
        kill_process_group(self.pid(), Signal::KILL).unwrap();
    }

    /// Stops the process, on SQLite between two writes: frozen inside one, it would block all others.
    pub async fn freeze(&self, database: &Database) {
        let mut writer = None;
        if !database.store().is_server() {
            let connection = SqliteConnection::connect(&database.url()).await.unwrap();
            let begin = sqlx::raw_sql("BEGIN IMMEDIATE");
            begin.execute(writer.insert(connection)).await.unwrap();
        }
        kill_process_group(self.pid(), Signal::STOP).unwrap();
        waitid(WaitId::Pid(self.pid()), WaitIdOptions::STOPPED).unwrap();
        if let Some(connection) = writer {
            connection.close().await.unwrap();
        }
    }

    pub fn thaw(&self) {
        kill_process_group(self.pid(), Signal::CONT).unwrap();
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.process_id().cast_signed()).unwrap()
    }
}

impl Deref for Client {
    type Target = Adapter;

    fn deref(&self) -> &Adapter {
        &self.adapter
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // This fails only if it has been killed already.
        kill_process_group(self.pid(), Signal::KILL).ok();
    }
}

/// What scenarios expect of a request.
pub trait Expect {
    async fn granted(self) -> Lock;

    /// Watches it for a [`MOMENT`].
    async fn assert_keeps_waiting(&self);
}

impl Expect for Request {
    async fn granted(self) -> Lock {
        let outcome = within(PATIENCE, "a request is granted", self.outcome()).await;
        outcome.unwrap().expect("the lock is granted, not busy")
    }

    async fn assert_keeps_waiting(&self) {
        sleep(MOMENT).await;
        assert!(self.is_waiting(), "a request ended that had to wait");
    }
}

pub async fn until_lost(lock: &Lock) {
    eventually("the lock is lost", async || lock.check().await.is_err()).await;
}

#[track_caller]
pub fn assert_error<T: Debug>(outcome: Outcome<T>, kind: &str) -> Failure {
    let failure = outcome.expect_err("expected an error");
    assert_eq!(failure.kind, kind, "{failure}");
    failure
}
