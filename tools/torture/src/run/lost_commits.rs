//! The faults that make one server, or a whole cluster, forget what it has committed.

use anyhow::{Result, bail};
use fastrand::Rng;
use mylock_testkit::Server;
use mylock_torture::history::{Fault, Micros, SECOND, now};
use tokio::time::sleep;

use super::stage::{Stage, millis};
use super::trouble::Trouble;
use crate::journal::duration;

/// A crash loses nothing if the server has just flushed its log, which it does once a second.
const MOST_CRASHES: usize = 5;

impl Stage<'_> {
    /// Kills and restarts a server that is not durable, until that is seen to lose a commit.
    pub(super) async fn crash_with_loss(&self, server: &Server) -> Result<()> {
        for _ in 0..MOST_CRASHES {
            let from = now();
            let mark = format!("INSERT INTO marker VALUES ({from})");
            self.database.execute(&mark).await;
            server.kill();
            server.restart().await;
            self.record_loss(from, Trouble::LossyCrash).await;
            let kept = format!("SELECT COUNT(*) FROM marker WHERE crash = {from}");
            if self.database.number(&kept).await == 0 {
                return Ok(());
            }
        }
        bail!("{MOST_CRASHES} crashes in a row lost no commit, and so prove nothing")
    }

    /// Dumps mylock's tables, lets the clients work on, and loads the dump under them.
    pub(super) async fn load_earlier_dump(&self, server: &Server, rng: &mut Rng) {
        let name = self.database.name();
        let database = server.using(name);
        // The accounts stay, so that a second holder's transfer still shows in their sum.
        let spare_accounts = format!("--ignore-table={name}.account");
        let mut options = vec!["--single-transaction", &spare_accounts];
        options.extend(rng.bool().then_some("--routines"));
        let dump = database.dump(&options).await;
        // Younger than a TTL, it brings back claims that are still alive.
        sleep(millis(rng, 100..3000)).await;
        let from = now();
        database.load(&dump).await;
        self.record_loss(from, Trouble::Dump).await;
    }

    /// Also keeps the workers at work beyond the pause, even if this was the run's last fault.
    async fn record_loss(&self, from: Micros, trouble: Trouble) {
        self.record_fault(from, Fault::LostCommits(trouble.to_string()));
        sleep(duration(self.target.lease_ttl() + SECOND)).await;
    }
}
