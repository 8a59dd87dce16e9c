//! Lost replies, late requests, and connections and servers that die.

use std::time::Duration;

use mylock::{ErrorKind, Loss};
use mylock_testkit::{Direction, Server, Store, all_servers, both_vendors};
use tokio::time::sleep;

use crate::support::{
    BATCH, LONG_TTL, SHORT_TTL, Site, Waiter, assert_error, assert_lost, request, soon, with_ttl,
};

all_servers!(
    g7_a_lost_reply_gives_one_claim_and_no_error,
    g8_a_lost_reply_to_a_refused_try_is_still_busy,
    g7_a_request_cancelled_while_its_outcome_is_unknown_leaves_no_claim,
    late_copies_of_old_calls_change_nothing,
    g7_a_first_call_that_arrives_after_its_lease_ended_brings_no_claim_back,
    g2_a_server_that_forgot_a_call_ends_the_lease,
    g2_trust_counts_from_when_a_renewal_was_sent,
    a_waiter_whose_lease_ran_out_queues_again,
    a_cut_connection_costs_neither_the_lock_nor_a_place,
    a_connection_that_falls_silent_is_replaced_within_the_ttl,
    g8_a_silent_server_is_an_error_and_never_busy,
    g7_a_guard_dropped_during_an_outage_is_released_after_it,
);
both_vendors!(g3_a_lock_and_its_tokens_survive_a_crash_of_the_server);

async fn g7_a_lost_reply_gives_one_claim_and_no_error(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let mut traps = vec![
        proxy.lose_reply_to("mylock_open"),
        proxy.lose_reply_to(BATCH),
    ];
    let locked = client.mutex("a").lock().await.unwrap();
    assert_eq!(site.tokens("a").await, [locked.token()]);

    // Twice in a row, so that the repeat is repeated.
    traps.extend([proxy.lose_reply_to(BATCH), proxy.lose_reply_to(BATCH)]);
    let tried = client.multi(["b", "c"]).try_lock().await.unwrap().unwrap();
    assert_eq!(site.tokens("b").await, [tried.token()]);

    traps.push(proxy.lose_reply_to(BATCH));
    locked.release().await.unwrap();
    assert!(site.queue("a").await.is_empty());
    assert!(traps.iter().all(|trap| trap.has_caught()));
}

async fn g8_a_lost_reply_to_a_refused_try_is_still_busy(store: Store) {
    let site = Site::new(store).await;
    let held = site.client().await.mutex("a").lock().await.unwrap();
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let trap = proxy.lose_reply_to(BATCH);
    assert!(client.multi(["a", "b"]).try_lock().await.unwrap().is_none());
    assert!(trap.has_caught());

    let mut trap = proxy.lose_reply_to(BATCH);
    let waiter = Waiter::spawn(request!(client.mutex("a").lock()));
    trap.caught().await;
    waiter.assert_keeps_waiting().await;
    held.release().await.unwrap();
    let guard = waiter.granted().await;
    assert_eq!(site.tokens("a").await, [guard.token()]);
}

async fn g7_a_request_cancelled_while_its_outcome_is_unknown_leaves_no_claim(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let _opens_the_lease = client.mutex("other").lock().await.unwrap();
    proxy.blackhole(Direction::ToClient);
    drop(site.enqueue("a", request!(client.mutex("a").lock())).await);
    proxy.heal();
    site.until_queue_is("a", 0).await;
}

async fn late_copies_of_old_calls_change_nothing(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    for names in [&["a"][..], &["a", "b"]] {
        let guard = client.multi(names.to_vec()).lock().await.unwrap();
        guard.release().await.unwrap();
    }
    let old_calls = proxy.requests(BATCH);
    assert_eq!(old_calls.len(), 4);
    let guard = client.mutex("a").lock().await.unwrap();

    let tables = "SELECT * FROM mylock_lease; SELECT * FROM mylock_claim";
    let before = site.rows(tables).await;
    for call in old_calls {
        site.execute(&call.sql).await;
        assert_eq!(site.rows(tables).await, before, "after {}", call.sql);
    }
    guard.release().await.unwrap();
}

async fn g7_a_first_call_that_arrives_after_its_lease_ended_brings_no_claim_back(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let mut trap = proxy.hold(BATCH);
    let waiter = Waiter::spawn(request!(client.mutex("a").lock()));
    trap.caught().await;
    proxy.cut();
    waiter.granted().await.release().await.unwrap();
    client.close().await.unwrap();

    assert!(!trap.deliver().await.is_empty());
    for request in proxy.requests("CALL mylock_") {
        site.execute(&request.sql).await;
        assert!(site.queue("a").await.is_empty(), "after {}", request.sql);
    }
}

