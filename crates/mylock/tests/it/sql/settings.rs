//! The procedures run in their caller's session, under whatever settings that has.

use mylock::admin::Install;
use mylock_testkit::{Server, Store, all_servers};

use super::session::{ADD_ONE, NOT_HELD, READ, Session, TALLY, fenced, site_with_tally};
use crate::support::Site;

all_servers! {
    odd_global_settings_make_no_difference,
    no_call_changes_the_isolation_of_the_callers_next_transaction,
}

const COMMIT: &str = "COMMIT AND NO CHAIN NO RELEASE";

fn odd_settings(store: Store) -> Vec<&'static str> {
    let mut settings = vec![
        "autocommit = 0",
        "completion_type = 'CHAIN'",
        "completion_type = 'RELEASE'",
        "sql_mode = ''",
        "sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,TRADITIONAL,HIGH_NOT_PRECEDENCE'",
        "sql_safe_updates = 1",
        "sql_select_limit = 1",
        "sql_auto_is_null = 1",
        "max_join_size = 1000",
        "div_precision_increment = 0",
    ];
    if store.is_mysql() {
        settings.extend([
            "transaction_isolation = 'SERIALIZABLE'",
            "max_execution_time = 1000",
        ]);
    } else {
        settings.extend([
            "tx_isolation = 'SERIALIZABLE'",
            "sql_mode = 'ORACLE,EMPTY_STRING_IS_NULL,SIMULTANEOUS_ASSIGNMENT'",
            "innodb_snapshot_isolation = 1",
        ]);
    }
    settings
}

async fn odd_global_settings_make_no_difference(store: Store) {
    let server = Server::start(store).await;
    let site = Site::install(server.database().await).await;
    Install::new().compat(true).run(&site.url()).await.unwrap();
    let mut root = Session::open(&site).await;
    root.run(TALLY).await;
    for (round, setting) in (1..).zip(odd_settings(store)) {
        println!("with {setting}");
        let variable = setting.split(' ').next().unwrap();
        root.run(&format!(
            "SET @was = @@global.{variable}; SET GLOBAL {setting}"
        ))
        .await;
        use_every_call(&site).await;
        root.run(&format!("SET GLOBAL {variable} = @was")).await;
        assert_eq!(root.number(READ).await, 3 * round);
    }
}

/// Adds 3 to the tally.
async fn use_every_call(site: &Site) {
    let mut sql = Session::open(site).await;
    sql.run("CALL mylock_acquire('a', 'h', 0.05, 0)").await;
    let token = sql.number("CALL mylock_acquire('a', 'h', 600, 50)").await;
    assert_eq!(
        sql.value("SET autocommit = 0; CALL mylock_begin('a', 'h', 0.02)")
            .await,
        None
    );
    assert!(sql.renew("a", token).await);
    sql.fence("a", token).await;
    sql.run(&format!("{ADD_ONE}; {COMMIT}")).await;
    assert!(sql.release("a", token).await);
    sql.refuses(&fenced("a", token), NOT_HELD).await;

    sql.begin("a").await;
    sql.run(&format!("{ADD_ONE}; {COMMIT}; CALL mylock_sweep()"))
        .await;
    for procedure in ["acquire_lock", "release_lock"] {
        let call = format!("CALL {procedure}('a', 'h', @success); SELECT @success");
        assert_eq!(sql.number(&call).await, 1);
    }

    let client = site.client().await;
    let guard = client.multi(["a", "it's \\ \"b\""]).lock().await.unwrap();
    let fence = guard.fence_sql().await.unwrap();
    sql.run(&format!("START TRANSACTION; {fence}; {ADD_ONE}; {COMMIT}"))
        .await;
    guard.release().await.unwrap();
    assert!(!sql.is_in_transaction().await);
}

async fn no_call_changes_the_isolation_of_the_callers_next_transaction(store: Store) {
    let site = site_with_tally(store).await;
    let mut sql = Session::open(&site).await;
    for opening in [
        "CALL mylock_acquire('a', 'h', 600, 0); BEGIN",
        "CALL mylock_acquire('a', 'h', 600, 0.01); BEGIN",
        "CALL mylock_renew('a', 1, 1); BEGIN",
        "CALL mylock_release('a', 1); BEGIN",
        "CALL mylock_sweep(); BEGIN",
        "SET autocommit = 0; CALL mylock_begin('b', 'h', 0)",
    ] {
        sql.run(opening).await;
        let before = sql.number(READ).await;
        site.execute(ADD_ONE).await;
        assert_eq!(sql.number(READ).await, before, "after {opening}");
        sql.run("COMMIT").await;
    }
}
