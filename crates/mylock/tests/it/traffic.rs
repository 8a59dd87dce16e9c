//! What a client sends: batches, wake locks, and nothing when it is idle.

use std::time::Duration;

use futures_util::future::join_all;
use mylock_testkit::{Direction, Store, all_servers, eventually};
use tokio::time::sleep;

use crate::support::{
    BATCH, LONG_TTL, SHORT_TTL, Site, WAIT, Waiter, cycle, request, soon, with_ttl,
};

all_servers!(
    many_requests_share_a_call,
    a_lone_cycle_is_two_calls,
    a_first_call_sweeps_if_a_lease_has_expired,
    a_renewal_is_no_longer_for_many_locks,
    a_client_without_claims_sends_nothing,
    a_waiter_blocks_on_the_wake_lock_and_does_not_poll,
    a_waiter_far_from_the_head_opens_no_wait_connection,
    max_connections_bounds_the_wait_connections_and_every_waiter_is_still_served,
    g1_a_wake_lock_that_goes_without_a_release_grants_nothing,
    a_wait_on_a_wake_lock_that_nobody_holds_leaves_the_claim_unlocked,
);

async fn many_requests_share_a_call(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    proxy.delay(Direction::ToClient, Duration::from_millis(100));
    let locks = (0..200).map(async |n| client.mutex(n.to_string()).lock().await.unwrap());
    let guards = join_all(locks).await;
    for released in join_all(guards.into_iter().map(|guard| guard.release())).await {
        released.unwrap();
    }
    let calls = proxy.requests(BATCH).len();
    assert!(calls <= 10, "{calls} calls for 400 requests");
}

async fn a_lone_cycle_is_two_calls(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    cycle(&client, "a").await;
    proxy.take_requests();
    cycle(&client, "a").await;
    let sent = proxy.take_requests();
    assert_eq!(sent.len(), 2, "{sent:#?}");
}

async fn a_first_call_sweeps_if_a_lease_has_expired(store: Store) {
    let site = Site::new(store).await;
    site.abandon(&["forgotten"]).await;
    let _guard = site.client().await.mutex("a").lock().await.unwrap();
    assert!(site.onlooker.list("forgotten").await.unwrap().is_empty());
}

async fn a_renewal_is_no_longer_for_many_locks(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(SHORT_TTL)).await;
    let guard = client
        .multi((0..300).map(|n| n.to_string()))
        .lock()
        .await
        .unwrap();
    proxy.take_requests();
    eventually("it renews twice", async || proxy.requests(BATCH).len() >= 2).await;
    let renewal = proxy.requests(BATCH).pop().unwrap().sql;
    assert!(renewal.len() < 200, "{renewal}");
    guard.check().unwrap();
}

async fn a_client_without_claims_sends_nothing(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(SHORT_TTL)).await;
    assert_eq!(site.number("SELECT COUNT(*) FROM mylock_lease").await, 0);
    cycle(&client, "a").await;
    proxy.take_requests();
    sleep(SHORT_TTL + Duration::from_secs(1)).await;
    let sent = proxy.take_requests();
    assert!(sent.is_empty(), "{sent:#?}");

    // Its old lease has run out meanwhile, which is nobody's loss.
    let guard = client.mutex("a").try_lock().await.unwrap().unwrap();
    guard.release().await.unwrap();
}

async fn a_waiter_blocks_on_the_wake_lock_and_does_not_poll(store: Store) {
    let site = Site::new(store).await;
    let held = site.client().await.mutex("a").lock().await.unwrap();
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let waiter = site.enqueue("a", request!(client.mutex("a").lock())).await;
    let blocked = "SELECT COUNT(*) FROM information_schema.PROCESSLIST
        WHERE db = DATABASE() AND state = 'User lock'";
    eventually("it blocks", async || site.number(blocked).await == 1).await;
    proxy.take_requests();
    sleep(Duration::from_secs(2)).await;
    let sent = proxy.take_requests();
    assert!(sent.len() <= 12, "{sent:#?}");

    held.release().await.unwrap();
    drop(waiter.granted().await);
}

