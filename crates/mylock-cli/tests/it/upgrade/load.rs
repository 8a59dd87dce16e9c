//! Clients of both versions that take one lock over and over. Any error ends them.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use mylock_testkit::eventually;
use tokio::task::JoinHandle;

use super::site::{Site, Version, released};
use super::sql::Caller;
use super::turns;
use crate::scene::Process;

const NAME: &str = "load";
const SQL_CALLER: &str = "sql";

pub struct Load<'a> {
    site: &'a Site,
    processes: Vec<(&'static str, Process)>,
    sql_caller: Option<JoinHandle<()>>,
}

impl<'a> Load<'a> {
    pub async fn start(site: &'a Site, newest: Version) -> Load<'a> {
        let log = format!("{NAME}.log");
        site.scene.write(&log, "");
        let library = format!("exec {} load {NAME} old-library", released("library_user"));
        let processes = vec![("old-library", site.start(&library))];
        let sql_caller = site.is_server().then(|| {
            let [log, stop] = [&log, "stop"].map(|file| site.scene.path(file));
            tokio::spawn(call_procedures(site.url.clone(), log, stop))
        });
        let mut load = Self {
            site,
            processes,
            sql_caller,
        };
        load.add_command("old-command", Version::Old);
        load.add_command("other-command", newest);
        load.goes_on().await;
        load
    }

    pub fn add_command(&mut self, who: &'static str, version: Version) {
        let turn = turns::script(NAME, who, "sleep 0.01");
        let run = format!("{} run {NAME} -c '{turn}'", version.command());
        let repeat = format!("until [ -e stop ]; do {run} || exit; done");
        self.processes.push((who, self.site.start(&repeat)));
    }

    /// Waits until each client has had another turn.
    pub async fn goes_on(&mut self) {
        let before = turns::read(&self.site.scene, NAME).len();
        eventually("each client of the load has had a turn", async || {
            let mut clients = Vec::new();
            for (who, process) in &mut self.processes {
                assert!(process.is_running(), "{who} failed: {}", process.stderr());
                clients.push(*who);
            }
            if let Some(task) = &self.sql_caller {
                assert!(!task.is_finished(), "the SQL caller failed");
                clients.push(SQL_CALLER);
            }
            let turns = turns::read(&self.site.scene, NAME).split_off(before);
            clients
                .iter()
                .all(|who| turns.iter().any(|turn| turn == who))
        })
        .await;
    }

    pub async fn stop(mut self) {
        self.goes_on().await;
        self.site.scene.write("stop", "");
        for (_, process) in self.processes {
            process.end().await.exits(0);
        }
        if let Some(task) = self.sql_caller {
            task.await.unwrap();
        }
        turns::read(&self.site.scene, NAME);
    }
}

async fn call_procedures(url: String, log: PathBuf, stop: PathBuf) {
    let log = File::options().append(true).open(log).unwrap();
    let note = |token| {
        let line = format!("{SQL_CALLER} {token}\n");
        (&log).write_all(line.as_bytes()).unwrap();
    };
    let mut caller = Caller::connect(&url).await;
    while !stop.exists() {
        let token = caller.acquire(NAME).await;
        note(token);
        caller.fence(NAME, token).await.unwrap();
        caller.run("COMMIT").await;
        note(token);
        caller.release(NAME, token).await;

        let token = caller.begin(NAME).await;
        note(token);
        note(token);
        caller.run("COMMIT").await;
    }
}
