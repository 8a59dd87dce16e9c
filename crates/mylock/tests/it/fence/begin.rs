//! `Mutex::begin`.

use mylock::ErrorKind;
use mylock_testkit::{Store, all_servers};
use sqlx::mysql::MySqlPoolOptions;
use sqlx::{Connection, Executor};

use crate::sql::session::{ADD_ONE, READ, site_with_tally};
use crate::support::{Site, assert_error, request, soon};

all_servers! {
    commit_rollback_drop_and_a_killed_connection_each_pass_the_lock_on,
    g4_a_transaction_keeps_the_lock_after_its_client_has_closed,
    g8_a_commit_fails_if_the_server_had_rolled_back,
    g7_a_begin_that_fails_or_is_cancelled_leaves_no_claim,
}

async fn commit_rollback_drop_and_a_killed_connection_each_pass_the_lock_on(store: Store) {
    let site = site_with_tally(store).await;
    let (client, pool) = (site.client().await, site.pool());
    let mut tx = client.mutex("a").begin(&pool).await.unwrap();
    for ending in ["commit", "rollback", "drop", "kill"] {
        tx.execute(ADD_ONE).await.unwrap();
        let (token, pool) = (tx.token(), pool.clone());
        let next = site
            .enqueue("a", request!(client.mutex("a").begin(&pool)))
            .await;
        next.assert_keeps_waiting().await;
        let mut killed = None;
        match ending {
            "commit" => tx.commit().await.unwrap(),
            "rollback" => tx.rollback().await.unwrap(),
            "drop" => drop(tx),
            _ => {
                let id = sqlx::query_scalar("SELECT CAST(CONNECTION_ID() AS UNSIGNED)");
                let id: u64 = id.fetch_one(&mut *tx).await.unwrap();
                site.execute(&format!("KILL {id}")).await;
                killed = Some(tx);
            }
        }
        tx = next.granted().await;
        let seen: i32 = sqlx::query_scalar(READ).fetch_one(&mut *tx).await.unwrap();
        assert_eq!(seen, 1, "after {ending}");
        assert!(tx.token() > token);
        if let Some(killed) = killed {
            assert_error(killed.commit().await, ErrorKind::Unavailable, &[]);
        }
    }
    tx.commit().await.unwrap();
    site.until_queue_is("a", 0).await;
}

async fn g4_a_transaction_keeps_the_lock_after_its_client_has_closed(store: Store) {
    let site = site_with_tally(store).await;
    let (client, other) = (site.client().await, site.client().await);
    let mut tx = client.mutex("a").begin(&site.pool()).await.unwrap();
    client.close().await.unwrap();
    let next = site.enqueue("a", request!(other.mutex("a").lock())).await;
    next.assert_keeps_waiting().await;
    let mut nested = tx.begin().await.unwrap();
    nested.execute(ADD_ONE).await.unwrap();
    nested.rollback().await.unwrap();
    next.assert_keeps_waiting().await;
    tx.execute(ADD_ONE).await.unwrap();
    tx.commit().await.unwrap();
    drop(next.granted().await);
    assert_eq!(site.number(READ).await, 1);
}

async fn g8_a_commit_fails_if_the_server_had_rolled_back(store: Store) {
    let site = site_with_tally(store).await;
    let client = site.client().await;
    // In all but the first, another transaction is open by then, with no fence.
    for rollback in [
        "ROLLBACK",
        "ROLLBACK AND CHAIN; UPDATE tally SET n = 7",
        "SET autocommit = 0; ROLLBACK; UPDATE tally SET n = 7",
    ] {
        let mut tx = soon("the lock is free", client.mutex("a").begin(&site.pool()))
            .await
            .unwrap();
        tx.execute(ADD_ONE).await.unwrap();
        tx.execute(rollback).await.unwrap();
        assert_error(tx.commit().await, ErrorKind::Lost, &["run it again"]);
        assert_eq!(site.number(READ).await, 0, "after {rollback}");
    }
}

async fn g7_a_begin_that_fails_or_is_cancelled_leaves_no_claim(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let options = MySqlPoolOptions::new().max_connections(1);
    let pool = options.connect_lazy_with(site.connect_options());
    let busy = pool.acquire().await.unwrap();
    let starved = pool.clone();
    drop(
        site.enqueue("a", request!(client.mutex("a").begin(&starved)))
            .await,
    );
    site.until_queue_is("a", 0).await;

    drop(busy);
    pool.close().await;
    let begun = client.mutex("a").begin(&pool).await;
    assert_error(begun, ErrorKind::Unavailable, &[]);
    site.until_queue_is("a", 0).await;
}
