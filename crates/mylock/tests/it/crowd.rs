//! A waiter that is far back keeps no connection between its polls.

use std::time::Duration;

use futures_util::TryFutureExt;
use mylock::{Client, Guard};
use mylock_testkit::{Proxy, Store, both_vendors, eventually};
use tokio::time::Instant;

use crate::support::child::Child;
use crate::support::{LONG_TTL, RECOVERY, SHORT_TTL, Site, Waiter, cycle, request, soon, with_ttl};

both_vendors! {
    g5_a_waiter_far_back_keeps_its_place_without_a_connection,
    g6_a_waiter_far_back_returns_when_all_ahead_have_expired,
    g7_g8_a_waiter_without_a_connection_still_answers_its_callers,
}

/// So many that the turns alone would allow an absence of 20 s.
const MANY: usize = 500;

/// A held lock, and `MANY` waiters that each pass it on.
async fn long_queue(site: &Site) -> (Guard, Vec<Waiter<()>>) {
    let client = site.client().await;
    let held = client.mutex("a").lock().await.unwrap();
    let wait = |_| Waiter::spawn(request!(client.mutex("a").lock()).map_ok(drop));
    let waiters = (0..MANY).map(wait).collect();
    site.until_queue_is("a", MANY + 1).await;
    (held, waiters)
}

async fn until_away(proxy: &Proxy, logins: u64) {
    let is_away = async || proxy.connections_accepted() >= logins && proxy.connections_open() == 0;
    eventually("it has no connection", is_away).await;
}

async fn waiter_far_back(site: &Site, ttl: Duration) -> (Client, Proxy, Waiter<Guard>) {
    let (client, proxy) = site.proxied(with_ttl(ttl)).await;
    let waiter = site.enqueue("a", request!(client.mutex("a").lock())).await;
    (client, proxy, waiter)
}

async fn g5_a_waiter_far_back_keeps_its_place_without_a_connection(store: Store) {
    let site = Site::new(store).await;
    let (held, ahead) = long_queue(&site).await;
    let (_, proxy, waiter) = waiter_far_back(&site, SHORT_TTL).await;
    let (place, joined) = (site.tokens("a").await.pop(), Instant::now());
    while joined.elapsed() < SHORT_TTL {
        until_away(&proxy, proxy.connections_accepted() + 1).await;
    }
    drop((held, ahead));
    assert_eq!(Some(waiter.granted().await.token()), place);
}

async fn g6_a_waiter_far_back_returns_when_all_ahead_have_expired(store: Store) {
    let site = Site::new(store).await;
    let mut host = Child::start(&site.url(), SHORT_TTL).await;
    for _ in 0..MANY {
        host.ask("join 1 a").await;
    }
    site.until_queue_is("a", MANY).await;
    let (_, proxy, waiter) = waiter_far_back(&site, LONG_TTL).await;
    until_away(&proxy, 3).await;
    host.kill().await;
    let died = Instant::now();
    drop(waiter.granted().await);
    assert!(
        died.elapsed() < SHORT_TTL + RECOVERY,
        "{:?}",
        died.elapsed()
    );
}

async fn g7_g8_a_waiter_without_a_connection_still_answers_its_callers(store: Store) {
    let site = Site::new(store).await;
    let _queue = long_queue(&site).await;
    let (client, proxy, waiter) = waiter_far_back(&site, LONG_TTL).await;
    until_away(&proxy, 1).await;
    assert_eq!(client.queue("a").await.unwrap().len(), MANY + 2);
    until_away(&proxy, 2).await;
    soon("it takes another lock", cycle(&client, "b")).await;
    let mutex = client.mutex("a");
    let timed = mutex.try_lock_for(Duration::from_secs(1));
    assert!(timed.await.unwrap().is_none());
    until_away(&proxy, 3).await;
    drop(waiter);
    site.until_queue_is("a", MANY + 1).await;
}
