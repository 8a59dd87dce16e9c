//! The printed script, the printed grants, and uninstalling.

use std::time::Duration;

use mylock::admin::{self, Install};
use mylock::{Client, ErrorKind};
use mylock_testkit::{Database, Server, Store, all_stores, every_version};
use sqlx::MySqlPool;

use crate::sql::session::{Session, TALLY, mysql_client, printed};
use crate::support::{SHORT_TTL, Site, assert_error, request, with_ttl};

every_version! {
    the_printed_script_installs_what_init_does_and_can_run_again,
    the_printed_script_replaces_foreign_procedures_only_when_asked,
    the_printed_grants_are_enough_while_init_runs_again,
    uninstall_removes_all_of_ours_and_nothing_else,
}
all_stores!(uninstall_refuses_while_a_lock_is_held);

/// The names of the database's tables, views and procedures.
async fn objects(db: &Database) -> Vec<String> {
    let query = "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE();
        SELECT ROUTINE_NAME FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = DATABASE()";
    let mut names = db.rows(query).await.concat();
    names.sort();
    names
}

async fn run_script(db: &Database, install: &Install) {
    assert_eq!(
        printed(mysql_client(db, &install.script().unwrap()).await),
        ""
    );
}

async fn the_printed_script_installs_what_init_does_and_can_run_again(store: Store) {
    let (db, by_init) = tokio::join!(Database::new(store), Database::new(store));
    let install = Install::new().compat(true).max_ttl(Duration::from_secs(20));
    install.run(&by_init.url()).await.unwrap();
    run_script(&db, &install).await;
    assert_eq!(objects(&db).await, objects(&by_init).await);

    let client = Client::connect(&db.url()).await.unwrap();
    assert_eq!(client.ttl(), Duration::from_secs(20));
    let guard = client.mutex("🔒").lock().await.unwrap();
    let settings = db.rows("SELECT * FROM mylock_settings").await;
    run_script(&db, &install).await;
    run_script(&db, &Install::new()).await;
    install.run(&db.url()).await.unwrap();
    assert_eq!(db.rows("SELECT * FROM mylock_settings").await, settings);
    assert_eq!(
        db.text("CALL acquire_lock('🔒', 'h', @success); SELECT @success")
            .await,
        "0"
    );
    guard.release().await.unwrap();
}

async fn the_printed_script_replaces_foreign_procedures_only_when_asked(store: Store) {
    let db = Database::new(store).await;
    db.execute("CREATE PROCEDURE release_lock(a TEXT, b TEXT, OUT c INT) SET c = 7")
        .await;
    let release = "CALL release_lock('a', 'h', @success); SELECT @success";
    let compat = Install::new().compat(true);
    let refused = mysql_client(&db, &compat.script().unwrap()).await;
    let errors = String::from_utf8_lossy(&refused.stderr);
    assert!(
        !refused.status.success() && errors.contains("--replace"),
        "{errors}"
    );
    assert_eq!(db.number(release).await, 7);
    assert!(!objects(&db).await.contains(&"acquire_lock".to_owned()));

    run_script(&db, &compat.replace(true)).await;
    assert_eq!(db.number(release).await, 0);
}

