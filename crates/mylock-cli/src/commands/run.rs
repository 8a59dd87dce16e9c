//! `run`: take the locks, supervise the command, release.

use std::collections::HashSet;
use std::process::Command;
use std::time::{Duration, Instant};

use mylock::{Claim, Client, Ending, ErrorKind, Guard, Loss, Owner};
use tokio::time::timeout;

use crate::args::{Database, Run};
use crate::failure::{Failure, Result};
use crate::supervise::{Limits, Signals, Watchdog, supervise};
use crate::waiting::{Patience, Waiter};
use crate::{database, stderr};

const TIME_TO_RECORD: Duration = Duration::from_millis(500);

pub async fn run(database: &Database, args: &Run) -> Result {
    let mut command = command(args)?;
    if args.names.iter().collect::<HashSet<_>>().len() > mylock::MAX_NAMES {
        return Err(Failure::Usage(format!(
            "too many names; one run takes at most {}",
            mylock::MAX_NAMES
        )));
    }
    let url = database.url()?;
    command.envs(database.handed_down(&url));

    // Both come before the client, which starts a thread.
    let signals = Signals::catch()?;
    let mut watchdog = Watchdog::start(command, args.leave_daemons, &signals)?;

    let waiter = Waiter::new(&args.request, &args.names, &signals);
    let client = waiter.connect(&url, args.ttl).await?;
    client.expect_no_more_locks();
    let (asked, mut granted) = (Instant::now(), None);
    let holding = async {
        let mut owner = database::owner(&client)?;
        let guard = lock(&client, &mut owner, &waiter, args).await?;
        granted = Some(Instant::now());
        // So that no command runs unrecorded. By the end of this wait, the record is at least on its way.
        let patience = TIME_TO_RECORD.min(guard.trusted_for() / 10);
        _ = timeout(patience, guard.until_recorded()).await;
        let variables = vec![
            ("MYLOCK_NAME".into(), guard.name().into()),
            ("MYLOCK_TOKEN".into(), guard.token().to_string()),
            ("MYLOCK_OWNER".into(), owner.id().into()),
        ];
        let limits = Limits {
            ttl: client.ttl(),
            grace: args.grace,
            max_hold: args.max_hold,
        };
        let outcome = supervise(variables, &guard, &limits, &signals, &mut watchdog).await;
        if watchdog.command_may_run() {
            std::mem::forget(guard);
            return outcome;
        }
        let outcome = match (outcome, guard.check()) {
            (Err(Failure::NotHeld(why)), _) => Err(Failure::NotHeld(why)),
            (_, Err(lost)) => Err(lost.into()),
            (outcome, Ok(())) => outcome,
        };
        let ending = ending(&outcome);
        guard.set_ending(ending);
        guard.set_exit_code(exit_code(&outcome).into());
        if args.release_on_failure && outcome.is_err() {
            clear_min_hold(&guard, &signals).await;
        }
        if ending != Ending::Lost {
            release(guard, &signals).await?;
        }
        outcome
    };
    let outcome = holding.await;
    if watchdog.command_may_run() {
        // Dropping the guard or the client would release. This way the lock lasts out its TTL.
        std::mem::forget(client);
    } else {
        database::close(client).await;
    }
    let waited = granted.unwrap_or_else(Instant::now) - asked;
    let held = granted.map(|at| format!(" and held the lock for {:.3?}", at.elapsed()));
    let (held, code) = (held.unwrap_or_default(), exit_code(&outcome));
    tracing::info!("waited {waited:.3?}{held}; exit code {code}");
    outcome
}

fn exit_code(outcome: &Result) -> u8 {
    outcome.as_ref().map_or_else(Failure::exit_code, |()| 0)
}

fn ending(outcome: &Result) -> Ending {
    match outcome {
        Ok(()) => Ending::Ok,
        Err(Failure::HeldTooLong) => Ending::Stopped,
        Err(Failure::NotHeld(_)) => Ending::Lost,
        Err(Failure::Library(error)) if error.kind() == ErrorKind::Lost => Ending::Lost,
        Err(_) => Ending::Failed,
    }
}

fn command(args: &Run) -> Result<Command> {
    let mut command;
    match (&args.script, args.command.split_first()) {
        (Some(script), _) => {
            command = Command::new("/bin/sh");
            command.arg("-c").arg(script);
        }
        (None, Some((program, arguments))) => {
            command = Command::new(program);
            command.args(arguments);
        }
        (None, None) => {
            return Err(Failure::Usage(
                "no command given; put it after `--`, as in `mylock run NAME -- COMMAND`, or use -c".into(),
            ));
        }
    }
    Ok(command)
}

async fn lock(
    client: &Client,
    owner: &mut Owner,
    waiter: &Waiter<'_>,
    args: &Run,
) -> Result<Guard> {
    let id = owner.id().to_owned();
    let mut locks = owner.multi(&args.names);
    if args.shared {
        locks = locks.shared();
    }
    if let Some(limit) = args.limit {
        locks = locks.limit(limit);
    }
    if let Some(min_hold) = args.min_hold {
        locks = locks.min_hold(min_hold);
    }
    if !args.no_history {
        locks = locks.recorded();
    }
    let locking = async {
        match waiter.patience() {
            Patience::AtMost(wait) => locks.try_lock_for(wait).await,
            Patience::ForEver => locks.lock().await.map(Some),
            Patience::None => locks.try_lock().await,
        }
    };
    waiter
        .wait(
            client,
            |claim: &Claim| claim.owner.as_ref() == Some(&id),
            locking,
        )
        .await
}

async fn clear_min_hold(guard: &Guard, signals: &Signals) {
    // The rest of the trust is for the release.
    let clearing = timeout(guard.trusted_for() / 2, guard.clear_min_hold());
    match signals.interrupt(clearing).await {
        Ok(Ok(Ok(()))) => {}
        // A break cuts the hold short by itself.
        Ok(Ok(Err(error))) if error.loss() == Some(Loss::Broken) => {}
        _ => stderr::say(
            "the database has not confirmed --release-on-failure, so the lock may stay for its minimum hold; `mylock break` ends that",
        ),
    }
}

/// Fails only if the lock had been lost. An outage that begins now does not undo a finished command.
async fn release(guard: Guard, signals: &Signals) -> Result {
    // Once trust has ended, the release would report a loss that the command never suffered.
    let patience = guard.trusted_for().mul_f64(0.9);
    match signals.interrupt(timeout(patience, guard.release())).await {
        Ok(Ok(Err(error))) if error.kind() == ErrorKind::Lost => return Err(error.into()),
        Ok(Ok(Ok(()))) | Err(_) => {}
        Ok(_) => stderr::say(
            "the database has not confirmed the release; the lock passes on when its TTL ends",
        ),
    }
    Ok(())
}
