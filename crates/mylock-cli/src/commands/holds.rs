//! Who is at work under a lock, and for how long.

use std::time::Duration;

use mylock::{Claim, ClaimKind, ClaimState, Client};

/// What is left of a minimum hold keeps others out, but nobody is at work under it.
pub fn is_at_work(claim: &Claim) -> bool {
    claim.state == ClaimState::Held && claim.kind != ClaimKind::MinHold
}

/// The time since the grant. Only the history knows that, so an unrecorded hold includes its wait.
pub async fn held_for(client: &Client, claim: &Claim) -> mylock::Result<Duration> {
    let history = client.history().name(&claim.name).token(claim.token);
    let run = history.read().await?.pop();
    let waited = run.and_then(|run| run.granted_at.duration_since(claim.since).ok());
    Ok(claim.age.saturating_sub(waited.unwrap_or_default()))
}
