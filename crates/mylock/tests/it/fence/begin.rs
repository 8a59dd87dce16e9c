//! `begin` and `try_begin_for`.

use std::time::{Duration, Instant};

use mylock::ErrorKind;
use mylock_testkit::{Store, all_servers};
use sqlx::mysql::MySqlPoolOptions;
use sqlx::{Connection, Executor};

use crate::sql::session::{ADD_ONE, READ, site_with_tally};
use crate::support::{LONG_TTL, MOMENT, Site, assert_error, request, soon};

all_servers! {
    commit_rollback_drop_and_a_killed_connection_each_pass_the_lock_on,
    g4_a_transaction_keeps_the_lock_after_its_client_has_closed,
    g8_a_commit_fails_if_the_server_had_rolled_back,
    g7_a_begin_that_fails_or_is_cancelled_leaves_no_claim,
    g8_a_timed_begin_is_busy_without_a_connection_and_leaves_no_claim,
    a_timed_begin_is_granted_when_the_holder_commits,
    g4_one_transaction_holds_all_its_names,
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

async fn g8_a_timed_begin_is_busy_without_a_connection_and_leaves_no_claim(store: Store) {
    let site = Site::new(store).await;
    let (client, other) = (site.client().await, site.client().await);
    let held = other.mutex("a").lock().await.unwrap();
    // Any use of it would be an error.
    let pool = MySqlPoolOptions::new().connect_lazy_with(site.connect_options());
    pool.close().await;
    for wait in [Duration::ZERO, MOMENT] {
        let start = Instant::now();
        let one = client.mutex("a").try_begin_for(&pool, wait).await;
        let both = client.multi(["a", "b"]).try_begin_for(&pool, wait).await;
        assert!(one.unwrap().is_none() && both.unwrap().is_none());
        assert!(start.elapsed() >= 2 * wait);
    }
    assert_eq!(site.until_queue_is("a", 1).await[0].token, held.token());
    site.until_queue_is("b", 0).await;

    let free = client.mutex("b").try_begin_for(&pool, MOMENT).await;
    assert_error(free, ErrorKind::Unavailable, &[]);
    site.until_queue_is("b", 0).await;
}

async fn a_timed_begin_is_granted_when_the_holder_commits(store: Store) {
    let site = site_with_tally(store).await;
    let (client, pool) = (site.client().await, site.pool());
    let first = client.mutex("a").try_begin_for(&pool, Duration::ZERO).await;
    let mut first = first.unwrap().unwrap();
    first.execute(ADD_ONE).await.unwrap();
    let next = async move {
        client
            .multi(["a", "b"])
            .try_begin_for(&pool, LONG_TTL)
            .await
    };
    let next = site.enqueue("a", next).await;
    next.assert_keeps_waiting().await;
    first.commit().await.unwrap();

    let mut next = next.granted().await.unwrap();
    let seen: i32 = sqlx::query_scalar(READ)
        .fetch_one(&mut *next)
        .await
        .unwrap();
    assert_eq!(seen, 1);
    next.rollback().await.unwrap();
    site.until_no_claim_is_left().await;
}

async fn g4_one_transaction_holds_all_its_names(store: Store) {
    let site = site_with_tally(store).await;
    let (client, other) = (site.client().await, site.client().await);
    let mut tx = client.multi(["b", "a"]).begin(&site.pool()).await.unwrap();
    assert_eq!(
        (tx.token_of("b"), tx.token_of("c")),
        (Some(tx.token()), None)
    );
    // From here on only the fence holds them.
    client.close().await.unwrap();
    for name in ["a", "b"] {
        assert_eq!(site.tokens(name).await, [tx.token_of(name).unwrap()]);
        assert!(other.mutex(name).try_lock().await.unwrap().is_none());
    }
    tx.execute(ADD_ONE).await.unwrap();
    tx.commit().await.unwrap();
    let next = soon("both are free", other.multi(["a", "b"]).lock()).await;
    next.unwrap().check().unwrap();
    assert_eq!(site.number(READ).await, 1);
}
