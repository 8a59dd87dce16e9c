//! One run: every task locks and releases as fast as it can, while a second holder is watched for.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use serde::Deserialize;
use tokio::task::{JoinSet, yield_now};
use tokio::time::{sleep, timeout_at};

use crate::stats::{jain_index, quantile};
use crate::workload::Plan;

/// The first grants of each name, in the warm-up, are held so long that a lock which does not
/// exclude is sure to be caught.
pub const LONG_HOLDS: u32 = 4;
pub const LONG_HOLD: Duration = Duration::from_millis(10);

/// How long the tasks that are waiting when the window closes may take to finish.
pub const DRAIN_LIMIT: Duration = Duration::from_secs(120);

/// One task's way to take and release a name.
pub trait Locker: Send + Sized + 'static {
    type Held: Send;

    fn lock(&mut self, name: &str) -> impl Future<Output = Result<Self::Held>> + Send;

    fn unlock(&mut self, name: &str, held: Self::Held) -> impl Future<Output = Result<()>> + Send;

    /// Tidies up, once all tasks have finished.
    async fn close(self) -> Result<()> {
        Ok(())
    }
}

/// What one task saw.
#[derive(Debug, Default, Deserialize)]
pub struct Tally {
    /// Its grants inside the window.
    grants: u32,
    /// Also has the wait that was open when the window closed, so that starvation shows.
    waits_ms: Vec<f64>,
}

/// What one run comes to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    pub cycles_per_s: f64,
    pub p99_ms: f64,
    pub max_wait_ms: f64,
    pub fairness: f64,
}

impl Outcome {
    pub fn of(tallies: &[Tally], plan: Plan) -> Self {
        let grants: Vec<f64> = tallies.iter().map(|tally| tally.grants.into()).collect();
        let total: f64 = grants.iter().sum();
        let waits = || tallies.iter().flat_map(|tally| &tally.waits_ms).copied();
        Self {
            cycles_per_s: total / plan.timing.window.as_secs_f64(),
            p99_ms: quantile(waits(), 0.99),
            max_wait_ms: quantile(waits(), 1.0),
            fairness: jain_index(&grants),
        }
    }

    pub fn cycle_ms(self) -> f64 {
        1000.0 / self.cycles_per_s
    }
}

/// Runs a task for each locker. They come in the order of [`Plan::deal`].
pub async fn race(mut lockers: Vec<impl Locker>, plan: Plan) -> Result<Outcome> {
    try_join_all(lockers.iter_mut().enumerate().map(rehearse)).await?;
    let resources: Vec<Arc<Resource>> = (0..plan.names).map(|_| Arc::default()).collect();
    let opens = Instant::now() + plan.timing.warm_up;
    let closes = opens + plan.timing.window;
    let mut tasks = JoinSet::new();
    for (task, locker) in lockers.into_iter().enumerate() {
        let resource = Arc::clone(&resources[task % plan.names]);
        let names = move |cycles| plan.name_of(task, cycles);
        tasks.spawn(cycle(locker, names, resource, opens, closes));
    }
    let (mut lockers, mut tallies) = (Vec::new(), Vec::new());
    let patience = closes + DRAIN_LIMIT;
    while let Some(task) = timeout_at(patience.into(), tasks.join_next())
        .await
        .context("a task never got its lock")?
    {
        let (locker, tally) = task??;
        lockers.push(locker);
        tallies.push(tally);
    }
    for locker in lockers {
        locker.close().await?;
    }
    Ok(Outcome::of(&tallies, plan))
}

/// One cycle before the clock starts, in which a new connection prepares its statements.
async fn rehearse((task, locker): (usize, &mut impl Locker)) -> Result<()> {
    let name = format!("rehearsal/{task}");
    let held = locker.lock(&name).await?;
    locker.unlock(&name, held).await
}

async fn cycle<L: Locker>(
    mut locker: L,
    names: impl Fn(usize) -> String,
    resource: Arc<Resource>,
    opens: Instant,
    closes: Instant,
) -> Result<(L, Tally)> {
    let mut tally = Tally::default();
    for name in (0..).map(names) {
        let asked = Instant::now();
        if asked >= closes {
            break;
        }
        let held = locker.lock(&name).await?;
        let granted = Instant::now();
        resource.occupy().await?;
        locker.unlock(&name, held).await?;
        if granted >= opens {
            tally.waits_ms.push(millis(granted - asked.max(opens)));
            tally.grants += u32::from(granted < closes);
        }
    }
    Ok((locker, tally))
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

/// What a name protects.
#[derive(Debug, Default)]
struct Resource {
    taken: AtomicBool,
    grants: AtomicU32,
}

impl Resource {
    async fn occupy(&self) -> Result<()> {
        ensure!(!self.taken.swap(true, SeqCst), "two holders at once");
        if self.grants.fetch_add(1, SeqCst) < LONG_HOLDS {
            sleep(LONG_HOLD).await;
        } else {
            yield_now().await;
        }
        self.taken.store(false, SeqCst);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::{OwnedSemaphorePermit, Semaphore};

    use super::*;
    use crate::workload::{Timing, Workload};

    impl Locker for Arc<Semaphore> {
        type Held = OwnedSemaphorePermit;

        async fn lock(&mut self, _: &str) -> Result<Self::Held> {
            Ok(Arc::clone(self).acquire_owned().await?)
        }

        async fn unlock(&mut self, _: &str, _: Self::Held) -> Result<()> {
            Ok(())
        }
    }

    async fn race_admitting(holders: usize) -> Result<Outcome> {
        let plan = Workload::HotRemote.plan(Timing {
            warm_up: Duration::from_millis(100),
            window: Duration::from_millis(500),
        });
        let lock = Arc::new(Semaphore::new(holders));
        race(vec![lock; plan.tasks], plan).await
    }

    #[tokio::test]
    async fn a_lock_that_admits_two_fails_the_run() {
        let failure = race_admitting(2).await.unwrap_err();
        assert_eq!(failure.to_string(), "two holders at once");
    }

    #[tokio::test]
    async fn a_first_come_first_served_lock_is_fair() {
        assert!(race_admitting(1).await.unwrap().fairness > 0.99);
    }
}
