//! A refused fence stops the writes of a client that goes on after errors (G4).

use mylock::ErrorKind;
use mylock_testkit::{Store, every_version};
use sqlx::Connection;

use crate::sql::session::{ADD_ONE, BAD_INPUT, NOT_HELD, READ, Session, fenced, site_with_tally};
use crate::support::assert_error;

every_version! {
    g4_no_write_after_a_refusal_commits,
    other_calls_end_the_refusals_transaction_but_a_fence_does_not,
    g4_an_xa_transaction_cannot_commit_after_a_refusal,
    rusts_fence_leaves_its_connection_ready,
}

async fn g4_no_write_after_a_refusal_commits(store: Store) {
    let site = site_with_tally(store).await;
    for opening in ["START TRANSACTION", "SET autocommit = 0"] {
        // A busy lock gives NULL.
        for (token, number) in [("1", NOT_HELD), ("NULL", BAD_INPUT)] {
            let mut sql = Session::open(&site).await;
            let fence = format!("{opening}; CALL mylock_fence('job', {token})");
            sql.refuses(&fence, number).await;
            sql.assert_cannot_write().await;
            sql.run("COMMIT").await;
            assert_eq!(site.number(READ).await, 0, "{fence}");
        }
    }
}

async fn other_calls_end_the_refusals_transaction_but_a_fence_does_not(store: Store) {
    let site = site_with_tally(store).await;
    let mut sql = Session::open(&site).await;
    let token = sql.acquire("held").await.unwrap();
    sql.refuses(&fenced("job", 1), NOT_HELD).await;
    sql.run(&format!("CALL mylock_fence('held', {token})"))
        .await;
    sql.assert_cannot_write().await;

    assert!(sql.release("held", token).await);
    assert!(!sql.is_in_transaction().await);
    // A caller's own read-only transaction is not taken for one of those.
    sql.run(&format!("START TRANSACTION READ ONLY; {READ}"))
        .await;
    sql.refuses("CALL mylock_sweep()", BAD_INPUT).await;
}

async fn g4_an_xa_transaction_cannot_commit_after_a_refusal(store: Store) {
    let site = site_with_tally(store).await;
    let mut sql = Session::open(&site).await;
    let token = sql.acquire("job").await.unwrap();
    let id = format!("'{}'", site.name());
    let rest = format!("{ADD_ONE}; XA END {id}; XA COMMIT {id} ONE PHASE");
    let fence = |token| format!("XA START {id}; CALL mylock_fence('job', {token})");
    sql.run(&format!("{}; {rest}", fence(token))).await;
    sql.try_run(&fence(1)).await.unwrap_err();
    sql.try_run(&rest).await.unwrap_err();
    assert_eq!(site.number(READ).await, 1);
}

async fn rusts_fence_leaves_its_connection_ready(store: Store) {
    let site = site_with_tally(store).await;
    let (client, mut connection) = (site.client().await, site.connect().await);
    let stale = client.detached_lock("job", 1);
    let refused = stale.fence(connection.begin().await.unwrap()).await;
    assert_error(refused.map(drop), ErrorKind::Lost, &[]);
    sqlx::query(ADD_ONE).execute(&mut connection).await.unwrap();
    assert_eq!(site.number(READ).await, 1);
}