async fn a_waiter_far_from_the_head_opens_no_wait_connection(store: Store) {
    let site = Site::new(store).await;
    let crowd = site.client().await;
    let _held = crowd.mutex("a").lock().await.unwrap();
    let _ahead: Vec<_> = (0..40)
        .map(|_| Waiter::spawn(request!(crowd.mutex("a").lock())))
        .collect();
    site.until_queue_is("a", 41).await;

    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let waiter = site.enqueue("a", request!(client.mutex("a").lock())).await;
    waiter.assert_keeps_waiting().await;
    assert_eq!(proxy.connections_accepted(), 1);
}

async fn max_connections_bounds_the_wait_connections_and_every_waiter_is_still_served(
    store: Store,
) {
    let site = Site::new(store).await;
    let holder = site.client().await;
    for (option, most) in [
        ("&max-connections=1", 1),
        ("&max-connections=2", 2),
        ("", 4),
    ] {
        let proxy = site.proxy();
        let url = site.url_via(&proxy) + option;
        let client = with_ttl(LONG_TTL).connect(&url).await.unwrap();
        let mut pairs = Vec::new();
        for name in ["a", "b", "c", "d", "e", "f"] {
            let held = holder.mutex(name).lock().await.unwrap();
            pairs.push((
                held,
                site.enqueue(name, request!(client.mutex(name).lock()))
                    .await,
            ));
        }
        eventually("it opens its wait connections", async || {
            proxy.connections_open() == most
        })
        .await;
        while let Some((held, waiter)) = pairs.pop() {
            held.release().await.unwrap();
            waiter.granted().await.release().await.unwrap();
        }
        assert_eq!(proxy.connections_accepted(), most as u64);
    }
}

async fn g1_a_wake_lock_that_goes_without_a_release_grants_nothing(store: Store) {
    let site = Site::new(store).await;
    let (holder, holders_proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let held = holder.mutex("a").lock().await.unwrap();
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let waiter = site.enqueue("a", request!(client.mutex("a").lock())).await;
    eventually("it blocks", async || !proxy.requests(WAIT).is_empty()).await;

    holders_proxy.cut();
    proxy.take_requests();
    sleep(Duration::from_secs(2)).await;
    assert!(waiter.is_waiting());
    let sent = proxy.take_requests().len();
    assert!(
        sent < 100,
        "{sent} requests: it spins on the open wake lock"
    );
    held.release().await.unwrap();
    drop(waiter.granted().await);
}

/// A release takes any lock on its claim for a fence, and tries again only much later.
async fn a_wait_on_a_wake_lock_that_nobody_holds_leaves_the_claim_unlocked(store: Store) {
    let site = Site::new(store).await;
    let (holder, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let held = holder.mutex("a").lock().await.unwrap();
    proxy.refuse();
    let silent =
        "SELECT IS_FREE_LOCK(CONCAT('mylock:', lease_id, ':', claim_id)) FROM mylock_claim";
    eventually("its wake lock is gone", async || {
        site.number(silent).await == 1
    })
    .await;

    let waiting = site.client().await;
    let _waiter = site.enqueue("a", request!(waiting.mutex("a").lock())).await;
    let lock_holder = format!(
        "SELECT 1 FROM mylock_claim WHERE name = 'a' AND ticket = {} FOR UPDATE",
        held.token()
    );
    let _row_lock = site.open_transaction(&lock_holder).await;
    let wait = format!("CALL {WAIT}('a', {}, 60)", site.tokens("a").await[1]);
    // A wait for the row would take a second each time.
    let many_times = async {
        for _ in 0..100 {
            assert_eq!(site.rows(&wait).await[0][2], "waiting");
        }
    };
    soon("it returns", many_times).await;
}
