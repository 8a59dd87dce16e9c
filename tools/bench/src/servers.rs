//! The private servers of one benchmark.

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use mylock_testkit::{Database, Server};

use crate::args::Args;
use crate::lockers::library::{self, Style};
use crate::lockers::{getlock, hand_made};
#[cfg(feature = "peers")]
use crate::peers::Peer;
use crate::race::Outcome;
use crate::system::{Store, System, Vendor};
use crate::workload::Plan;

pub struct Servers {
    sql: Vec<SqlServer>,
    #[cfg(feature = "peers")]
    peers: Vec<Peer>,
}

impl Servers {
    /// Starts those that the filters need.
    pub async fn start(args: &Args) -> Result<Self> {
        let (cells, extras) = (args.cells(), args.extras());
        let uses = |vendor: &Vendor| {
            cells
                .iter()
                .any(|cell| cell.system.vendor() == Some(*vendor))
                || (extras.iter()).any(|(_, store)| *store == Store::Server(*vendor))
        };
        let mut peer_systems = Vec::new();
        for cell in cells.iter().filter(|cell| cell.system.vendor().is_none()) {
            if !peer_systems.contains(&cell.system) {
                peer_systems.push(cell.system);
            }
        }
        anyhow::ensure!(
            cfg!(feature = "peers") || peer_systems.is_empty(),
            "etcd, ZooKeeper and Redis need the cargo feature `peers`; use scripts/bench or --systems"
        );
        eprintln!("starting the servers");
        let vendors = [Vendor::Mysql, Vendor::Mariadb].into_iter().filter(uses);
        Ok(Self {
            sql: try_join_all(vendors.map(|vendor| SqlServer::start(vendor, args.no_tls))).await?,
            #[cfg(feature = "peers")]
            peers: {
                let start = |system| Peer::start(system, args.jvm_warm_up);
                try_join_all(peer_systems.into_iter().map(start)).await?
            },
        })
    }

    pub fn sql(&self, vendor: Vendor) -> Result<&SqlServer> {
        let server = self.sql.iter().find(|server| server.vendor == vendor);
        server.context("that server was not started")
    }

    pub fn versions(&self) -> Vec<&str> {
        let versions = self.sql.iter().map(|server| server.version.as_str());
        #[cfg(feature = "peers")]
        let versions = versions.chain(self.peers.iter().map(|peer| peer.version.as_str()));
        let mut versions: Vec<_> = versions.collect();
        versions.dedup();
        versions
    }

    pub async fn run(&mut self, system: System, plan: Plan) -> Result<Outcome> {
        #[cfg(feature = "peers")]
        if let Some(peer) = self.peers.iter_mut().find(|peer| peer.system == system) {
            return peer.run(plan).await;
        }
        let url = &self.sql(system.vendor().context("no such peer")?)?.url;
        match system {
            System::HandMade(_) => hand_made::run(url, plan).await,
            System::GetLock(_) => getlock::run(url, plan).await,
            System::Handoff(_) => library::run(url, Style::LocalHandoff, plan).await,
            System::Awaited(_) => library::run(url, Style::AwaitedRelease, plan).await,
            _ => library::run(url, Style::Defaults, plan).await,
        }
    }
}

pub struct SqlServer {
    /// The database that mylock, the hand-made table and `GET_LOCK` all use.
    pub url: String,
    vendor: Vendor,
    version: String,
    url_options: &'static str,
    server: Server,
}

impl SqlServer {
    async fn start(vendor: Vendor, no_tls: bool) -> Result<Self> {
        let store = match vendor {
            Vendor::Mysql => mylock_testkit::Store::Mysql9,
            Vendor::Mariadb => mylock_testkit::Store::MariaDb,
        };
        let server = Server::builder(store).stock().start().await;
        let number = server
            .text("SELECT SUBSTRING_INDEX(VERSION(), '-', 1)")
            .await;
        let mut started = Self {
            url: String::new(),
            vendor,
            version: format!("{} {number}", vendor.title()),
            url_options: if no_tls { "?ssl-mode=DISABLED" } else { "" },
            server,
        };
        let (database, url) = started.installed_database().await?;
        database.execute(hand_made::TABLE).await;
        started.url = url;
        Ok(started)
    }

    pub fn pid(&self) -> Result<u32> {
        self.server.pid().context("the server has ended")
    }

    /// A new database with mylock's schema, and its URL. It lasts as long as the server.
    pub async fn installed_database(&self) -> Result<(Database, String)> {
        let database = self.server.database().await;
        let url = database.url() + self.url_options;
        mylock::install(&url).await?;
        Ok((database, url))
    }
}
