//! The private servers of one profile, and the clients that run against them.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;

use crate::harness::Harness;
use crate::lockers::library::{self, Style};
use crate::lockers::{calls, getlock, hand_made};
use crate::name::name_of;
#[cfg(feature = "peers")]
use crate::peers::Peer;
use crate::profile::Conditions;
use crate::race::Outcome;
use crate::sql_server::SqlServer;
use crate::system::{Language, Service, System, Vendor, Way};
use crate::workload::{Plan, Timing, Workload};

pub struct Servers {
    // The clients go first, so that they do not see their servers die.
    java: Option<Harness>,
    python: Option<Harness>,
    sql: Vec<SqlServer>,
    #[cfg(feature = "peers")]
    peers: Vec<Peer>,
}

impl Servers {
    /// Starts what these systems need, and the servers of these `vendors`.
    pub async fn start(
        systems: &[System],
        vendors: &[Vendor],
        conditions: &Conditions,
    ) -> Result<Self> {
        let uses = |vendor: &Vendor| {
            vendors.contains(vendor) || systems.iter().any(|s| s.vendor() == Some(*vendor))
        };
        let speaks = |language| systems.iter().any(|system| system.language() == language);
        let services = systems.iter().filter_map(|system| match system {
            System::Peer(service) => Some(*service),
            System::On(..) => None,
        });
        anyhow::ensure!(
            cfg!(feature = "peers") || services.clone().count() == 0,
            "etcd, ZooKeeper and Redis need the cargo feature `peers`; use scripts/bench or --systems"
        );
        let vendors = Vendor::ALL.into_iter().filter(uses);
        Ok(Self {
            java: match speaks(Language::Java) {
                true => Some(Harness::java().await?),
                false => None,
            },
            python: match speaks(Language::Python) {
                true => Some(Harness::python().await?),
                false => None,
            },
            sql: try_join_all(vendors.map(|vendor| SqlServer::start(vendor, &[], conditions)))
                .await?,
            #[cfg(feature = "peers")]
            peers: try_join_all(services.map(|service| Peer::start(service, conditions))).await?,
        })
    }

    /// Gives load to each system on a JVM, so that its code gets compiled.
    pub async fn warm_up(&mut self, systems: &[System], time: Duration) -> Result<()> {
        for &system in systems.iter().filter(|s| s.language() == Language::Java) {
            eprintln!("warming up {}", system.name());
            // Those on SQL servers also warm each other's drivers, and come in pairs.
            let share = if system.vendor().is_some() { 5 } else { 1 };
            let timing = Timing {
                warm_up: time / share / 4,
                window: Duration::ZERO,
            };
            // Plans of the hot workloads take twice the time.
            for workload in [Workload::Spread, Workload::Fresh, Workload::HotRemote] {
                let run = self.run(system, workload.plan(timing)).await;
                run.with_context(|| format!("warming up {}", system.name()))?;
            }
        }
        Ok(())
    }

    pub fn sql(&self, vendor: Vendor) -> Result<&SqlServer> {
        let server = self.sql.iter().find(|server| server.vendor == vendor);
        server.context("that server was not started")
    }

    pub fn versions(&self) -> Vec<&str> {
        let versions = self.sql.iter().map(|server| server.version.as_str());
        #[cfg(feature = "peers")]
        let versions = versions.chain(self.peers.iter().map(|peer| peer.version.as_str()));
        let harnesses = self.java.iter().chain(&self.python);
        let versions = versions.chain(harnesses.map(|harness| harness.versions.as_str()));
        let mut versions: Vec<_> = versions.collect();
        versions.dedup();
        versions
    }

    pub async fn run(&mut self, system: System, plan: Plan) -> Result<Outcome> {
        match system {
            System::On(vendor, way) => self.run_on_sql(vendor, way, plan).await,
            System::Peer(service) => self.run_peer(service, plan).await,
        }
    }

    async fn run_on_sql(&mut self, vendor: Vendor, way: Way, plan: Plan) -> Result<Outcome> {
        let server = self.sql(vendor)?;
        let (url, jdbc_url) = (&server.url.clone(), &server.jdbc_url.clone());
        match way {
            Way::Mylock => library::run(url, Style::Defaults, plan).await,
            Way::Handoff => library::run(url, Style::LocalHandoff, plan).await,
            Way::Dropped => library::run(url, Style::DroppedGuard, plan).await,
            Way::Sql => calls::run(url, plan).await,
            Way::HandMade => hand_made::run(url, plan).await,
            Way::Getlock => getlock::run(url, plan).await,
            Way::Python => {
                let python = self.python.as_mut().context("Python was not started")?;
                python.run(&name_of(&way), url, plan).await
            }
            Way::Java | Way::JavaLock | Way::JdbcRegistry | Way::Shedlock => {
                let java = self.java.as_mut().context("Java was not started")?;
                java.run(&name_of(&way), jdbc_url, plan).await
            }
        }
    }

    #[cfg(feature = "peers")]
    async fn run_peer(&mut self, service: Service, plan: Plan) -> Result<Outcome> {
        let peer = self.peers.iter().find(|peer| peer.service == service);
        let peer = peer.context("that server was not started")?;
        peer.run(self.java.as_mut(), plan).await
    }

    #[cfg(not(feature = "peers"))]
    async fn run_peer(&mut self, _: Service, _: Plan) -> Result<Outcome> {
        anyhow::bail!("that server was not started")
    }
}
