//! One run: servers, workers and faults on one topology, which leave a history.

mod clients;
mod lost_commits;
mod process;
mod servers;
mod trouble;
mod witness;

use std::cell::{Cell, RefCell};
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use futures_util::future::try_join_all;
use mylock::Client;
use mylock::admin::Install;
use mylock_testkit::{Database, User};
use mylock_torture::history::{Event, Recorder};
use tokio::sync::{OnceCell, RwLock, watch};
use tokio::time::{sleep, timeout};

pub use servers::Target;
pub use trouble::Trouble;

use crate::args::{Options, Quota};
use crate::journal::{Journal, duration};
use crate::worker::{AUDIT, connect};
use clients::Slot;
use servers::Servers;
use witness::WITNESS;

const WORKERS: usize = 5;

/// What all parts of a run share.
struct Stage<'a> {
    options: &'a Options,
    folder: &'a Path,
    target: Target,
    servers: Servers,
    database: Database,
    /// Not root, who would write straight through `read_only`.
    user: User,
    client: Client,
    journal: Rc<Journal>,
    grants: Cell<u64>,
    faults: Cell<u64>,
    /// Whether the time for new faults is over.
    over: watch::Sender<bool>,
    /// Shared by all who may be in the middle of a fault.
    striking: RwLock<()>,
    calm: OnceCell<()>,
    /// The workers that did not finish when they were told to.
    stuck: RefCell<Vec<String>>,
}

/// Runs until `quota` is met or time is up, and leaves the history in `folder`.
pub async fn run(quota: &Quota, options: &Options, seed: u64, folder: &Path) -> Result<()> {
    let stage = Stage::set(quota.target, options, folder).await?;
    let mut rng = Rng::with_seed(seed);
    let (server_rng, clock_rng) = (rng.fork(), rng.fork());
    let slots = (0..WORKERS).map(|number| Slot::new(&stage, number, rng.fork()).fill());
    let trouble_servers = async {
        let _striking = stage.striking.read().await;
        let step_clock = async {
            if matches!(quota.target, Target::Clock(_)) {
                stage.step_clock(clock_rng).await;
            }
        };
        let beside = async {
            tokio::join!(step_clock, stage.end_when_met(quota));
            Ok(())
        };
        tokio::try_join!(stage.trouble_servers(server_rng), beside)
    };
    let play = async {
        let _idle_workers = tokio::try_join!(trouble_servers, try_join_all(slots))?;
        stage.see_claims_go().await;
        stage.journal.record(Event::End);
        let stuck = stage.stuck.take();
        ensure!(
            stuck.is_empty(),
            "{} did not finish once the faults were over",
            stuck.join(", ")
        );
        Ok(())
    };
    tokio::select! {
        outcome = play => outcome,
        _ = async { tokio::join!(stage.watch(), stage.pulse()) } => Ok(()),
    }
}

impl<'a> Stage<'a> {
    async fn set(target: Target, options: &'a Options, folder: &'a Path) -> Result<Self> {
        let (servers, ttl) = (Servers::start(target).await, target.lease_ttl());
        let database = servers.database().await;
        Install::new()
            .max_ttl(duration(ttl))
            .run(&database.url())
            .await?;
        database
            .execute(include_str!("../../sql/accounts.sql"))
            .await;
        database.execute(include_str!("../../sql/marker.sql")).await;
        let user = database.create_user("ALL").await;
        servers.wait_until_replicated().await;

        let ports: Vec<_> = servers.nodes().iter().map(|node| node.port()).collect();
        let client = connect(&url(&database, &user, &ports), WITNESS, ttl, false).await?;
        let journal = Rc::new(Journal::new(Recorder::create(folder, WITNESS)?));
        journal.record(Event::Start {
            ttl,
            money: database.number(AUDIT).await,
        });
        Ok(Self {
            options,
            folder,
            target,
            servers,
            database,
            user,
            client,
            journal,
            grants: Cell::default(),
            faults: Cell::default(),
            over: watch::Sender::default(),
            striking: RwLock::default(),
            calm: OnceCell::new(),
            stuck: RefCell::default(),
        })
    }

    fn url(&self, ports: &[u16]) -> String {
        url(&self.database, &self.user, ports)
    }

    /// Those of the `possible` faults that the options allow.
    fn chosen(&self, possible: &[Trouble]) -> Vec<Trouble> {
        let only = &self.options.only;
        possible
            .iter()
            .copied()
            .filter(|trouble| only.is_empty() || only.contains(trouble))
            .collect()
    }

    async fn end_when_met(&self, quota: &Quota) {
        let (started, limit) = (Instant::now(), Duration::from_secs(self.options.limit));
        while !quota.is_met_by(self.grants.get(), self.faults.get()) && started.elapsed() < limit {
            sleep(Duration::from_millis(100)).await;
        }
        self.over.send_replace(true);
    }

    /// Waits for `time`, and returns whether the run goes on after that.
    async fn rest(&self, time: Duration) -> bool {
        timeout(time, self.over.subscribe().wait_for(|over| *over))
            .await
            .is_err()
    }

    /// Waits until every fault is over and repaired.
    async fn calm(&self) {
        let record = async || {
            drop(self.striking.write().await);
            self.journal.record(Event::Calm);
        };
        self.calm.get_or_init(record).await;
    }
}

/// However a run ends, the servers' logs stay with its history.
impl Drop for Stage<'_> {
    fn drop(&mut self) {
        for (number, node) in self.servers.nodes().iter().enumerate() {
            if let Err(error) =
                fs::write(self.folder.join(format!("node-{number}.log")), node.log())
            {
                eprintln!("cannot keep the log of node {number}: {error}");
            }
        }
    }
}

/// Without TLS, so that the proxies can read along.
fn url(database: &Database, user: &User, ports: &[u16]) -> String {
    let hosts: Vec<_> = ports
        .iter()
        .map(|port| format!("127.0.0.1:{port}"))
        .collect();
    format!(
        "mysql://{}:{}@{}/{}?ssl-mode=DISABLED",
        user.name,
        user.password,
        hosts.join(","),
        database.name()
    )
}

fn millis(rng: &mut Rng, range: Range<u64>) -> Duration {
    Duration::from_millis(rng.u64(range))
}
