//! `list`, `show` and `check`.

use mylock::Claim;

use crate::args::{Database, Format, HeldLock};
use crate::failure::{Failure, Result};
use crate::output::{self, JsonClaim};
use crate::stderr;

pub async fn list(database: &Database, prefix: &str, format: &Format) -> Result {
    print(
        &database
            .with_client(async |client| client.list(prefix).await)
            .await?,
        format,
    )
}

pub async fn show(database: &Database, name: &str, format: &Format) -> Result {
    print(
        &database
            .with_client(async |client| client.queue(name).await)
            .await?,
        format,
    )
}

pub async fn check(database: &Database, lock: &HeldLock) -> Result {
    let holds = database.with_client(async |client| client.holds(&lock.name, lock.token).await);
    holds
        .await?
        .then_some(())
        .ok_or_else(|| Failure::wrong_token(&lock.name, lock.token))
}

fn print(claims: &[Claim], format: &Format) -> Result {
    if format.json {
        output::print_json(&claims.iter().map(JsonClaim::from).collect::<Vec<_>>())
    } else if claims.is_empty() {
        stderr::remark("no holders and no waiters");
        Ok(())
    } else {
        output::print_claims(claims)
    }
}
