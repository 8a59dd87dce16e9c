//! What all parts of a run share.

use std::cell::{Cell, RefCell};
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use mylock::Client;
use mylock::admin::Install;
use mylock_testkit::{Database, User};
use mylock_torture::history::{Event, Recorder};
use tokio::sync::{OnceCell, RwLock, watch};
use tokio::time::{sleep, timeout};

use super::servers::{Servers, Target};
use super::trouble::Trouble;
use crate::args::{Options, Quota};
use crate::journal::{Journal, duration};
use crate::worker::{AUDIT, connect};

pub(super) const WITNESS: &str = "witness";
/// At the usual rate, faults and the logins after them take up most of a run's time.
const BULK_REST: u32 = 6;

/// Of all topologies.
static TOTAL_GRANTS: AtomicU64 = AtomicU64::new(0);

pub(super) struct Stage<'a> {
    pub(super) options: &'a Options,
    pub(super) folder: &'a Path,
    pub(super) target: Target,
    pub(super) is_bulk: bool,
    pub(super) servers: Servers,
    pub(super) database: Database,
    /// Not root, who would write straight through `read_only`.
    user: User,
    pub(super) client: Client,
    pub(super) journal: Rc<Journal>,
    grants: Cell<u64>,
    pub(super) faults: Cell<u64>,
    /// Whether the time for new faults is over.
    over: watch::Sender<bool>,
    /// Shared by all who may be in the middle of a fault.
    pub(super) striking: RwLock<()>,
    calm: OnceCell<()>,
    /// The workers that did not finish when they were told to.
    pub(super) stuck: RefCell<Vec<String>>,
}

impl<'a> Stage<'a> {
    pub(super) async fn set(quota: &Quota, options: &'a Options, folder: &'a Path) -> Result<Self> {
        let target = quota.target;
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
            is_bulk: quota.is_bulk,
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

    pub(super) fn url(&self, ports: &[u16]) -> String {
        url(&self.database, &self.user, ports)
    }

    /// Those of the `possible` faults that the options allow.
    pub(super) fn chosen(&self, possible: &[Trouble]) -> Vec<Trouble> {
        let only = &self.options.only;
        possible
            .iter()
            .copied()
            .filter(|trouble| only.is_empty() || only.contains(trouble))
            .collect()
    }

    pub(super) fn count_grants(&self, grants: u64) {
        self.grants.update(|own| own + grants);
        TOTAL_GRANTS.fetch_add(grants, Ordering::Relaxed);
    }

    pub(super) async fn end_when_met(&self, quota: &Quota) {
        let (started, limit) = (Instant::now(), Duration::from_secs(self.options.limit));
        let is_met = || {
            let lacks_total =
                quota.is_bulk && TOTAL_GRANTS.load(Ordering::Relaxed) < self.options.total;
            quota.is_met_by(self.grants.get(), self.faults.get()) && !lacks_total
        };
        while !is_met() && started.elapsed() < limit {
            sleep(Duration::from_millis(100)).await;
        }
        self.over.send_replace(true);
    }

    /// Waits between two faults, and returns whether the run goes on after that.
    pub(super) async fn rest(&self, time: Duration) -> bool {
        let time = time * if self.is_bulk { BULK_REST } else { 1 };
        timeout(time, self.over.subscribe().wait_for(|over| *over))
            .await
            .is_err()
    }

    /// Waits until every fault is over and repaired.
    pub(super) async fn calm(&self) {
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

pub(super) fn millis(rng: &mut Rng, range: Range<u64>) -> Duration {
    Duration::from_millis(rng.u64(range))
}
