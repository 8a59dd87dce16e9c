//! A lock is free as soon as the transaction that pinned it has ended (G8).

use std::time::Duration;

use mylock::{Client, LockedTransaction};
use mylock_testkit::{Direction, Proxy, Store, both_vendors, eventually};
use sqlx::{MySql, MySqlPool, Transaction};

use crate::support::{BATCH, LONG_TTL, Site, with_ttl};

both_vendors! {
    g8_a_long_transaction_frees_its_lock_for_everyone_as_it_commits_or_rolls_back,
    g8_a_dropped_transaction_does_not_make_its_own_client_busy,
    g8_a_guard_released_inside_its_transaction_is_busy_only_until_that_ends,
}

/// A transaction whose guard has been released, so that only its fence holds the lock.
async fn begin_long(
    (client, proxy): &(Client, Proxy),
    pool: &MySqlPool,
) -> LockedTransaction<Transaction<'static, MySql>> {
    let tx = client.mutex("a").begin(pool).await.unwrap();
    proxy.take_requests();
    let is_retried = async || proxy.requests(BATCH).len() >= 3;
    eventually("its release is tried again", is_retried).await;
    tx
}

async fn assert_free(client: &Client, wait: Duration) {
    let guard = client.mutex("a").try_lock_for(wait).await.unwrap();
    guard.expect("it is free").release().await.unwrap();
}

async fn g8_a_long_transaction_frees_its_lock_for_everyone_as_it_commits_or_rolls_back(
    store: Store,
) {
    let site = Site::new(store).await;
    let (own, other) = (site.proxied(with_ttl(LONG_TTL)).await, site.client().await);
    let pool = site.pool();
    for next in [&own.0, &other] {
        begin_long(&own, &pool).await.commit().await.unwrap();
        assert_free(next, Duration::ZERO).await;
        begin_long(&own, &pool).await.rollback().await.unwrap();
        assert_free(next, Duration::ZERO).await;
    }
}

async fn g8_a_dropped_transaction_does_not_make_its_own_client_busy(store: Store) {
    let site = Site::new(store).await;
    let own = site.proxied(with_ttl(LONG_TTL)).await;
    let slow = site.proxy();
    let pool = MySqlPool::connect(&site.url_via(&slow)).await.unwrap();
    for wait in [Duration::ZERO, Duration::from_millis(1)] {
        let tx = begin_long(&own, &pool).await;
        assert!(own.0.mutex("a").try_lock().await.unwrap().is_none());
        // The rollback reaches the server after the try.
        slow.delay(Direction::ToServer, Duration::from_millis(100));
        drop(tx);
        assert_free(&own.0, wait).await;
        slow.heal();
    }
}

async fn g8_a_guard_released_inside_its_transaction_is_busy_only_until_that_ends(store: Store) {
    let site = Site::new(store).await;
    let (client, pool) = (site.client().await, site.pool());
    for wait in [Duration::ZERO, Duration::from_millis(1)] {
        let guard = client.mutex("a").lock().await.unwrap();
        let tx = guard.fence(pool.begin().await.unwrap()).await.unwrap();
        guard.release().await.unwrap();
        assert!(client.mutex("a").try_lock().await.unwrap().is_none());
        tx.commit().await.unwrap();
        assert_free(&client, wait).await;
    }
}
