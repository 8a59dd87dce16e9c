//! `acquire`, `renew` and `release`.

use std::io;
use std::slice;
use std::time::Duration;

use mylock::{Claim, Client};

use crate::args::{Acquire, Database, HeldLock, Release};
use crate::failure::{Failure, Result};
use crate::supervise::Signals;
use crate::waiting::{Patience, Waiter};
use crate::{database, output};

pub async fn acquire(database: &Database, args: &Acquire) -> Result {
    let url = database.url()?;
    let signals = Signals::catch()?;
    let waiter = Waiter::new(&args.request, slice::from_ref(&args.name), &signals);
    let client = waiter.connect(&url, None).await?;
    let result = take_and_print(&client, &waiter, args).await;
    database::close(client).await;
    result
}

async fn take_and_print(client: &Client, waiter: &Waiter<'_>, args: &Acquire) -> Result {
    let detached = database::owner(client)?.detached(&args.name, args.ttl);
    let locking = async {
        match waiter.patience() {
            Patience::None => detached.try_lock().await,
            Patience::AtMost(wait) => detached.try_lock_for(wait).await,
            Patience::ForEver => detached.lock().await.map(Some),
        }
    };
    let is_ours = |claim: &Claim| claim.holder == client.holder();
    let lock = waiter.wait(client, is_ours, locking).await?;
    let Err(failure) = output::print_text(&lock.token().to_string()) else {
        return Ok(());
    };
    // Nobody has learnt the token, so nobody would release the lock.
    lock.release().await?;
    Err(match failure {
        Failure::OutputClosed => Failure::os("cannot print the token")(io::ErrorKind::BrokenPipe),
        other => other,
    })
}

pub async fn renew(database: &Database, lock: &HeldLock, ttl: Option<Duration>) -> Result {
    let renewing = database.with_client(async |client| {
        let lock = client.detached_lock(&lock.name, lock.token);
        match ttl {
            Some(ttl) => lock.renew_for(ttl).await,
            None => lock.renew().await,
        }
    });
    renewing.await
}

pub async fn release(database: &Database, args: &Release) -> Result {
    let releasing = database.with_client(async |client| match (args.token, &args.holder) {
        (Some(token), _) => client.detached_lock(&args.name, token).release().await,
        (None, holder) => {
            client
                .release_by_holder(&args.name, holder.as_deref().unwrap_or_default())
                .await
        }
    });
    releasing.await
}
