//! Passing a lock between the tasks of one client without waiting for the server.

use std::time::Duration;

use futures_util::future::join_all;
use mylock::{Client, Guard, Loss, blocking};
use mylock_testkit::{Direction, Proxy, Store, all_servers, all_stores, eventually};

use crate::sql::session::{NOT_HELD, Session, fenced};
use crate::support::child::limited;
use crate::support::{
    BATCH, LONG_TTL, Site, Waiter, assert_lost, cycle, on_a_thread, request, soon, with_ttl,
};

all_servers!(
    the_next_task_is_granted_with_no_round_trip,
    it_is_off_unless_the_builder_asks,
    many_tasks_share_commits,
    g4_there_is_no_handoff_once_the_token_is_known,
    g4_a_token_that_was_handed_on_passes_the_fence_after_the_delete_ahead,
    g8_an_awaited_release_hands_on_at_once_and_still_hears_the_server,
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

/// A waiter of which the client knows that it is next.
async fn next_in_line(site: &Site, client: &Client) -> Waiter<Guard> {
    let waiter = site.enqueue("a", request!(client.mutex("a").lock())).await;
    // Once this is answered, so is the waiter's call.
    let other = client.mutex("b").lock().await.unwrap();
    other.release().await.unwrap();
    waiter
}

/// Releases a lock that another task of the client waits for, while the server hears nothing.
async fn release_unheard(site: &Site, client: &Client, proxy: &Proxy) -> Waiter<Guard> {
    let first = client.mutex("a").lock().await.unwrap();
    let waiter = next_in_line(site, client).await;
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

async fn g4_there_is_no_handoff_once_the_token_is_known(store: Store) {
    let site = Site::new(store).await;
    let (client, mut sql) = (client(&site).await, Session::open(&site).await);
    for way in ["token", "token_of", "tokens", "blocking", "owner", "leader"] {
        let (token, guard): (u64, Box<dyn Send>) = match way {
            "blocking" => {
                let mutex = blocking::Client::from(client.clone()).mutex("a");
                let guard = on_a_thread(move || mutex.lock()).await.unwrap();
                (guard.token(), Box::new(guard))
            }
            "owner" => {
                let mut owner = client.owner();
                let outer = owner.mutex("a").lock().await.unwrap();
                let inner = owner.mutex("a").lock().await.unwrap();
                (inner.token(), Box::new(outer))
            }
            "leader" => {
                let guard = client.election("a").campaign("me").await.unwrap();
                let leader = site.onlooker.election("a").leader().await.unwrap();
                (leader.unwrap().token(), Box::new(guard))
            }
            _ => {
                let guard = client.mutex("a").lock().await.unwrap();
                let token = match way {
                    "token" => Some(guard.token()),
                    "token_of" => guard.token_of("a"),
                    _ => guard.tokens().map(|(_, token)| token).next(),
                };
                (token.unwrap(), Box::new(guard))
            }
        };
        sql.run(&fenced("a", token)).await;
        let waiter = next_in_line(&site, &client).await;
        drop(guard);
        // A hand-off would come before this is answered.
        let other = client.mutex("b").lock().await.unwrap();
        other.release().await.unwrap();
        assert!(waiter.is_waiting(), "handed on after {way}");
        sql.run("COMMIT").await;
        waiter.granted().await.release().await.unwrap();
    }
}

async fn g4_a_token_that_was_handed_on_passes_the_fence_after_the_delete_ahead(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL).local_handoff(true)).await;
    let mut sql = Session::open(&site).await;
    let guard = release_unheard(&site, &client, &proxy).await;
    let guard = guard.granted().await;
    let by_hand = fenced("a", guard.token());
    sql.refuses(&by_hand, NOT_HELD).await;
    sql.run("ROLLBACK").await;
    proxy.heal();
    guard.fence_sql().await.unwrap();
    sql.run(&by_hand).await;
}

async fn g8_an_awaited_release_hands_on_at_once_and_still_hears_the_server(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL).local_handoff(true)).await;
    let first = client.mutex("a").lock().await.unwrap();
    let waiter = next_in_line(&site, &client).await;
    let tokens = site.tokens("a").await;
    proxy.stall(Direction::ToServer);
    let breaking = site.onlooker.break_lock("a").token(tokens[0]);
    let _breaking = Waiter::spawn(async move { breaking.run().await });
    eventually("it is broken", async || site.queue("a").await[0].broken).await;
    let release = Waiter::spawn(first.release());
    let second = waiter.granted().await;
    assert!(release.is_waiting());
    proxy.heal();
    assert_lost(release.outcome().await, Loss::Broken);
    assert_eq!(site.tokens("a").await, tokens[1..]);
    second.release().await.unwrap();
    assert!(site.queue("a").await.is_empty());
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