async fn g2_a_server_that_forgot_a_call_ends_the_lease(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let first = client.mutex("a").lock().await.unwrap();
    let second = client.mutex("b").lock().await.unwrap();
    site.execute(
        "UPDATE mylock_lease SET seq = seq - 1; DELETE FROM mylock_claim WHERE name = 'b'",
    )
    .await;

    let third = soon("a new lease serves", client.mutex("c").lock()).await;
    assert_lost(first.check(), Loss::Forgotten);
    assert_lost(second.check(), Loss::Forgotten);
    third.unwrap().release().await.unwrap();
}

async fn g2_trust_counts_from_when_a_renewal_was_sent(store: Store) {
    const DELAY: Duration = Duration::from_secs(1);
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    proxy.delay(Direction::ToClient, DELAY);
    let guard = client.mutex("a").lock().await.unwrap();
    assert!(guard.trusted_for() <= LONG_TTL - LONG_TTL / 10 - DELAY);
    proxy.heal();
}

async fn a_waiter_whose_lease_ran_out_queues_again(store: Store) {
    let site = Site::new(store).await;
    let held = site.client().await.mutex("a").lock().await.unwrap();
    let (client, proxy) = site.proxied(with_ttl(SHORT_TTL)).await;
    let sentinel = client.mutex("b").lock().await.unwrap();
    let waiter = site.enqueue("a", request!(client.mutex("a").lock())).await;
    let first_place = site.tokens("a").await[1];
    proxy.refuse();
    soon("the lease runs out", sentinel.lost()).await;
    held.release().await.unwrap();

    proxy.heal();
    let guard = waiter.granted().await;
    assert!(guard.token() > first_place);
    assert_eq!(site.tokens("a").await, [guard.token()]);
    guard.release().await.unwrap();
}

async fn a_cut_connection_costs_neither_the_lock_nor_a_place(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(SHORT_TTL)).await;
    let guard = client.mutex("a").lock().await.unwrap();
    let waiter = site.enqueue("a", request!(client.mutex("a").lock())).await;
    let tokens = site.tokens("a").await;
    for _ in 0..3 {
        proxy.cut();
        sleep(SHORT_TTL / 2).await;
    }
    assert_eq!(site.tokens("a").await, tokens);
    guard.release().await.unwrap();
    assert_eq!(waiter.granted().await.token(), tokens[1]);
}

async fn a_connection_that_falls_silent_is_replaced_within_the_ttl(store: Store) {
    let ttl = 2 * SHORT_TTL;
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(ttl)).await;
    let guard = client.mutex("a").lock().await.unwrap();
    proxy.blackhole_existing();
    sleep(ttl).await;
    guard.release().await.unwrap();
}

async fn g8_a_silent_server_is_an_error_and_never_busy(store: Store) {
    let site = Site::new(store).await;
    let _held = site.client().await.mutex("held").lock().await.unwrap();
    let (client, proxy) = site.proxied(with_ttl(SHORT_TTL)).await;
    let waiting = request!(client.mutex("held").try_lock_for(2 * SHORT_TTL));
    let waiting = site.enqueue("held", waiting).await;
    proxy.blackhole(Direction::Both);

    let tried = Waiter::spawn(request!(client.mutex("a").try_lock()));
    let timed = Waiter::spawn(request!(
        client.mutex("b").try_lock_for(Duration::from_millis(100))
    ));
    let listed = Waiter::spawn(request!(client.list("")));
    for outcome in [tried, timed, waiting] {
        assert_error(outcome.outcome().await, ErrorKind::Unavailable, &[]);
    }
    assert_error(listed.outcome().await, ErrorKind::Unavailable, &[]);
}

async fn g7_a_guard_dropped_during_an_outage_is_released_after_it(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let dropped = client.mutex("a").lock().await.unwrap();
    proxy.refuse();
    drop(dropped);
    let tried = client.mutex("b").try_lock().await;
    assert_error(tried, ErrorKind::Unavailable, &[]);
    proxy.heal();
    site.until_no_claim_is_left().await;
}

async fn g3_a_lock_and_its_tokens_survive_a_crash_of_the_server(store: Store) {
    let server = Server::builder(store).stepping_clock().start().await;
    let site = Site::install(server.database().await).await;
    let (holder, next) = (site.client().await, site.client().await);
    let old = holder.mutex("old").lock().await.unwrap();
    let old_token = old.token();
    old.release().await.unwrap();
    let guard = holder.mutex("a").lock().await.unwrap();
    let waiter = site.enqueue("a", request!(next.mutex("a").lock())).await;
    let tokens = site.tokens("a").await;

    server.kill();
    // With the clock behind, only the counters can keep tokens rising.
    server.set_clock_offset(-3600.0);
    server.restart().await;
    assert!(holder.mutex("old").lock().await.unwrap().token() > old_token);
    assert_eq!(site.tokens("a").await, tokens);
    guard.release().await.unwrap();
    assert_eq!(waiter.granted().await.token(), tokens[1]);
}
