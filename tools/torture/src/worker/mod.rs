//! A process that takes locks of every kind until it is told to stop.
//!
//! It takes lease locks through an adapter. What no adapter offers, it takes with a Rust client of
//! its own, or in SQL.
//!
//! It reads its [`Orders`] as one line, and then writes a line with the number of new grants a few
//! times a second. When its input ends it finishes its requests and writes [`IDLE`]. Its lease lives
//! on after that, so that any claim that it has left behind can be seen.

mod adapter;
mod bank;
mod dice;
mod kinds;
mod leases;
mod session;

use std::cell::Cell;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use mylock::{Client, ErrorKind};
use mylock_conformance::adapter::{Adapter, Kind, Spec};
use mylock_torture::history::{Micros, Recorder};
use rustix::process::{Signal, set_parent_process_death_signal};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader, stdin};
use tokio::task::spawn_local;
use tokio::time::sleep;

use crate::held::Held;
use crate::journal::{Journal, duration};
use adapter::AdapterGuard;
use dice::{Dice, Wait};
use session::Session;

pub use bank::AUDIT;
pub use session::IS_CHOSEN_NODE;

pub const IDLE: &str = "idle";
/// Larger batches gain little, and on a busy machine outlast a call's timeout.
const BULK_TASKS: usize = 128;

/// What a worker is to do.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Orders {
    /// Its name in the history, and its holder label.
    pub name: String,
    pub history: PathBuf,
    pub seed: u64,
    /// The command that starts its adapter.
    pub adapter: Vec<String>,
    /// The URL with every node as a host.
    pub url: String,
    /// A URL for each node.
    pub nodes: Vec<String>,
    pub lease_ttl: Micros,
    pub local_handoff: bool,
    /// How many tasks cycle through many names as fast as they can.
    pub churners: usize,
    pub pace: Pace,
    pub fenced: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub enum Pace {
    Usual,
    /// With long rests, since the usual workload leaves no processor time for bulk.
    Slow,
    /// It only fills batches.
    Bulk,
}

/// The lock that a worker holds for as long as it can.
pub fn seat(worker: &str) -> String {
    format!("seat/{worker}")
}

struct Worker {
    orders: Orders,
    adapter: Adapter,
    client: Client,
    journal: Journal,
    stopping: Cell<bool>,
}

/// What one task does, over and over.
#[derive(Clone, Copy)]
enum Job {
    Bulk,
    Churn,
    Hot,
    Relay,
    Mixed,
    Long,
    Break,
    Owned,
    MinHold,
    Detached,
    SqlDetached,
    Advisory,
    Transfer,
}

pub async fn work() -> Result<()> {
    // A frozen worker would not notice the end of its input.
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let mut input = BufReader::new(stdin()).lines();
    let orders: Orders = serde_json::from_str(&input.next_line().await?.unwrap_or_default())?;
    let journal = Journal::new(Recorder::create(&orders.history, &orders.name)?);
    let (url, name, ttl) = (&orders.url, &orders.name, orders.lease_ttl);
    let (adapter, client) = tokio::try_join!(
        adapter::start(&orders.adapter, url, name, ttl, orders.local_handoff),
        connect(url, name, ttl, orders.local_handoff),
    )?;
    let worker: &Worker = Box::leak(Box::new(Worker {
        orders,
        adapter,
        client,
        journal,
        stopping: Cell::new(false),
    }));

    let mut seeds = fastrand::Rng::with_seed(worker.orders.seed);
    let tasks: Vec<_> = worker
        .jobs()
        .map(|job| spawn_local(worker.repeat(job, Dice::new(seeds.fork()))))
        .collect();
    let finish = async {
        input.next_line().await?;
        worker.stopping.set(true);
        join_all(tasks)
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
        println!("{IDLE}");
        Ok::<_, anyhow::Error>(())
    };
    tokio::try_join!(finish, worker.keep_seat(), worker.report())?;
    Ok(())
}

/// Connects, however long the servers are out of reach, or lack the tables that a dump is replacing.
pub async fn connect(url: &str, holder: &str, ttl: Micros, local_handoff: bool) -> Result<Client> {
    loop {
        let builder = Client::builder()
            .ttl(duration(ttl))
            .holder(holder)
            .local_handoff(local_handoff);
        match builder.connect(url).await {
            Err(error) if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Schema) => {
                sleep(Duration::from_millis(100)).await
            }
            outcome => return Ok(outcome?),
        }
    }
}

impl Worker {
    /// A client with no such mode hands off by default.
    fn hands_off(&self) -> bool {
        self.adapter.can("tokenless") && (self.orders.local_handoff || !self.adapter.can("handoff"))
    }

    fn jobs(&self) -> impl Iterator<Item = Job> {
        let counts = [
            (Job::Churn, self.orders.churners),
            (Job::Hot, 6),
            (Job::Relay, usize::from(self.hands_off())),
            (Job::Mixed, 3),
            (Job::Long, 6),
            (Job::Break, 1),
            (Job::Owned, 1),
            (Job::MinHold, usize::from(self.adapter.can("min-hold"))),
            (Job::Detached, 1),
            (Job::SqlDetached, 1),
            // These work on one server only.
            (Job::Advisory, usize::from(self.orders.nodes.len() == 1)),
            (Job::Transfer, 2),
        ];
        let counts = match self.orders.pace {
            Pace::Bulk => vec![(Job::Bulk, BULK_TASKS)],
            Pace::Usual | Pace::Slow => counts.into(),
        };
        counts
            .into_iter()
            .flat_map(|(job, count)| std::iter::repeat_n(job, count))
    }

    async fn repeat(&self, job: Job, mut dice: Dice) {
        let session = &mut Session::new(&self.orders.nodes, Dice::new(dice.fork()));
        let dice = &mut dice;
        while !self.stopping.get() {
            match job {
                Job::Bulk => self.bulk(dice).await,
                Job::Churn => self.churn(dice).await,
                Job::Hot => self.hot(dice).await,
                Job::Relay => self.relay(dice).await,
                Job::Mixed => self.mixed(dice).await,
                Job::Long => self.long(dice).await,
                Job::Break => self.break_one(dice).await,
                Job::Owned => self.owned(dice).await,
                Job::MinHold => self.min_hold(dice).await,
                Job::Detached => self.detached(dice).await,
                Job::SqlDetached => self.sql_detached(dice, session).await,
                Job::Advisory => self.advisory(dice).await,
                Job::Transfer => self.transfer(dice, session).await,
            }
            if self.orders.pace == Pace::Slow {
                sleep(dice.millis(0..4000)).await;
            } else if !matches!(job, Job::Bulk | Job::Churn | Job::Hot) {
                sleep(dice.millis(0..100)).await;
            }
        }
    }

    async fn take(&self, spec: Spec, wait: Wait) -> Option<Held<'_, AdapterGuard>> {
        adapter::take(&self.adapter, &self.journal, spec, wait).await
    }

    async fn keep_seat(&self) -> Result<()> {
        loop {
            let seat = Spec::new(Kind::Mutex, [seat(&self.orders.name)]);
            if let Some(held) = self.take(seat, Wait::Forever).await {
                held.hold(Duration::MAX).await;
            }
        }
    }

    async fn report(&self) -> Result<()> {
        loop {
            sleep(Duration::from_millis(250)).await;
            println!("{}", self.journal.take_grants());
        }
    }
}
