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
    let HeldLock { name, token } = lock;
    let checking = database.with_client(async |client| {
        if client.holds(name, *token).await? {
            return Ok(Ok(()));
        }
        let runs = client.history().name(name).token(*token).read().await;
        Ok(Err(match runs.ok().and_then(|mut it| it.pop()?.breakage) {
            Some(it) => Failure::NotHeld(format!(
                "token {token} does not hold \"{name}\": it was broken {it}"
            )),
            None => Failure::wrong_token(name, *token),
        }))
    });
    checking.await?
}

pub fn print(claims: &[Claim], format: &Format) -> Result {
    if format.json {
        output::print_json(&claims.iter().map(JsonClaim::from).collect::<Vec<_>>())
    } else if claims.is_empty() {
        stderr::remark("no holders and no waiters");
        Ok(())
    } else {
        output::print(|out| output::write_claims(out, claims))
    }
}
