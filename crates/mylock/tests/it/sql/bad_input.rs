//! What the procedures refuse, and that a refusal leaves the caller's work alone.

use mylock_testkit::{Store, all_servers};

use super::session::{ADD_ONE, BAD_INPUT, READ, Session, site_with_tally};

all_servers! {
    bad_arguments_are_named_and_change_nothing,
    an_open_transaction_is_refused_and_left_as_it_was,
    g1_a_session_with_a_false_clock_is_refused,
}

/// Each bad call, with a word that its error must have.
fn bad_calls() -> Vec<(String, &'static str)> {
    let mut calls = Vec::new();
    let mut add = |word, values: &[&str], templates: &[&str]| {
        for template in templates {
            let call = |value: &&str| (format!("CALL {}", template.replace('?', value)), word);
            calls.extend(values.iter().map(call));
        }
    };
    let names = [
        "NULL",
        "''",
        "REPEAT('x', 513)",
        "REPEAT('é', 257)",
        "REPEAT('x', 70000)",
    ];
    let with_name = [
        "mylock_acquire(?, 'h', 1, 0)",
        "mylock_begin(?, 'h', 0)",
        "mylock_renew(?, 1, 1)",
        "mylock_release(?, 1)",
        "mylock_fence(?, 1)",
    ];
    add("name", &names, &with_name);
    let holders = [
        "NULL",
        "''",
        "REPEAT('x', 256)",
        "CONCAT(REPEAT('x', 255), ' ')",
    ];
    add(
        "holder",
        &holders,
        &["mylock_acquire('a', ?, 1, 0)", "mylock_begin('a', ?, 0)"],
    );
    let ttls = ["NULL", "0", "-2", "-0.5", "1e-9", "315360001", "1e300"];
    add(
        "ttl_seconds",
        &ttls,
        &["mylock_acquire('a', 'h', ?, 0)", "mylock_renew('a', 1, ?)"],
    );
    let waits = ["NULL", "-1", "-0.001", "86401", "1e300"];
    add(
        "wait_seconds",
        &waits,
        &[
            "mylock_acquire('a', 'h', 1, ?)",
            "mylock_begin('a', 'h', ?)",
        ],
    );
    let with_token = [
        "mylock_renew('a', ?, 1)",
        "mylock_release('a', ?)",
        "mylock_fence('a', ?)",
    ];
    add("token", &["NULL"], &with_token);
    add(
        "wait of 0",
        &["0.001"],
        &["mylock_acquire('a', 'h', -1, ?)"],
    );
    calls
}

async fn bad_arguments_are_named_and_change_nothing(store: Store) {
    let site = site_with_tally(store).await;
    let mut sql = Session::open(&site).await;
    for setting in ["DO 0", "SET sql_mode = ''", &format!("BEGIN; {ADD_ONE}")] {
        sql.run(setting).await;
        for (call, word) in bad_calls() {
            let message = sql.refuses(&call, BAD_INPUT).await;
            assert!(message.contains(word), "{call}: {message}");
        }
    }
    assert_eq!((sql.number(READ).await, site.number(READ).await), (1, 0));
    assert_eq!(site.number("SELECT COUNT(*) FROM mylock_lease").await, 0);
    sql.run("COMMIT").await;

    let utmost = "CALL mylock_acquire(REPEAT('🔒', 128), REPEAT('🔒', 255), 315360000, 86400)";
    sql.number(utmost).await;
    let holder = site.text("SELECT holder FROM mylock_locks").await;
    assert_eq!(holder, "🔒".repeat(255));
}

async fn an_open_transaction_is_refused_and_left_as_it_was(store: Store) {
    let site = site_with_tally(store).await;
    let compat = mylock::admin::Install::new().compat(true);
    compat.run(&site.url()).await.unwrap();
    let mut sql = Session::open(&site).await;
    let token = sql.acquire("held").await.unwrap();
    for opening in ["BEGIN", "SET autocommit = 0"] {
        sql.run(&format!("{opening}; {ADD_ONE}")).await;
        for call in [
            "mylock_acquire('a', 'h', 1, 0)",
            "mylock_begin('a', 'h', 0)",
            &format!("mylock_renew('held', {token}, 0.001)"),
            &format!("mylock_release('held', {token})"),
            "mylock_sweep()",
            "acquire_lock('a', 'h', @success)",
            "release_lock('held', 'sql', @success)",
        ] {
            let message = sql.refuses(&format!("CALL {call}"), BAD_INPUT).await;
            assert!(message.contains("transaction is open"), "{message}");
            assert_eq!((sql.number(READ).await, site.number(READ).await), (1, 0));
        }
        sql.run("ROLLBACK").await;
    }
    let held = "SELECT token FROM mylock_locks WHERE state = 'held'";
    assert_eq!(sql.number(held).await, token);
}

async fn g1_a_session_with_a_false_clock_is_refused(store: Store) {
    let site = site_with_tally(store).await;
    let mut sql = Session::open(&site).await;
    let token = sql.acquire("held").await.unwrap();
    for shift in [86_400, -86_400] {
        sql.run(&format!(
            "SET timestamp = DEFAULT; SET timestamp = UNIX_TIMESTAMP() + {shift}"
        ))
        .await;
        for call in [
            "mylock_acquire('held', 'h', 1, 0)",
            "mylock_begin('held', 'h', 1)",
            &format!("mylock_renew('held', {token}, 60)"),
            "mylock_sweep()",
        ] {
            let message = sql.refuses(&format!("CALL {call}"), BAD_INPUT).await;
            assert!(message.contains("SET timestamp"), "{message}");
        }
    }
    sql.run("SET timestamp = DEFAULT").await;
    assert!(sql.release("held", token).await);
}
