//! `history NAME --expect-success-within D`: one line and an exit code, for any monitor.

use std::time::Duration;

use mylock::{Claim, ClaimKind, ClaimState, Client, Job, Outcome};

use super::holds;
use crate::args::Database;
use crate::failure::{Failure, Result};
use crate::sanitize::printable;
use crate::{duration, output};

pub async fn within(database: &Database, name: &str, span: Duration) -> Result {
    let reading = database.with_client(async |client| {
        let job = client.job(name).await?;
        let since_success = job.as_ref().and_then(|job| job.since_success);
        let mut facts = vec![last_success(client, job.as_ref()).await?];
        facts.extend(job.as_ref().and_then(last_mishap));
        facts.push(holders(client, &client.queue(name).await?).await?);
        Ok((since_success.is_some_and(|since| since <= span), facts))
    });
    let (is_in_time, facts) = reading.await?;
    let verdict = if is_in_time { "OK" } else { "OVERDUE" };
    let line = format!("{verdict}: \"{name}\" {}", facts.join("; "));
    let printed = output::print_text(&printable(&line));
    // A closed stdout must not turn the alarm into a success.
    if is_in_time {
        printed
    } else {
        Err(Failure::Overdue)
    }
}

async fn last_success(client: &Client, job: Option<&Job>) -> mylock::Result<String> {
    let success = job.and_then(|job| job.succeeded_at.zip(job.since_success));
    Ok(match success {
        Some((time, since)) => format!(
            "last succeeded {} ago, at {}",
            duration::brief(since),
            output::local_time(time, "%F %T %Z")
        ),
        None => format!(
            "has no success in the history, which keeps runs for {}",
            duration::brief(client.status().await?.keep_history)
        ),
    })
}

fn last_mishap(job: &Job) -> Option<String> {
    let run = job.last_run.as_ref()?;
    let ending = match run.outcome {
        Outcome::Ok => return None,
        Outcome::Failed | Outcome::Expired => run.outcome.as_str().to_owned(),
        other => format!("was {}", other.as_str()),
    };
    Some(match run.exit_code {
        Some(code) => format!("its last run {ending} (exit code {code})"),
        None => format!("its last run {ending}"),
    })
}

async fn holders(client: &Client, queue: &[Claim]) -> mylock::Result<String> {
    let mut at_work = queue.iter().filter(|claim| holds::is_at_work(claim));
    if let Some(first) = at_work.next() {
        let span = duration::brief(holds::held_for(client, first).await?);
        return Ok(match at_work.count() {
            0 => format!("held by {} for {span}", first.holder),
            others => format!("held by {} for {span}, and by {others} more", first.holder),
        });
    }
    let remainders = queue
        .iter()
        .filter(|claim| claim.state == ClaimState::Held && claim.kind == ClaimKind::MinHold);
    let left = remainders.filter_map(|claim| claim.expires_in).max();
    Ok(match left.map(duration::brief) {
        Some(left) => format!("nobody holds it now, but a minimum hold has {left} left"),
        None => "nobody holds it now".into(),
    })
}
