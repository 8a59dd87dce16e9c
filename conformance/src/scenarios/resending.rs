//! A call whose reply is lost is sent again, and the server may get any call twice, or late.

use mylock_testkit::Database;

use crate::adapter::Wait;
use crate::calls;
use crate::case::Case;
use crate::client::Expect;
use crate::scenario::{MUTEX, ONE_AND_SEVERAL, scenarios};
use crate::site::LONG_TTL;

scenarios! {
    g7_a_lost_reply_gives_one_claim_and_no_error: ONE_AND_SEVERAL.on_servers(),
    g8_a_lost_reply_to_a_refused_try_is_still_busy: ONE_AND_SEVERAL.on_servers(),
    g8_a_lost_refusal_is_not_made_up_once_the_lock_is_free: ONE_AND_SEVERAL.on_servers(),
    late_copies_of_old_calls_change_nothing: ONE_AND_SEVERAL.on_servers(),
    g7_a_first_call_that_arrives_after_its_lease_ended_brings_no_claim_back: MUTEX.on_servers(),
    g2_a_server_that_forgot_a_call_ends_the_lease: MUTEX.on_servers(),
}

async fn g7_a_lost_reply_gives_one_claim_and_no_error(case: &Case) {
    let (client, proxy) = case.proxied(LONG_TTL).await;
    let mut traps = vec![
        proxy.lose_reply_to(calls::open),
        proxy.lose_reply_to(calls::join),
    ];
    let locked = client.lock().await;
    assert_eq!(case.tokens().await, [locked.token()]);

    // Twice in a row, so that the repeat is repeated.
    traps.extend([(); 2].map(|()| proxy.lose_reply_to(calls::join)));
    let other = client.spec_of("other");
    let tried = client.request(&other, Wait::Never).granted().await;
    assert_eq!(case.tokens_of(&other.names[0]).await, [tried.token()]);

    traps.push(proxy.lose_reply_to(calls::leave));
    locked.release().await.unwrap();
    assert!(case.queue().await.is_empty());
    assert!(traps.iter().all(|trap| trap.has_caught()));
}

async fn g8_a_lost_reply_to_a_refused_try_is_still_busy(case: &Case) {
    let (holder, (client, proxy)) = tokio::join!(case.client(LONG_TTL), case.proxied(LONG_TTL));
    let held = holder.lock().await;
    let trap = proxy.lose_reply_to(calls::join);
    assert!(client.is_refused().await);
    assert!(trap.has_caught());

    let mut trap = proxy.lose_reply_to(calls::join);
    let waiter = client.ask(Wait::Forever);
    trap.caught().await;
    waiter.assert_keeps_waiting().await;
    held.release().await.unwrap();
    let held = waiter.granted().await;
    assert_eq!(case.tokens().await, [held.token()]);
}

/// A refused try leaves no row, so the server cannot tell the repeat why there is none.
async fn g8_a_lost_refusal_is_not_made_up_once_the_lock_is_free(case: &Case) {
    let (holder, (client, proxy)) = tokio::join!(case.client(LONG_TTL), case.proxied(LONG_TTL));
    let held = holder.lock().await;
    proxy.lose_reply_to(calls::join);
    let mut repeat = proxy.hold(calls::join);
    let tried = client.ask(Wait::Never);
    repeat.caught().await;
    held.release().await.unwrap();
    proxy.cut();
    let held = tried.granted().await;
    assert_eq!(case.tokens().await, [held.token()]);
}

async fn late_copies_of_old_calls_change_nothing(case: &Case) {
    let (client, proxy) = case.proxied(LONG_TTL).await;
    for _ in 0..2 {
        client.lock().await.release().await.unwrap();
    }
    let old_calls = proxy.requests(calls::numbered);
    assert!(old_calls.len() >= 4);
    let held = client.lock().await;

    let lease = format!("mylock_lease WHERE holder = '{}'", case.name);
    let claims = format!("mylock_claim WHERE lease_id IN (SELECT id FROM {lease})");
    let tables = format!("SELECT * FROM {lease}; SELECT * FROM {claims} ORDER BY name");
    let before = case.site.rows(&tables).await;
    for call in old_calls {
        case.site.execute(&call.sql).await;
        assert_eq!(case.site.rows(&tables).await, before, "after {}", call.sql);
    }
    held.release().await.unwrap();
}

async fn g7_a_first_call_that_arrives_after_its_lease_ended_brings_no_claim_back(case: &Case) {
    let (client, proxy) = case.proxied(LONG_TTL).await;
    let mut trap = proxy.hold(calls::join);
    let waiter = client.ask(Wait::Forever);
    trap.caught().await;
    proxy.cut();
    waiter.granted().await.release().await.unwrap();
    client.close().await.unwrap();

    assert!(!trap.deliver().await.is_empty());
    for request in proxy.requests(calls::any) {
        case.site.execute(&request.sql).await;
        assert!(case.queue().await.is_empty(), "after {}", request.sql);
    }
}

async fn g2_a_server_that_forgot_a_call_ends_the_lease(case: &Case) {
    let case = case.moved_to(Database::new(case.site.store()).await).await;
    let client = case.client(LONG_TTL).await;
    let first = client.take(&client.spec_of("a")).await;
    let second = client.take(&client.spec_of("b")).await;
    let forget =
        "UPDATE mylock_lease SET seq = seq - 1; DELETE FROM mylock_claim WHERE name LIKE '%b'";
    case.site.execute(forget).await;

    let third = client.take(&client.spec_of("c")).await;
    client.assert_lost(first.check().await, "forgotten");
    client.assert_lost(second.check().await, "forgotten");
    third.release().await.unwrap();
}
