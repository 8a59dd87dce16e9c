//! Sessions whose state would make a call lose work, or mix two names up.

use mylock::ClaimState;
use mylock::admin::Install;
use mylock_testkit::{Store, every_version};

use super::session::{ADD_ONE, BAD_INPUT, READ, Session, site_with_tally};
use crate::support::{Site, Waiter, request};

every_version! {
    mylock_begin_needs_autocommit_off,
    a_savepoint_is_an_open_transaction,
    g9_a_name_that_the_server_has_altered_is_refused,
    the_view_compares_under_any_collation,
    a_transaction_lock_is_listed_as_held_until_it_ends,
}

async fn mylock_begin_needs_autocommit_off(store: Store) {
    let site = Site::new(store).await;
    let mut sql = Session::open(&site).await;
    let message = sql
        .refuses("CALL mylock_begin('a', 'h', 0)", BAD_INPUT)
        .await;
    assert!(message.contains("autocommit"), "{message}");
    assert!(!sql.is_in_transaction().await && site.queue("a").await.is_empty());
}

async fn a_savepoint_is_an_open_transaction(store: Store) {
    let site = site_with_tally(store).await;
    let user = site.create_user("SELECT, UPDATE").await;
    site.execute(&mylock::admin::grants(&site.url(), &user.name).unwrap())
        .await;
    for call in [
        "mylock_begin('a', 'h', 0)",
        "mylock_acquire('b', 'h', 0.001, 0)",
        "mylock_sweep()",
    ] {
        let mut sql = Session::at(&user.url).await;
        sql.run("SET autocommit = 0; SAVEPOINT a").await;
        sql.refuses(&format!("CALL {call}"), BAD_INPUT).await;
        sql.run(&format!("{ADD_ONE}; ROLLBACK TO a; COMMIT")).await;
        assert_eq!(site.number(READ).await, 0);
        // The fence's own savepoint is not taken for the caller's.
        let mut other = Session::at(&user.url).await;
        other.refuses("CALL mylock_fence('a', 1)", BAD_INPUT).await;
        other
            .run(&format!("SET autocommit = 0; CALL {call}; COMMIT"))
            .await;
        // A savepoint whose transaction has ended is in nobody's way.
        sql.run(&format!("SAVEPOINT b; ROLLBACK; CALL {call}; COMMIT"))
            .await;
    }
}

async fn g9_a_name_that_the_server_has_altered_is_refused(store: Store) {
    let site = Site::new(store).await;
    Install::new().compat(true).run(&site.url()).await.unwrap();
    let mut sql = Session::open(&site).await;
    let token = sql.acquire("a").await.unwrap();
    sql.run("SET sql_mode = ''; CREATE TABLE people (name VARCHAR(9) CHARACTER SET utf8mb4)")
        .await;
    for call in [
        "mylock_acquire(X'61FF62', 'h', 1, 0)",
        "mylock_acquire('b', X'61FF62', 1, 0)",
        "mylock_begin(X'61FF62', 'h', 0)",
        &format!("mylock_renew(X'61FF62', {token}, 1)"),
        &format!("mylock_release(X'61FF62', {token})"),
        &format!("mylock_fence(X'61FF62', {token})"),
        "acquire_lock(X'61FF62', 'h', @success)",
        "release_lock(X'61FF62', 'sql', @success)",
    ] {
        let message = sql.refuses(&format!("CALL {call}"), BAD_INPUT).await;
        assert!(message.contains("UTF-8"), "{call}: {message}");
    }
    sql.refuses(
        "CALL acquire_lock(REPEAT('x', 129), 'h', @success)",
        BAD_INPUT,
    )
    .await;

    sql.refuses("CALL mylock_acquire(X'61FF62', 'h', '30s', 0)", BAD_INPUT)
        .await;

    // An earlier statement's warning is not held against a good name.
    sql.run("INSERT INTO people VALUES (X'61FF62')").await;
    sql.acquire("what?").await.unwrap();
    sql.run("SET NAMES latin1; CALL mylock_acquire(_latin1 X'E9', 'h', 600, 0)")
        .await;
    assert_eq!(site.queue("é").await.len(), 1);
}

async fn the_view_compares_under_any_collation(store: Store) {
    let site = Site::new(store).await;
    let mut sql = Session::open(&site).await;
    let token = sql.acquire("a").await.unwrap();
    for names in [
        "utf8mb4 COLLATE utf8mb4_unicode_ci",
        "utf8mb4 COLLATE utf8mb4_bin",
        "utf8mb3",
        "latin1",
    ] {
        let query = format!(
            "SET NAMES {names}; SELECT token FROM mylock_locks WHERE state = 'held' AND kind IN ('detached', 'lease')
            AND name = 'a' AND holder LIKE 's%' AND NOT owner <=> 'x' AND NOT value <=> 'x'"
        );
        assert_eq!(sql.number(&query).await, token);
    }
}

async fn a_transaction_lock_is_listed_as_held_until_it_ends(store: Store) {
    let site = Site::new(store).await;
    let (client, mut sql) = (site.client().await, Session::open(&site).await);
    let token = sql.begin("a").await;
    site.until_lease_has_expired("a").await;
    assert_eq!(site.states("a").await, [ClaimState::Held]);
    assert!(client.holds("a", token).await.unwrap());
    sql.run("ROLLBACK").await;
    assert_eq!(site.states("a").await, [ClaimState::Expired]);
    assert!(!client.holds("a", token).await.unwrap());

    // It shows no expiry, but a break need not be forced: the transaction ends it.
    sql.begin("a").await;
    let breaking = Waiter::spawn(request!(client.break_lock("a").run()));
    breaking.assert_keeps_waiting().await;
    sql.run("COMMIT").await;
    breaking.granted().await;
}
