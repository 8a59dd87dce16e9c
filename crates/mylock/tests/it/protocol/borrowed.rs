//! A connection that the application has lent, with its own settings, locks and work.

use mylock_testkit::{Store, every_version};

use super::TRY;
use super::lease::{Lease, claim, contents, item, list, ops, queue};
use crate::sql::session::{ADD_ONE, BAD_INPUT, READ, Session, site_with_tally};
use crate::support::Site;

every_version! {
    an_open_transaction_is_refused_and_left_as_it_was,
    a_sessions_settings_make_no_difference_and_are_kept,
    closing_frees_every_wake_lock_of_the_lease,
}

const STATE: &str =
    "SELECT @@autocommit, @@sql_mode, @@character_set_client, @@character_set_results,
    @@collation_connection, @@innodb_lock_wait_timeout, @@lock_wait_timeout, @@sql_safe_updates,
    @@sql_big_selects, @@max_join_size, @@group_concat_max_len, @@time_zone, @own, LAST_INSERT_ID(),
    IS_USED_LOCK(DATABASE()) = CONNECTION_ID()";

async fn an_open_transaction_is_refused_and_left_as_it_was(store: Store) {
    let site = site_with_tally(store).await;
    let mut lease = Lease::open(&site).await;
    let token = lease.join(1, "a", "held").await;
    let before = contents(&site).await;
    let calls = [
        "CALL mylock_open('test', 30, NULL)".to_owned(),
        lease.statement(
            Some(2),
            Some(&ops("leave", &[claim(1, "a", token, "")])),
            None,
        ),
        lease.statement(Some(2), Some("{}"), None),
        lease.statement(Some(2), Some("not JSON"), None),
        lease.statement(None, None, Some(&list(&[claim(1, "a", token, "")]))),
        format!("CALL mylock_wait('a', {token}, 1)"),
        format!("CALL mylock_close('{}')", lease.id),
        "CALL mylock_queue('a')".to_owned(),
    ];
    let sql = &mut lease.sql;
    for begin in ["START TRANSACTION", "SET autocommit = 0"] {
        for call in &calls {
            sql.run(&format!("{begin}; {ADD_ONE}; SAVEPOINT own; {ADD_ONE}"))
                .await;
            let state = sql.records(STATE).await;
            sql.refuses(call, BAD_INPUT).await;
            assert_eq!(sql.records(STATE).await, state, "{call}");
            assert_eq!(
                (sql.number(READ).await, site.number(READ).await),
                (2, 0),
                "{call}"
            );
            sql.run("ROLLBACK TO own; ROLLBACK").await;
        }
    }
    assert_eq!(contents(&site).await, before);
}

