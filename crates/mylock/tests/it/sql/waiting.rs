//! SQL callers that wait, give up, are killed or leave.

use std::time::{Duration, Instant};

use mylock::ClaimKind;
use mylock_testkit::{Store, all_servers, eventually, eventually_within};

use super::session::{NOT_HELD, Session, UNAVAILABLE};
use crate::support::{Site, request};

all_servers! {
    g5_a_waiter_keeps_its_place_and_its_ttl_starts_at_the_grant,
    g7_a_wait_that_runs_out_is_busy_and_leaves_no_claim,
    g7_a_killed_query_loses_its_place_and_is_never_granted,
    g6_a_waiter_that_disconnects_keeps_the_lock_for_its_ttl_at_most,
    a_waiter_whose_claim_is_broken_gets_an_error,
    a_waiter_that_only_the_pause_holds_up_sleeps_between_looks,
}

const WAIT: &str = "CALL mylock_acquire('a', 'waiter', 600, 50)";

async fn g5_a_waiter_keeps_its_place_and_its_ttl_starts_at_the_grant(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    // Longer than the lease that a waiter stands on.
    site.execute("CALL mylock_acquire('a', 'h', 5, 0)").await;
    let first = Session::open(&site).await.enqueue(&site, "a", WAIT).await;
    let place = site.tokens("a").await.pop().unwrap();
    let second = site.enqueue("a", request!(client.mutex("a").lock())).await;
    let (answer, mut sql) = first.granted().await;
    assert_eq!(answer.unwrap(), [Some(place.to_string())]);
    let claim = site.queue("a").await.remove(0);
    let span = claim.expires_at.unwrap().duration_since(claim.since);
    assert!(span.unwrap() > Duration::from_secs(600), "{claim:?}");
    second.assert_keeps_waiting().await;
    assert!(sql.release("a", place).await);
    assert!(second.granted().await.token() > place);
}

async fn g7_a_wait_that_runs_out_is_busy_and_leaves_no_claim(store: Store) {
    let site = Site::new(store).await;
    let mut sql = Session::open(&site).await;
    let token = sql.acquire("a").await.unwrap();
    for call in [
        "CALL mylock_acquire('a', 'h', 1, 0.25)",
        "SET autocommit = 0; CALL mylock_begin('a', 'h', 0.25)",
    ] {
        let started = Instant::now();
        assert_eq!(sql.value(call).await, None);
        assert!(started.elapsed() >= Duration::from_millis(250));
        assert!(!sql.is_in_transaction().await);
        assert_eq!(site.tokens("a").await, [token]);
        assert_eq!(site.number("SELECT COUNT(*) FROM mylock_lease").await, 1);
    }
}

async fn g7_a_killed_query_loses_its_place_and_is_never_granted(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let guard = client.mutex("a").lock().await.unwrap();
    let mut waiters = Vec::new();
    for call in [
        WAIT,
        "SET autocommit = 0; CALL mylock_begin('a', 'waiter', 50)",
    ]
    .repeat(3)
    {
        let mut sql = Session::open(&site).await;
        waiters.push((sql.id().await, sql.enqueue(&site, "a", call).await));
    }
    for (id, waiter) in waiters {
        // MySQL misses some that come while a procedure is in a transaction.
        eventually("the call ends", async || {
            site.execute(&format!("KILL QUERY {id}")).await;
            !waiter.is_waiting()
        })
        .await;
        // The session ends here: the server may have skipped the procedure's rollback.
        let (answer, _) = waiter.granted().await;
        assert!(answer.is_err(), "{answer:?}");
    }
    guard.release().await.unwrap();
    eventually_within(Duration::from_secs(15), "the name is free", async || {
        let queue = site.queue("a").await;
        assert!(queue.iter().all(|claim| claim.kind == ClaimKind::Lease));
        client.mutex("a").try_lock().await.unwrap().is_some()
    })
    .await;
}

async fn g6_a_waiter_that_disconnects_keeps_the_lock_for_its_ttl_at_most(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let guard = client.mutex("a").lock().await.unwrap();
    for call in [
        "CALL mylock_acquire('a', 'h', 1, 3600)",
        "SET autocommit = 0; CALL mylock_begin('a', 'h', 3600)",
    ] {
        drop(Session::open(&site).await.enqueue(&site, "a", call).await);
    }
    guard.release().await.unwrap();
    eventually("the name is free", async || {
        client.mutex("a").try_lock().await.unwrap().is_some()
    })
    .await;
}

async fn a_waiter_whose_claim_is_broken_gets_an_error(store: Store) {
    let site = Site::new(store).await;
    let mut sql = Session::open(&site).await;
    let token = sql.acquire("a").await.unwrap();
    let breaking = async {
        let place = site.until_queue_is("a", 2).await[1].token;
        let request = site.onlooker.break_lock("a").token(place);
        request.run().await.unwrap();
    };
    let (message, ()) = tokio::join!(sql.refuses(WAIT, NOT_HELD), breaking);
    assert!(message.contains("broken"), "{message}");
    assert_eq!(site.tokens("a").await, [token]);
}

async fn a_waiter_that_only_the_pause_holds_up_sleeps_between_looks(store: Store) {
    let site = Site::new(store).await;
    let restore = mylock::admin::Install::new().restored(true);
    restore.run(&site.url()).await.unwrap();
    let mut sql = Session::open(&site).await;
    let wait = "CALL mylock_acquire('a', 'h', 1, 1)";
    assert!(sql.refuses(wait, UNAVAILABLE).await.contains("pause"));
    let status = sql.records("SHOW SESSION STATUS LIKE 'Com_commit'").await;
    let commits: u64 = status[0]["Value"].parse().unwrap();
    assert!((1..100).contains(&commits), "{commits} commits in a second");
}
