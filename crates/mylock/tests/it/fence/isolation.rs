//! The fence at the two isolation levels whose plain reads are unusual.

use mylock_testkit::{Store, all_servers};

use super::session_at;
use crate::sql::session::{ADD_ONE, BAD_INPUT, NOT_HELD, READ, Session, fenced, site_with_tally};
use crate::support::request;

all_servers! {
    g4_under_read_uncommitted_a_waiters_token_is_refused,
    under_serializable_a_late_fence_is_refused_and_holds_nothing_up,
}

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