async fn the_printed_grants_are_enough_while_init_runs_again(store: Store) {
    let options = ["--log-bin=binlog", "--server-id=1", "--sync-binlog=1"];
    let server = Server::builder(store).options(options).start().await;
    let site = Site::install(server.database().await).await;
    assert_eq!(site.number("SELECT @@log_bin").await, 1);
    let install = Install::new().compat(true);
    let user = site.create_user("USAGE").await;
    let grants = admin::grants(&site.url(), &user.name).unwrap();
    printed(mysql_client(&site, &grants).await);

    let client = with_ttl(SHORT_TTL).connect(&user.url).await.unwrap();
    let pool = MySqlPool::connect(&user.url).await.unwrap();
    let guard = client.mutex("a").lock().await.unwrap();
    let tx = guard.fence(pool.begin().await.unwrap()).await.unwrap();
    let waiter = site.enqueue("a", request!(client.mutex("a").lock())).await;
    let mut sql = Session::at(&user.url).await;
    let reinstall = async {
        install.run(&site.url()).await.unwrap();
        // On MySQL the script, unlike init, waits for fenced transactions: docs/dba.md says so.
        tx.commit().await.unwrap();
        // Before 8.0.29 it has to drop procedures, which SQL callers notice.
        if site
            .number("SELECT TRUE /*!80000 AND FALSE */ /*!80029 OR TRUE */")
            .await
            == 1
        {
            run_script(&site, &install).await;
        }
    };
    let work = async {
        loop {
            let token = sql.acquire("b").await.unwrap();
            assert!(sql.renew("b", token).await && sql.release("b", token).await);
            sql.begin("b").await;
            sql.run(
                "COMMIT; CALL mylock_sweep(); SELECT token FROM mylock_locks; SET autocommit = 1",
            )
            .await;
        }
    };
    tokio::select! { () = reinstall => {}, () = work => {} }
    guard.release().await.unwrap();
    let guard = waiter.granted().await;

    let mut sql = Session::at(&user.url).await;
    for procedure in ["acquire_lock", "release_lock"] {
        let call = format!("CALL {procedure}('c', 'h', @success); SELECT @success");
        assert_eq!(sql.number(&call).await, 1);
    }
    let lock = client.detached("d", None).lock().await.unwrap();
    lock.renew().await.unwrap();
    assert_eq!(client.break_lock("d").now().run().await.unwrap().len(), 1);
    let advisory = client.advisory("e").lock().await.unwrap();
    advisory.release().await.unwrap();
    assert!(admin::doctor(&user.url).await.unwrap().is_safe());
    guard.release().await.unwrap();
    assert!(sql.try_run("DROP TABLE mylock_claim").await.is_err());
}

async fn uninstall_refuses_while_a_lock_is_held(store: Store) {
    let site = Site::new(store).await;
    let (client, url) = (site.client().await, site.url());
    let refused = async || assert_error(admin::uninstall(&url).await, ErrorKind::Busy, &[]);
    let guard = client.mutex("a").lock().await.unwrap();
    refused().await;
    guard.release().await.unwrap();
    if store.is_server() {
        let mut sql = Session::open(&site).await;
        sql.begin("a").await;
        site.until_lease_has_expired("a").await;
        refused().await;
        sql.run("COMMIT").await;
    }
    let lock = client.detached("a", None).lock().await.unwrap();
    refused().await;
    lock.renew_for(Duration::from_millis(1)).await.unwrap();
    site.until_expired("a").await;
    admin::uninstall(&url).await.unwrap();
    admin::uninstall(&url).await.unwrap();
    if store.is_server() {
        assert_error(
            client.mutex("a").try_lock().await,
            ErrorKind::Schema,
            &["mylock init"],
        );
    }
}

async fn uninstall_removes_all_of_ours_and_nothing_else(store: Store) {
    let db = Database::new(store).await;
    db.execute(TALLY).await;
    db.execute("CREATE TABLE mylock_notes (n INT); CREATE PROCEDURE mylock_mine() DO 0")
        .await;
    let theirs = objects(&db).await;
    Install::new().compat(true).run(&db.url()).await.unwrap();
    admin::uninstall(&db.url()).await.unwrap();
    assert_eq!(objects(&db).await, theirs);

    db.execute("CREATE PROCEDURE acquire_lock() DO 0").await;
    let theirs = objects(&db).await;
    mylock::install(&db.url()).await.unwrap();
    admin::uninstall(&db.url()).await.unwrap();
    assert_eq!(objects(&db).await, theirs);

    mylock::install(&db.url()).await.unwrap();
    printed(mysql_client(&db, &admin::uninstall_script().repeat(2)).await);
    assert_eq!(objects(&db).await, theirs);
}
