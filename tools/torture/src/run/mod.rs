//! One run: servers, workers and faults on one topology, which leave a history.

mod clients;
mod lost_commits;
mod process;
mod relay;
mod server_faults;
mod servers;
mod stage;
mod trouble;
mod witness;

use std::path::Path;

use anyhow::{Result, ensure};
use fastrand::Rng;
use futures_util::future::try_join_all;
use mylock_torture::history::Event;

pub use servers::Target;
pub use trouble::Trouble;

use crate::args::{Options, Quota};
use clients::{BULK_WORKERS, Slot, WORKERS};
use stage::Stage;

/// Runs until `quota` is met or time is up, and leaves the history in `folder`.
pub async fn run(quota: &Quota, options: &Options, seed: u64, folder: &Path) -> Result<()> {
    let stage = Stage::set(quota, options, folder).await?;
    let mut rng = Rng::with_seed(seed);
    let (server_rng, clock_rng) = (rng.fork(), rng.fork());
    let workers = WORKERS + if quota.is_bulk { BULK_WORKERS } else { 0 };
    let slots = (0..workers).map(|number| Slot::new(&stage, number, rng.fork()).fill());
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
