//! Changes objects that clients are using.
//!
//! A change waits for every open transaction that has used its object, and all new callers queue
//! behind it. So it waits only briefly, on a connection from which it can be withdrawn, and tries again.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep, timeout};

use super::definitions::SESSION;
use super::{drop_procedure, sql};
use crate::config::MySqlConfig;
use crate::error::{Error, Result};
use crate::store::mysql::Session;

/// Short enough for a holder with the least TTL to renew afterwards.
const SHORT_WAIT: Duration = Duration::from_millis(150);
/// On a busy server, transactions can overlap without a gap. This outlasts most of them, and
/// leaves a holder with a TTL of 3 s the time to renew.
const LONG_WAIT: Duration = Duration::from_millis(1200);
/// Callers stand still during a long wait, so most waits are short.
const LONG_WAIT_EVERY: u32 = 4;
const BETWEEN_TRIES: Duration = Duration::from_millis(500);
const GIVE_UP_AFTER: Duration = Duration::from_secs(60);
const POLL_EVERY: Duration = Duration::from_millis(2);

/// Another `init` has just made the column or the procedure. On Galera, no lock keeps them apart.
pub(super) const ALREADY_THERE: &[u16] = &[1060, 1304];
/// The same, or the change was withdrawn, timed out, or lost a deadlock.
const NOT_MADE: &[u16] = &[1060, 1304, 1317, 1205, 1213];
const MISSING: &[u16] = &[1305];

/// How a server can be made to replace a procedure.
#[derive(Clone, Copy)]
pub(super) enum Replacing {
    /// MariaDB has a statement for it.
    AtOnce,
    /// See [`swap`].
    ByQueueing,
    /// MySQL under Galera aborts whoever is in a change's way, so nothing can be made to queue.
    InTwoSteps,
}

pub(super) struct Online<'a> {
    /// Watches over the changes, which the workers make.
    pub main: &'a mut Session,
    pub config: &'a MySqlConfig,
    pub replacing: Replacing,
    /// Opened on first use, each with its connection's id.
    pub workers: Vec<(Session, i64)>,
}

impl Online<'_> {
    /// Runs one statement that changes `object`.
    pub async fn change(&mut self, object: &str, statement: &str) -> Result<()> {
        let (mut worker, id) = self.worker().await?;
        let attempt = async |main: &mut Session, patience| {
            let work = worker.run_unless(statement, NOT_MADE);
            Ok(is_made(finish(main, id, work, patience).await?))
        };
        retry(self.main, object, attempt).await?;
        self.workers.push((worker, id));
        Ok(())
    }

    /// No caller may find the procedure missing: released clients take that as final.
    pub async fn replace(&mut self, name: &str, create: &str) -> Result<()> {
        let statement = match self.replacing {
            Replacing::AtOnce => {
                create.replacen("CREATE PROCEDURE", "CREATE OR REPLACE PROCEDURE", 1)
            }
            Replacing::InTwoSteps => drop_procedure(name) + create,
            Replacing::ByQueueing => {
                let mut workers = [self.worker().await?, self.worker().await?];
                let swap = async |main: &mut Session, patience| {
                    swap(main, &mut workers, name, create, patience).await
                };
                retry(self.main, name, swap).await?;
                self.workers.extend(workers);
                return Ok(());
            }
        };
        self.change(name, &statement).await
    }

    pub async fn close_workers(&mut self) {
        for (worker, _) in self.workers.drain(..) {
            worker.close().await;
        }
    }

    async fn worker(&mut self) -> Result<(Session, i64)> {
        if let Some(worker) = self.workers.pop() {
            return Ok(worker);
        }
        let mut session = Session::open(self.config, self.main.host).await?;
        session.run_each(SESSION).await?;
        let id = session.value(sql("connection_id")).await?;
        Ok((session, id))
    }
}

/// MySQL cannot replace a procedure. But it serves waiting changes before waiting callers, so a
/// DROP and a CREATE that both wait for `main` run with no caller between them.
async fn swap(
    main: &mut Session,
    workers: &mut [(Session, i64); 2],
    name: &str,
    create: &str,
    patience: Duration,
) -> Result<bool> {
    let [(dropper, dropper_id), (creator, creator_id)] = workers;
    main.run_unless(sql("hold_procedure").replace("{name}", name), MISSING)
        .await?;
    // The DROP brings a CREATE of its own, in case this process dies before it has sent the other.
    let drop = dropper
        .run_unless(drop_procedure(name) + create, NOT_MADE)
        .shared();
    until_queued(main, *dropper_id, drop.clone()).await?;
    let create = creator.run_unless(create, NOT_MADE).shared();
    until_queued(main, *creator_id, create.clone()).await?;
    main.run("ROLLBACK").await?;

    let dropped = finish(main, *dropper_id, drop, patience).await?;
    let created = finish(main, *creator_id, create, POLL_EVERY).await?;
    Ok(is_made(dropped) || created.is_none())
}

fn is_made(refusal: Option<u16>) -> bool {
    refusal.is_none_or(|number| ALREADY_THERE.contains(&number))
}

/// Repeats `attempt`, which is told how long it may wait, until it has made its change.
async fn retry(
    main: &mut Session,
    object: &str,
    mut attempt: impl AsyncFnMut(&mut Session, Duration) -> Result<bool>,
) -> Result<()> {
    let give_up = Instant::now() + GIVE_UP_AFTER;
    let (mut failures, mut patience) = (0, SHORT_WAIT);
    while !attempt(main, patience).await? {
        if Instant::now() >= give_up {
            return Err(Error::unavailable(format!(
                "an open transaction, such as a fenced one, has been using {object} for a minute; locks go on working, so run `mylock init` again when it has ended"
            )));
        }
        sleep(BETWEEN_TRIES).await;
        failures += 1;
        let may_wait_long =
            failures % LONG_WAIT_EVERY == 1 && main.value(sql("has_short_lease")).await? == 0;
        patience = if may_wait_long { LONG_WAIT } else { SHORT_WAIT };
    }
    Ok(())
}

async fn is_queued(main: &mut Session, id: i64) -> Result<bool> {
    let query = sql("is_queued").replace("{id}", &id.to_string());
    Ok(main.value(query).await? != 0)
}

/// Returns once the work of connection `id` waits for a metadata lock, or is done.
async fn until_queued(main: &mut Session, id: i64, work: impl Future) -> Result<()> {
    let mut work = pin!(work);
    while timeout(POLL_EVERY, work.as_mut()).await.is_err() && !is_queued(main, id).await? {}
    Ok(())
}

/// Awaits the work of connection `id`, and withdraws it if it is still queued after `patience`.
async fn finish<T>(
    main: &mut Session,
    id: i64,
    work: impl Future<Output = Result<T>>,
    patience: Duration,
) -> Result<T> {
    let mut work = pin!(work);
    loop {
        if let Ok(outcome) = timeout(patience, work.as_mut()).await {
            return outcome;
        }
        if is_queued(main, id).await? {
            main.run(format!("KILL QUERY {id}")).await?;
        }
    }
}
