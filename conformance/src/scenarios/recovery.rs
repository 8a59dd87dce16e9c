//! G6 and G3: a client or a server dies.

use std::time::Instant;

use mylock_testkit::Server;

use crate::case::Case;
use crate::client::Expect;
use crate::scenario::{EVERY_FACE, MUTEX, scenarios};
use crate::site::{LONG_TTL, RECOVERY, SHORT_TTL};

scenarios! {
    g3_a_lock_and_its_tokens_survive_a_crash_of_the_server: MUTEX.on_both_vendors(),
    g6_a_killed_holders_lock_passes_on_within_its_ttl_and_a_second: EVERY_FACE,
}

async fn g3_a_lock_and_its_tokens_survive_a_crash_of_the_server(case: &Case) {
    let server = Server::builder(case.site.store()).stepping_clock();
    let server = server.start().await;
    let case = case.moved_to(server.database().await).await;
    let (holder, next) = case.pair().await;
    let old = holder.take(&holder.spec_of("old")).await;
    let old_token = old.token();
    old.release().await.unwrap();
    let held = holder.lock().await;
    let waiter = case.enqueue(&next).await;
    let tokens = case.tokens().await;

    server.kill();
    // With the clock behind, only the counters can keep tokens rising.
    server.set_clock_offset(-3600.0);
    server.restart().await;
    assert!(holder.take(&holder.spec_of("old")).await.token() > old_token);
    assert_eq!(case.tokens().await, tokens);
    held.release().await.unwrap();
    assert_eq!(waiter.granted().await.token(), tokens[1]);
}

async fn g6_a_killed_holders_lock_passes_on_within_its_ttl_and_a_second(case: &Case) {
    let (holder, next) = tokio::join!(case.client(SHORT_TTL), case.client(LONG_TTL));
    let old = holder.lock().await;
    holder.kill();
    let killed = Instant::now();

    let held = next.lock().await;
    let waited = killed.elapsed();
    assert!(waited < SHORT_TTL + RECOVERY, "{waited:?}");
    assert!(held.token() > old.token());
}
