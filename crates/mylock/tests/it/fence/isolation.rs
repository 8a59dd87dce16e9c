//! The fence at the two isolation levels whose plain reads are unusual.

use mylock_testkit::{Store, eventually, every_version, on_stores};

use super::session_at;
use crate::sql::session::{ADD_ONE, BAD_INPUT, NOT_HELD, READ, Session, fenced, site_with_tally};
use crate::support::request;

every_version! {
    g4_under_read_uncommitted_a_waiters_token_is_refused,
    under_serializable_a_late_fence_is_refused_and_holds_nothing_up,
}
on_stores!([maria11] under_serializable_a_fence_outwaits_a_renewal_and_keeps_snapshot_isolation);

async fn g4_under_read_uncommitted_a_waiters_token_is_refused(store: Store) {
    let site = site_with_tally(store).await;
    let (client, mut holder) = (site.client().await, Session::open(&site).await);
    holder.begin("a").await;
    let waiter = site.enqueue("a", request!(client.rwlock("a").read())).await;
    let token = site.tokens("a").await[1];
    let fence = format!("CALL mylock_fence('a', {token})");
    let level = "TRANSACTION ISOLATION LEVEL READ UNCOMMITTED";
    let attempts = [
        format!("SET SESSION {level}; BEGIN; {fence}"),
        format!("SET SESSION {level}; BEGIN; {ADD_ONE}; {fence}"),
        format!("SET {level}; BEGIN; {fence}"),
    ];
    for attempt in &attempts {
        Session::open(&site).await.refuses(attempt, NOT_HELD).await;
    }
    holder.run("COMMIT").await;
    let _guard = waiter.granted().await;
    for attempt in &attempts {
        site.execute(&format!("{attempt}; COMMIT")).await;
    }
}

async fn under_serializable_a_late_fence_is_refused_and_holds_nothing_up(store: Store) {
    let site = site_with_tally(store).await;
    let client = site.client().await;
    let guard = client.mutex("a").lock().await.unwrap();
    let mut sql = session_at(&site, "SERIALIZABLE").await;
    let first = fenced("a", guard.token());
    for before in [first, format!("BEGIN; {READ}")] {
        sql.run(&before).await;
        let message = sql
            .refuses(&guard.fence_sql().await.unwrap(), BAD_INPUT)
            .await;
        assert!(message.contains("SERIALIZABLE"), "{message}");
        sql.assert_cannot_write().await;
        // Each call of the client writes to its lease.
        drop(client.mutex("b").try_lock().await.unwrap());
    }
    guard.release().await.unwrap();
}

async fn under_serializable_a_fence_outwaits_a_renewal_and_keeps_snapshot_isolation(store: Store) {
    const IS_ON: &str = "SELECT @@innodb_snapshot_isolation";
    let site = site_with_tally(store).await;
    let mut renewal = Session::open(&site).await;
    let mut sql = session_at(&site, "SERIALIZABLE").await;
    let token = renewal.acquire("a").await.unwrap();
    let waits = format!(
        "SELECT COUNT(*) FROM information_schema.PROCESSLIST \
         WHERE ID = {} AND INFO LIKE '%FROM mylock_lease AS l%'",
        sql.id().await
    );

    renewal
        .run("BEGIN; UPDATE mylock_lease SET expires_at = expires_at + 1")
        .await;
    tokio::join!(sql.fence("a", token), async {
        eventually("the fence reads the lease", async || {
            site.number(&waits).await == 1
        })
        .await;
        renewal.run("COMMIT").await;
    });
    assert_eq!(sql.number(IS_ON).await, 1);
    sql.run(&format!("{ADD_ONE}; COMMIT")).await;

    sql.refuses(&fenced("a", token + 1), NOT_HELD).await;
    assert_eq!(sql.number(IS_ON).await, 1);
    sql.assert_cannot_write().await;
}
