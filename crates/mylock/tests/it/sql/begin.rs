//! `mylock_begin`.

use futures_util::future::join_all;
use mylock_testkit::{Store, all_servers};

use super::session::{ADD_ONE, READ, Session, site_with_tally};
use crate::support::{Site, request};

all_servers! {
    commit_rollback_and_disconnection_each_pass_the_lock_on,
    g1_an_open_transaction_outlasts_its_lease_and_delays_no_other_name,
    g5_a_slow_server_does_not_cost_a_caller_its_grant,
    g1_a_claim_that_is_cleared_before_its_pin_queues_again,
    g1_fifty_clients_that_often_roll_back_lose_no_update_and_see_no_deadlock,
}

async fn commit_rollback_and_disconnection_each_pass_the_lock_on(store: Store) {
    let site = site_with_tally(store).await;
    let mut holder = Session::open(&site).await;
    holder.begin("a").await;
    for ending in ["COMMIT", "ROLLBACK", "KILL CONNECTION_ID()"] {
        holder.run(ADD_ONE).await;
        let wait = "SET autocommit = 0; CALL mylock_begin('a', 'next', 50)";
        let next = Session::open(&site).await.enqueue(&site, "a", wait).await;
        next.assert_keeps_waiting().await;
        let ended = holder.try_run(ending).await;
        assert!(ended.is_ok() || ending.starts_with("KILL"), "{ended:?}");
        let (answer, mut next) = next.granted().await;
        assert!(answer.unwrap()[0].is_some() && next.is_in_transaction().await);
        assert_eq!(next.number(READ).await, 1, "after {ending}");
        holder = next;
    }
    holder.run("COMMIT").await;
    assert!(site.queue("a").await.is_empty());
}

async fn g1_an_open_transaction_outlasts_its_lease_and_delays_no_other_name(store: Store) {
    let site = Site::new(store).await;
    let (client, mut other) = (site.client().await, Session::open(&site).await);
    for level in ["REPEATABLE READ", "SERIALIZABLE"] {
        let mut holder = Session::open(&site).await;
        let setting = format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}");
        holder.run(&setting).await;
        let token = holder.begin("b").await;
        site.until_lease_has_expired("b").await;
        other.run("CALL mylock_sweep()").await;
        assert_eq!(other.acquire("b").await, None);
        for name in ["a", "b ", "c"] {
            let token = other.acquire(name).await.unwrap();
            assert!(other.release(name, token).await);
        }
        let waiter = site.enqueue("b", request!(client.mutex("b").lock())).await;
        waiter.assert_keeps_waiting().await;
        holder.run("ROLLBACK").await;
        let guard = waiter.granted().await;
        assert!(guard.token() > token);
        guard.release().await.unwrap();
    }
}

async fn g5_a_slow_server_does_not_cost_a_caller_its_grant(store: Store) {
    let site = site_with_tally(store).await;
    let (mut brake, mut other) = (Session::open(&site).await, Session::open(&site).await);
    // Stops the caller between its grant and its pin, before it has the claim's row lock.
    let trigger = "CREATE TRIGGER brake BEFORE DELETE ON mylock_claim FOR EACH ROW";
    brake
        .run(&format!("{trigger} {ADD_ONE}; LOCK TABLES tally WRITE"))
        .await;
    let call = "SET autocommit = 0; CALL mylock_begin('a', 'slow', 0)";
    let slow = Session::open(&site).await.enqueue(&site, "a", call).await;
    let granted = site.tokens("a").await[0];
    site.until_lease_has_expired("a").await;
    assert_eq!(other.acquire("a").await, None);
    assert!(slow.is_waiting());
    brake.run("UNLOCK TABLES").await;
    let (answer, _open) = slow.granted().await;
    assert_eq!(answer.unwrap(), [Some(granted.to_string())]);
    let is_free = format!("SELECT IS_FREE_LOCK('mylock:pin:{granted}')");
    assert_eq!(other.number(&is_free).await, 1);
}

async fn g1_a_claim_that_is_cleared_before_its_pin_queues_again(store: Store) {
    let site = Site::new(store).await;
    let mut other = Session::open(&site).await;
    let token = other.acquire("a").await.unwrap();
    let wait = "SET autocommit = 0; CALL mylock_begin('a', 'slow', 50)";
    let slow = Session::open(&site).await.enqueue(&site, "a", wait).await;
    let place = site.tokens("a").await[1];
    // The row lock stops the caller between its grant and its pin.
    let row = format!("FROM mylock_claim WHERE name = 'a' AND ticket = {place}");
    let mut clearer = Session::open(&site).await;
    clearer
        .run(&format!("BEGIN; SELECT 1 {row} FOR UPDATE"))
        .await;
    assert!(other.release("a", token).await);
    site.until_lease_has_expired("a").await;
    clearer.run(&format!("DELETE {row}; COMMIT")).await;

    let (answer, _open) = slow.granted().await;
    let granted: u64 = answer.unwrap()[0].as_ref().unwrap().parse().unwrap();
    assert!(granted > place);
    assert_eq!(other.acquire("a").await, None);
}

async fn g1_fifty_clients_that_often_roll_back_lose_no_update_and_see_no_deadlock(store: Store) {
    let site = site_with_tally(store).await;
    site.execute("INSERT INTO tally VALUES (2, 0), (3, 0)")
        .await;
    let clients = (0..50).map(async |seed| {
        let (mut sql, mut random) = (Session::open(&site).await, fastrand::Rng::with_seed(seed));
        let mut commits = 0;
        for _ in 0..6 {
            let id = random.u8(1..=3);
            sql.begin(&format!("tally/{id}")).await;
            let n = sql
                .number(&format!("SELECT n FROM tally WHERE id = {id}"))
                .await;
            sql.run(&format!("UPDATE tally SET n = {n} + 1 WHERE id = {id}"))
                .await;
            let commit = random.u8(..10) >= 3;
            sql.run(if commit { "COMMIT" } else { "ROLLBACK" }).await;
            commits += i64::from(commit);
        }
        commits
    });
    let commits: i64 = join_all(clients).await.into_iter().sum();
    assert_eq!(site.number("SELECT SUM(n) FROM tally").await, commits);
}