async fn a_sessions_settings_make_no_difference_and_are_kept(store: Store) {
    let site = Site::new(store).await;
    let isolation = if store.is_mysql() {
        "transaction_isolation"
    } else {
        "tx_isolation"
    };
    let state = format!("{STATE}, @@{isolation}");
    for settings in [
        "autocommit = 0",
        "NAMES latin1",
        "NAMES binary",
        "sql_mode = 'ANSI,ANSI_QUOTES,NO_BACKSLASH_ESCAPES'",
        "sql_safe_updates = 1, sql_select_limit = 1",
        "max_join_size = 1000",
        "SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE; SET autocommit = 0, completion_type = 'CHAIN'",
        "group_concat_max_len = 4, innodb_lock_wait_timeout = 7, time_zone = '+13:00'",
    ] {
        let mut sql = Session::open(&site).await;
        sql.run(&format!(
            "SET {settings}; SET @own = 1; DO LAST_INSERT_ID(42), GET_LOCK(DATABASE(), 0)"
        ))
        .await;
        let before = sql.records(&state).await;
        let mut lease = Lease::open_on(sql).await;
        let assert_kept = async |sql: &mut Session| {
            assert_eq!(sql.records(&state).await, before, "{settings}");
            assert!(!sql.is_in_transaction().await, "{settings}");
        };
        assert_kept(&mut lease.sql).await;
        let first = lease.join(1, "é锁", "held").await;
        assert_kept(&mut lease.sql).await;

        let readers = (2..32).map(|id| item(id, "é锁", r#","limit":-1"#));
        let joins: Vec<_> = readers
            .chain((32..62).map(|id| item(id, &id.to_string(), "")))
            .collect();
        let joined = lease.apply("join", &joins).await;
        assert!(
            (2..62).all(|id| (joined.state(id) == "held") == (id >= 32)),
            "{settings}"
        );
        assert_kept(&mut lease.sql).await;
        let tries = [item(62, "free", TRY), item(63, "é锁", TRY)];
        assert_eq!(lease.apply("join", &tries).await.states(), ["held", "busy"]);
        let watch = list(&[claim(2, "é锁", joined.token(2), "")]);
        let reply = lease
            .sync(&ops("leave", &[claim(1, "é锁", first, "")]), Some(&watch))
            .await;
        assert_eq!(reply.states(), ["held"; 30], "{settings}");
        let wait = format!(
            "CALL mylock_wait(UNHEX('{}'), {}, 1)",
            hex::encode("é锁"),
            joined.token(2)
        );
        assert_eq!(lease.sql.run(&wait).await.len(), 1, "{settings}");
        assert_kept(&mut lease.sql).await;
        assert_eq!(queue(&mut lease.sql, "é锁").await.len(), 30, "{settings}");
        assert_kept(&mut lease.sql).await;

        let token = lease
            .apply("join", &[item(64, "run", r#","record":true"#)])
            .await
            .token(64);
        let ending = r#","holder":"61","waited":0,"ms":0,"outcome":"ok""#;
        for (op, more, states) in [
            ("record", ending, &[][..]),
            ("keep", r#","ms":60000"#, &["kept"]),
            ("detach", r#","ms":60000"#, &["detached"]),
            ("abandon", "", &[]),
        ] {
            let reply = lease.apply(op, &[claim(64, "run", token, more)]).await;
            assert_eq!(reply.states(), states, "{settings}");
            assert_kept(&mut lease.sql).await;
        }
        assert_eq!(site.runs("run").await[0].token, token, "{settings}");
        assert_eq!(site.tokens("run").await, [0; 0], "{settings}");

        for (call, number) in [
            (
                lease.statement(Some(9), Some(r#"{"join":[{"id":1}]}"#), None),
                BAD_INPUT,
            ),
            (
                r#"CALL mylock_open('test', 30, '{"installation":"another"}')"#.to_owned(),
                30078,
            ),
            ("CALL mylock_wait('a', 1, 0)".to_owned(), BAD_INPUT),
        ] {
            lease.sql.refuses(&call, number).await;
            assert_kept(&mut lease.sql).await;
        }
        lease.close().await;
        assert_kept(&mut lease.sql).await;
        // The application's own, and no other.
        assert_eq!(lease.sql.number("SELECT RELEASE_ALL_LOCKS()").await, 1);
        assert_eq!(site.number("SELECT COUNT(*) FROM mylock_claim").await, 0);
    }
}

async fn closing_frees_every_wake_lock_of_the_lease(store: Store) {
    let site = Site::new(store).await;
    let mut lease = Lease::open(&site).await;
    lease.join(1, "a", "held").await;
    let detached = lease.join(2, "b", "held").await;
    lease
        .apply("detach", &[claim(2, "b", detached, r#","ms":-1"#)])
        .await;
    lease
        .apply("join", &[item(3, "c", ""), item(4, "c", "")])
        .await;
    let (old, mut next) = (lease.id, Lease::open_on(lease.sql).await);
    next.join(1, "d", "held").await;
    let used = |lease: &str| format!("SELECT IS_USED_LOCK('mylock:{lease}:1024') IS NOT NULL");
    assert_eq!(site.number(&used(&old)).await, 1);

    // The lease expires, and another client clears it away.
    site.execute(&format!(
        "UPDATE mylock_lease SET expires_at = 1 WHERE id = {old}"
    ))
    .await;
    site.onlooker.sweep().await.unwrap();
    assert!(site.queue("a").await.is_empty());
    for _ in 0..2 {
        assert_eq!(
            next.sql
                .number(&format!("CALL mylock_close('{old}')"))
                .await,
            0
        );
    }
    assert_eq!(site.number(&used(&next.id)).await, 1);
    assert_eq!(next.sql.number("SELECT RELEASE_ALL_LOCKS()").await, 1);
}
