//! What a waiter says about the queue: the live line on a terminal, and why a lock is busy.

use std::convert::Infallible;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use mylock::{Claim, ClaimState, Client};
use tokio::time::{sleep, timeout};

use crate::{duration, stderr, supervise};

/// An uncontended lock is granted sooner, and so costs no extra query.
const FIRST_DRAW: Duration = Duration::from_millis(250);
const REDRAW: Duration = Duration::from_secs(1);
/// A query can cost a login, so a place that is far back, or stays the same, is looked up less and less often.
const SLOWEST_QUERY: Duration = Duration::from_secs(8);
const PER_WAITER: Duration = Duration::from_millis(100);
const QUERY_PATIENCE: Duration = Duration::from_secs(1);

/// Keeps the line up to date until this future is dropped. `is_ours` finds the waiter's own claims.
pub async fn keep(
    client: &Client,
    names: &[String],
    is_ours: impl Fn(&Claim) -> bool,
) -> Infallible {
    struct Erase;
    impl Drop for Erase {
        fn drop(&mut self) {
            stderr::erase_live();
        }
    }

    if !io::stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|term| term == "dumb") {
        return std::future::pending().await;
    }
    let _erase = Erase;
    let started = Instant::now();
    sleep(FIRST_DRAW).await;
    let (mut known, mut query_at, mut pause) = (None, started, Duration::ZERO);
    loop {
        if !supervise::in_background() {
            if Instant::now() >= query_at {
                let found = timeout(QUERY_PATIENCE, place(client, names, &is_ours)).await;
                let found = found.ok().and_then(Result::ok);
                let ahead = found.as_ref().map_or(0, |(ahead, _)| *ahead);
                pause = if found == known {
                    pause + REDRAW
                } else {
                    Duration::ZERO
                };
                pause = pause
                    .max(PER_WAITER.saturating_mul(ahead))
                    .min(SLOWEST_QUERY);
                (known, query_at) = (found, Instant::now() + pause);
            }
            let place = known
                .as_ref()
                .map_or("for the database", |(_, place)| place);
            stderr::show_live(&format!(
                "waiting {} {place}",
                duration::show(started.elapsed())
            ));
        }
        sleep(REDRAW).await;
    }
}

/// How many wait ahead, and the words for that.
async fn place(
    client: &Client,
    names: &[String],
    is_ours: impl Fn(&Claim) -> bool,
) -> mylock::Result<(u32, String)> {
    for name in names {
        let queue = client.queue(name).await?;
        if let Some(ahead) = queue
            .iter()
            .filter(|claim| is_waiting(claim))
            .position(&is_ours)
        {
            let (number, holders) = (ahead + 1, holders(&queue));
            let words = format!("for \"{name}\", number {number} in line{holders}");
            return Ok((ahead.try_into().unwrap_or(u32::MAX), words));
        }
    }
    Ok((0, "for the database to grant the lock".into()))
}

/// Names the first lock that has a claim on it, and who holds that.
pub async fn why_busy(client: &Client, names: &[String]) -> String {
    let look = async {
        for name in names {
            let queue = client.queue(name).await.ok()?;
            if !queue.is_empty() {
                return Some(format!("\"{name}\" is busy{}", holders(&queue)));
            }
        }
        None
    };
    let found = timeout(QUERY_PATIENCE, look).await.ok().flatten();
    found.unwrap_or_else(|| format!("\"{}\" was busy", names.join("\" or \"")))
}

fn is_waiting(claim: &Claim) -> bool {
    matches!(claim.state, ClaimState::Waiting)
}

fn holders(queue: &[Claim]) -> String {
    let mut holders = queue.iter().filter(|claim| !is_waiting(claim));
    match (holders.next(), holders.count()) {
        (None, _) => String::new(),
        (Some(only), 0) => format!(", held by {}", only.holder),
        (Some(first), others) => format!(", held by {} and {others} more", first.holder),
    }
}
