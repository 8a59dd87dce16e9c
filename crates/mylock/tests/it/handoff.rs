//! Passing a lock between the tasks of one client without waiting for the server.

use std::time::Duration;

use futures_util::future::join_all;
use mylock::{Client, Guard};
use mylock_testkit::{Direction, Proxy, Store, all_servers, all_stores};

use crate::support::child::limited;
use crate::support::{BATCH, LONG_TTL, Site, Waiter, cycle, request, soon, with_ttl};

all_servers!(
    the_next_task_is_granted_with_no_round_trip,
    it_is_off_unless_the_builder_asks,
    many_tasks_share_commits,
);
all_stores!(
    g1_there_is_no_handoff_after_a_reader_or_a_permit,
    g5_there_is_no_handoff_past_another_client,
    g1_a_cancelled_waiter_hands_nothing_on,
);

async fn client(site: &Site) -> Client {
    site.client_with(with_ttl(LONG_TTL).local_handoff(true))
        .await
}

/// Releases a lock that another task of the client waits for, while the server hears nothing.
async fn release_unheard(site: &Site, client: &Client, proxy: &Proxy) -> Waiter<Guard> {
    let first = client.mutex("a").lock().await.unwrap();
    let waiter = site.enqueue("a", request!(client.mutex("a").lock())).await;
    // Once this is answered, so is the waiter's call.
    client
        .mutex("b")
        .lock()
        .await
        .unwrap()
        .release()
        .await
        .unwrap();
    proxy.stall(Direction::ToServer);
    drop(first);
    waiter
}

async fn the_next_task_is_granted_with_no_round_trip(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL).local_handoff(true)).await;
    let guard = release_unheard(&site, &client, &proxy)
        .await
        .granted()
        .await;
    assert_eq!(site.tokens("a").await[1], guard.token());
    proxy.heal();
    assert_eq!(site.until_queue_is("a", 1).await[0].token, guard.token());
}

async fn it_is_off_unless_the_builder_asks(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let waiter = release_unheard(&site, &client, &proxy).await;
    waiter.assert_keeps_waiting().await;
    proxy.heal();
    drop(waiter.granted().await);
}

async fn many_tasks_share_commits(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL).local_handoff(true)).await;
    proxy.delay(Direction::ToClient, Duration::from_millis(50));
    let turns = (0..100).map(|_| cycle(&client, "a"));
    soon("all have had a turn", join_all(turns)).await;
    let calls = proxy.requests(BATCH).len();
    assert!(calls <= 25, "{calls} calls for 100 turns");
}

async fn g1_there_is_no_handoff_after_a_reader_or_a_permit(store: Store) {
    let site = Site::new(store).await;
    let (client, other) = (client(&site).await, site.client().await);
    for limit in [None, Some(2)] {
        let foreign = limited(other.multi(["a"]), limit).lock().await.unwrap();
        let own = limited(client.multi(["a"]), limit).lock().await.unwrap();
        let writer = site.enqueue("a", request!(client.mutex("a").lock())).await;
        own.release().await.unwrap();
        writer.assert_keeps_waiting().await;
        foreign.release().await.unwrap();
        writer.granted().await.release().await.unwrap();
    }
}

async fn g5_there_is_no_handoff_past_another_client(store: Store) {
    let site = Site::new(store).await;
    let (client, other) = (client(&site).await, site.client().await);
    let first = client.mutex("a").lock().await.unwrap();
    let foreign = site.enqueue("a", request!(other.mutex("a").lock())).await;
    let own = site.enqueue("a", request!(client.mutex("a").lock())).await;
    drop(first);
    let second = foreign.granted().await;
    own.assert_keeps_waiting().await;
    drop(second);
    drop(own.granted().await);
}

async fn g1_a_cancelled_waiter_hands_nothing_on(store: Store) {
    let site = Site::new(store).await;
    let (client, other) = (client(&site).await, site.client().await);
    let foreign = other.mutex("a").lock().await.unwrap();
    let cancelled = site.enqueue("a", request!(client.mutex("a").lock())).await;
    let next = site.enqueue("a", request!(client.mutex("a").lock())).await;
    drop(cancelled);
    site.until_queue_is("a", 2).await;
    next.assert_keeps_waiting().await;
    drop(foreign);
    drop(next.granted().await);
}
