//! G4: a fenced transaction ends before the next holder is granted, and only a holder passes.

use mylock_testkit::eventually;
use sqlx::mysql::MySqlDatabaseError;
use sqlx::{AssertSqlSafe, Executor, MySqlConnection, raw_sql};

use crate::adapter::{Lock, Wait};
use crate::case::Case;
use crate::client::{Client, Expect, assert_error};
use crate::face::Face;
use crate::scenario::{MUTEX, Plan, scenarios};
use crate::site::{LONG_TTL, SHORT_TTL};

const NOT_HELD: u16 = 30076;
/// The scenario owns the transaction, and gives `mylock_fence` the token.
const BY_TOKEN: Plan = MUTEX.on_servers();
const BY_CLIENT: Plan = BY_TOKEN.faces(&[Face::Mutex, Face::Multi, Face::Handoff]);

scenarios! {
    g4_a_fenced_transaction_outlasts_its_holders_lease: BY_TOKEN,
    g4_g7_a_release_under_a_fence_returns_and_takes_effect_at_the_commit: BY_TOKEN.faces(&[Face::Mutex, Face::Handoff]),
    g4_the_clients_own_fence_keeps_the_lock_until_the_commit: BY_CLIENT.needs(&["fence"]),
    g4_the_clients_own_fence_asks_the_server: BY_CLIENT.needs(&["fence"]),
    g4_the_clients_fence_statement_passes_only_for_a_holder: BY_CLIENT.needs(&["fence-sql"]),
}

/// A transaction that has passed `statement`.
async fn fenced(case: &Case, statement: &str) -> sqlx::Result<MySqlConnection> {
    let mut connection = case.site.connect().await;
    connection.execute("START TRANSACTION").await?;
    let statement = raw_sql(AssertSqlSafe(statement));
    connection.execute(statement).await?;
    Ok(connection)
}

async fn assert_refused(case: &Case, statement: &str) {
    let error = fenced(case, statement).await.expect_err("a refusal");
    let error = error.as_database_error().expect("the server's error");
    assert_eq!(
        error.downcast_ref::<MySqlDatabaseError>().number(),
        NOT_HELD
    );
}

fn fence_by_token(case: &Case, held: &Lock) -> String {
    format!("CALL mylock_fence('{}', {})", case.name, held.token())
}

/// Releases `held`, which must not wait for its transaction, nor pass the lock on before `commit`.
async fn release_before(case: &Case, client: &Client, held: Lock, commit: impl Future) {
    // The client's own waiter, to which a local hand-off would give the lock too soon.
    let waiter = case.enqueue(client).await;
    held.release().await.unwrap();
    let other = client.request(&client.spec_of("other"), Wait::Never);
    other.granted().await.release().await.unwrap();
    waiter.assert_keeps_waiting().await;

    commit.await;
    let next = waiter.granted().await;
    assert_eq!(case.tokens().await, [next.token()]);
    next.release().await.unwrap();
}

async fn g4_a_fenced_transaction_outlasts_its_holders_lease(case: &Case) {
    let (holder, next) = tokio::join!(case.client(SHORT_TTL), case.client(LONG_TTL));
    let old = holder.lock().await;
    let statement = fence_by_token(case, &old);
    let mut transaction = fenced(case, &statement).await.unwrap();
    let waiter = case.enqueue(&next).await;
    holder.kill();
    let expired = format!(
        "SELECT COUNT(*) FROM mylock_locks WHERE name = '{}' AND state = 'expired'",
        case.name
    );
    eventually("the lease expires", async || {
        case.site.number(&expired).await > 0
    })
    .await;
    waiter.assert_keeps_waiting().await;

    transaction.execute("COMMIT").await.unwrap();
    let new = waiter.granted().await;
    assert_refused(case, &statement).await;
    fenced(case, &fence_by_token(case, &new)).await.unwrap();
}

async fn g4_g7_a_release_under_a_fence_returns_and_takes_effect_at_the_commit(case: &Case) {
    let client = case.client(LONG_TTL).await;
    let held = client.lock().await;
    let mut transaction = fenced(case, &fence_by_token(case, &held)).await.unwrap();
    let commit = async { transaction.execute("COMMIT").await.unwrap() };
    release_before(case, &client, held, commit).await;

    // With no waiter to clear it away, the client must come back for the claim by itself.
    let held = client.lock().await;
    let mut transaction = fenced(case, &fence_by_token(case, &held)).await.unwrap();
    held.release().await.unwrap();
    transaction.execute("COMMIT").await.unwrap();
    case.until_queue_is(0).await;
}

async fn g4_the_clients_own_fence_keeps_the_lock_until_the_commit(case: &Case) {
    let client = case.client(LONG_TTL).await;
    let held = client.lock().await;
    let transaction = held.fence().await.unwrap();
    let commit = async { transaction.commit().await.unwrap() };
    release_before(case, &client, held, commit).await;
}

/// With its long TTL, the client still trusts the lock.
async fn g4_the_clients_own_fence_asks_the_server(case: &Case) {
    let client = case.client(LONG_TTL).await;
    let held = client.lock().await;
    let last_name = client.spec().names.pop().unwrap();
    let breaking = case.site.onlooker.break_lock(last_name).now();
    breaking.run().await.unwrap();
    assert_error(held.fence().await, "lost");
}

async fn g4_the_clients_fence_statement_passes_only_for_a_holder(case: &Case) {
    let client = case.client(LONG_TTL).await;
    let held = client.lock().await;
    let statement = held.fence_sql().await.unwrap();
    let mut transaction = fenced(case, &statement).await.unwrap();
    let commit = async { transaction.execute("COMMIT").await.unwrap() };
    release_before(case, &client, held, commit).await;
    assert_refused(case, &statement).await;
}
