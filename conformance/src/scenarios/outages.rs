//! A client rides out connections that die, and outages that end.

use std::time::Instant;

use tokio::time::sleep;

use crate::adapter::Wait;
use crate::calls;
use crate::case::Case;
use crate::client::{Expect, assert_error, until_lost};
use crate::scenario::{MUTEX, ONE_AND_SEVERAL, scenarios};
use crate::site::{LONG_TTL, SHORT_TTL};

scenarios! {
    a_connection_that_falls_silent_is_replaced_within_the_ttl: MUTEX.on_servers(),
    g7_a_guard_dropped_during_an_outage_is_released_after_it: MUTEX.on_servers(),
    a_cut_connection_costs_neither_the_lock_nor_a_place: MUTEX.on_servers(),
    a_waiter_whose_lease_ran_out_queues_again: ONE_AND_SEVERAL.on_servers(),
    a_batch_that_keeps_failing_costs_no_lock: MUTEX.on_servers(),
}

async fn a_connection_that_falls_silent_is_replaced_within_the_ttl(case: &Case) {
    let ttl = 2 * SHORT_TTL;
    let (client, proxy) = case.proxied(ttl).await;
    let held = client.lock().await;
    proxy.blackhole_existing();
    sleep(ttl).await;
    held.release().await.unwrap();
}

async fn g7_a_guard_dropped_during_an_outage_is_released_after_it(case: &Case) {
    let (client, proxy) = case.proxied(LONG_TTL).await;
    let dropped = client.lock().await;
    proxy.refuse();
    drop(dropped);
    let tried = client.request(&client.spec_of("other"), Wait::Never);
    assert_error(tried.outcome().await, "unavailable");
    proxy.heal();
    case.until_claims_are(0).await;
}

async fn a_cut_connection_costs_neither_the_lock_nor_a_place(case: &Case) {
    let (client, proxy) = case.proxied(SHORT_TTL).await;
    let held = client.lock().await;
    let waiter = case.enqueue(&client).await;
    let tokens = case.tokens().await;
    for _ in 0..3 {
        proxy.cut();
        sleep(SHORT_TTL / 2).await;
    }
    assert_eq!(case.tokens().await, tokens);
    held.release().await.unwrap();
    assert_eq!(waiter.granted().await.token(), tokens[1]);
}

async fn a_waiter_whose_lease_ran_out_queues_again(case: &Case) {
    let (holder, (client, proxy)) = tokio::join!(case.client(LONG_TTL), case.proxied(SHORT_TTL));
    let held = holder.lock().await;
    let sentinel = client.take(&client.spec_of("other")).await;
    let waiter = case.enqueue(&client).await;
    let first_place = case.tokens().await[1];
    proxy.refuse();
    until_lost(&sentinel).await;
    held.release().await.unwrap();

    proxy.heal();
    let held = waiter.granted().await;
    assert!(held.token() > first_place);
    assert_eq!(case.tokens().await, [held.token()]);
    held.release().await.unwrap();
}

async fn a_batch_that_keeps_failing_costs_no_lock(case: &Case) {
    let ttl = 2 * SHORT_TTL;
    let (client, proxy) = case.proxied(ttl).await;
    let bystander = client.take(&client.spec_of("other")).await;
    let until = Instant::now() + ttl;
    // More traps than a client can spring, if it pauses between its attempts.
    for _ in 0..1000 {
        proxy.lose_reply_to(move |sql: &str| Instant::now() < until && calls::join(sql));
    }
    let held = client.lock().await;
    assert!(Instant::now() >= until);
    bystander.check().await.unwrap();
    assert_eq!(case.tokens().await, [held.token()]);
}
