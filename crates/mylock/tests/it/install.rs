//! Installing is safe to repeat, to race and to interrupt.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
use mylock::{Client, ErrorKind};
use mylock_testkit::{Database, Server, Store, all_stores, both_vendors, every_version};

use crate::sql::session::Session;
use crate::support::{LONG_TTL, SHORT_TTL, Site, assert_error, request, soon, with_ttl};

all_stores!(
    racing_installs_make_one_schema,
    installing_again_keeps_locks_places_and_settings
);
every_version!(
    an_interrupted_install_is_finished_by_the_next,
    g1_nothing_is_granted_without_its_counter_until_install_restores_it,
    g1_a_dropped_table_of_locks_is_not_replaced_by_an_empty_one,
    g7_a_batch_that_can_never_succeed_keeps_no_lock_alive
);
both_vendors!(a_server_that_logs_statements_is_refused);

async fn assert_works(db: &Database) {
    let client = Client::connect(&db.url()).await.unwrap();
    let guard = client.multi(["a", "b"]).try_lock().await.unwrap().unwrap();
    assert_eq!(client.list("").await.unwrap().len(), 2);
    guard.release().await.unwrap();
}

async fn racing_installs_make_one_schema(store: Store) {
    let db = Database::new(store).await;
    let url = db.url();
    for outcome in join_all((0..10).map(|_| mylock::install(&url))).await {
        outcome.unwrap();
    }
    assert_works(&db).await;
}

async fn installing_again_keeps_locks_places_and_settings(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let guard = client.mutex("a").lock().await.unwrap();
    let waiter = site.enqueue("a", request!(client.mutex("a").lock())).await;
    let tokens = site.tokens("a").await;

    let url = site.url();
    let busy_meanwhile = async {
        loop {
            let guard = client.multi(["b", "c"]).try_lock().await.unwrap().unwrap();
            guard.release().await.unwrap();
        }
    };
    tokio::select! {
        installed = mylock::install(&url) => installed.unwrap(),
        () = busy_meanwhile => {}
    }
    assert_eq!(site.client().await.ttl(), LONG_TTL);
    guard.release().await.unwrap();
    assert_eq!(waiter.granted().await.token(), tokens[1]);
}

async fn an_interrupted_install_is_finished_by_the_next(store: Store) {
    const SCHEMA: &str = "SELECT COUNT(*) FROM mylock_counter; SHOW TABLES;
        SELECT routine_name FROM information_schema.ROUTINES WHERE routine_schema = DATABASE() ORDER BY 1";
    let whole = Database::new(store).await;
    let proxy = whole.proxy();
    mylock::install(&whole.url_via(&proxy)).await.unwrap();
    let statements = proxy.requests("").len();

    // Each attempt starts from what the last one left.
    let db = Database::new(store).await;
    for last in [statements / 8, statements / 4, statements / 2] {
        let (proxy, seen) = (db.proxy(), AtomicUsize::new(0));
        let mut trap =
            proxy.lose_reply_to(move |_: &str| seen.fetch_add(1, Ordering::SeqCst) == last);
        let interrupted = soon("it fails", mylock::install(&db.url_via(&proxy))).await;
        assert_error(interrupted, ErrorKind::Unavailable, &[]);
        trap.caught().await;
        assert_error(
            Client::connect(&db.url()).await,
            ErrorKind::Schema,
            &["mylock init"],
        );
    }
    mylock::install(&db.url()).await.unwrap();
    assert_eq!(db.rows(SCHEMA).await, whole.rows(SCHEMA).await);
    assert_works(&db).await;
}

async fn g1_nothing_is_granted_without_its_counter_until_install_restores_it(store: Store) {
    let site = Site::new(store).await;
    let (holder, other) = (site.client().await, site.client().await);
    let guard = holder.mutex("a").lock().await.unwrap();
    drop(other.mutex("b").lock().await.unwrap());
    site.execute("DELETE FROM mylock_counter WHERE slot = CRC32('a') % 16384")
        .await;
    let refused = |outcome| assert_error(outcome, ErrorKind::Schema, &["mylock init"]);
    refused(other.mutex("a").try_lock().await);
    refused(site.client().await.multi(["a", "b"]).try_lock().await);
    let mut sql = Session::open(&site).await;
    sql.refuses("CALL mylock_acquire('a', 'h', 1, 0)", 30078)
        .await;

    mylock::install(&site.url()).await.unwrap();
    assert!(other.mutex("a").try_lock().await.unwrap().is_none());
    let token = guard.token();
    guard.release().await.unwrap();
    assert!(other.mutex("a").lock().await.unwrap().token() > token);
}

async fn g1_a_dropped_table_of_locks_is_not_replaced_by_an_empty_one(store: Store) {
    let db = Database::new(store).await;
    let url = db.url();
    mylock::install(&url).await.unwrap();
    for table in ["mylock_claim", "mylock_lease"] {
        db.execute(&format!("DROP TABLE {table}")).await;
        assert_error(
            mylock::install(&url).await,
            ErrorKind::Schema,
            &[table, "uninstall"],
        );
        mylock::admin::uninstall(&url).await.unwrap();
        mylock::install(&url).await.unwrap();
    }
    assert_works(&db).await;
}

async fn g7_a_batch_that_can_never_succeed_keeps_no_lock_alive(store: Store) {
    let site = Site::new(store).await;
    let (client, other) = (
        site.client_with(with_ttl(SHORT_TTL)).await,
        site.client().await,
    );
    let guard = client.mutex("b").lock().await.unwrap();
    site.execute("DELETE FROM mylock_counter WHERE slot = CRC32('a') % 16384")
        .await;
    assert_error(client.mutex("a").lock().await, ErrorKind::Schema, &[]);
    drop(guard);
    drop(soon("it passes on", other.mutex("b").lock()).await.unwrap());
}

async fn a_server_that_logs_statements_is_refused(store: Store) {
    let options = ["--log-bin=binlog", "--binlog-format=STATEMENT"];
    let server = Server::builder(store).options(options).start().await;
    let db = server.database().await;
    let refused = mylock::install(&db.url()).await;
    assert_error(refused, ErrorKind::Unsupported, &["binlog_format", "ROW"]);

    server.execute("SET GLOBAL binlog_format = MIXED").await;
    mylock::install(&db.url()).await.unwrap();
    assert_works(&db).await;
}
