//! A dump, and what happens when it is loaded into the live server.

use std::time::Duration;

use mylock::admin::{self, Install};
use mylock::{Client, ErrorKind, Loss};
use mylock_testkit::{Database, Store, all_servers, both_vendors, eventually, within};

use crate::sql::session::{Session, UNAVAILABLE};
use crate::support::{
    SHORT_TTL, Site, Waiter, assert_error, assert_lost, cycle, request, soon, with_ttl,
};

all_servers! {
    g1_g3_a_loaded_dump_starts_the_pause,
    g1_nothing_is_granted_between_the_tables_of_a_dump,
    the_check_for_a_load_keeps_the_table_and_reads_no_claim,
    a_locking_dump_and_sql_callers_do_not_stall_each_other,
    g2_a_load_that_stops_halfway_costs_only_the_locks_that_it_lacks,
}
both_vendors! {
    g6_a_claim_that_a_dump_parts_from_its_lease_is_cleared,
    g1_a_load_that_is_held_up_beyond_the_pause_keeps_its_leases,
    g1_a_dump_from_before_the_upgrade_starts_the_pause_too,
    sessions_in_other_time_zones_see_no_restore,
    g8_a_table_lock_is_named_as_the_cause,
}

/// Two dumps: of the tables before `table`, and of the rest.
fn split_before(dump: &str, table: &str) -> (String, String) {
    let (preamble, _) = dump.split_once("DROP TABLE").unwrap();
    let start = dump.find(&format!("DROP TABLE IF EXISTS `{table}`"));
    let (head, rest) = dump.split_at(start.unwrap());
    (head.to_owned(), preamble.to_owned() + rest)
}

async fn g1_g3_a_loaded_dump_starts_the_pause(store: Store) {
    let db = Database::new(store).await;
    let max_ttl = 3 * SHORT_TTL;
    Install::new()
        .max_ttl(max_ttl)
        .run(&db.url())
        .await
        .unwrap();
    let dump = db.dump(&["--routines"]).await;
    let (proxy, other) = (db.proxy(), Client::connect(&db.url()).await.unwrap());
    let holder = Client::connect(&db.url_via(&proxy)).await.unwrap();
    let old = holder.mutex("job").lock().await.unwrap();
    proxy.refuse();
    db.load(&dump).await;

    old.check().expect("the test is too slow to prove anything");
    let new = soon("the pause ends", other.mutex("job").lock())
        .await
        .unwrap();
    assert!(old.check().is_err(), "two holders");
    assert!(new.token() > old.token());
    // The procedures came back without their comments, and are the same all the same.
    let report = admin::doctor(&db.url()).await.unwrap();
    assert!(report.is_safe(), "{report:#?}");
}

async fn g1_nothing_is_granted_between_the_tables_of_a_dump(store: Store) {
    let site = Site::new(store).await;
    let dump = site.dump(&[]).await;
    let (holder, early) = (site.client().await, site.client().await);
    let _held = holder.mutex("job").lock().await.unwrap();
    cycle(&early, "warm").await;
    let (head, rest) = split_before(&dump, "mylock_counter");
    let (middle, tail) = split_before(&rest, "mylock_settings");

    site.load(&head).await;
    assert_error(
        early.mutex("job").try_lock().await,
        ErrorKind::Unavailable,
        &["pause"],
    );
    site.load(&middle).await;
    let late = site.client().await;
    let waiter = site
        .enqueue("job", request!(late.mutex("job").lock()))
        .await;
    // This overwrites the record of the pause, in one step so that the waiter sees no error.
    let (_, row) = tail.split_once("INSERT INTO `mylock_settings`").unwrap();
    let (row, _) = row.split_once(';').unwrap();
    site.execute(&format!("REPLACE INTO mylock_settings {row}"))
        .await;
    let acquire = "CALL mylock_acquire('job', 'h', 1, 0)";
    Session::open(&site)
        .await
        .refuses(acquire, UNAVAILABLE)
        .await;
    for _ in 0..3 {
        waiter.assert_keeps_waiting().await;
    }
}

async fn g2_a_load_that_stops_halfway_costs_only_the_locks_that_it_lacks(store: Store) {
    let db = Database::new(store).await;
    Install::new()
        .max_ttl(2 * SHORT_TTL)
        .run(&db.url())
        .await
        .unwrap();
    let lock = async |name| {
        let client = Client::connect(&db.url()).await.unwrap();
        soon("it is granted", client.mutex(name).lock())
            .await
            .unwrap()
    };
    let kept = lock("early").await;
    let (head, _) = split_before(&db.dump(&[]).await, "mylock_counter");
    let old = lock("job").await;
    db.load(&head).await;

    let _new = lock("job").await;
    assert_lost(old.check(), Loss::Forgotten);
    kept.release().await.unwrap();
}

async fn a_locking_dump_and_sql_callers_do_not_stall_each_other(store: Store) {
    let site = Site::new(store).await;
    // A release has its lease's row when the dump comes, and a try then waits for that row.
    let mut sql = Session::open(&site).await;
    let token = sql.number("CALL mylock_acquire('a', 'h', 0.001, 0)").await;
    let brake = site
        .open_transaction("SELECT * FROM mylock_lease FOR UPDATE")
        .await;
    let blocked = "SELECT COUNT(*) FROM information_schema.PROCESSLIST
        WHERE DB = DATABASE() AND ID <> CONNECTION_ID() AND (INFO LIKE '%FOR UPDATE' OR INFO LIKE 'LOCK TABLES%')";
    let mut running = Vec::new();
    for statement in [
        format!("CALL mylock_release('a', {token})"),
        "CALL mylock_acquire('a', 'h', 1, 0)".to_owned(),
        "LOCK TABLES mylock_break READ LOCAL, mylock_claim READ LOCAL, mylock_counter READ LOCAL,
            mylock_lease READ LOCAL, mylock_locks READ LOCAL, mylock_settings READ LOCAL; UNLOCK TABLES".to_owned(),
    ] {
        let mut sql = Session::open(&site).await;
        running.push(Waiter::spawn(async move { Ok(sql.try_run(&statement).await) }));
        eventually("it waits", async || site.number(blocked).await == running.len() as i64).await;
    }
    drop(brake);
    for statement in running {
        within(Duration::from_secs(30), "it ends", statement.granted())
            .await
            .unwrap();
    }
}

async fn the_check_for_a_load_keeps_the_table_and_reads_no_claim(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let _held = client
        .multi((0..500).map(|n| n.to_string()))
        .lock()
        .await
        .unwrap();
    let mut sql = Session::open(&site).await;
    let examine = "CALL mylock_internal_examine(@a, @b, @c)";
    sql.run(&format!("{examine}; BEGIN")).await;
    let status = if store.is_mysql() {
        "performance_schema.session_status"
    } else {
        "information_schema.SESSION_STATUS"
    };
    let reads = format!(
        "SELECT ROUND(SUM(VARIABLE_VALUE)) FROM {status} WHERE VARIABLE_NAME = 'Handler_read_next'"
    );
    let before = sql.number(&reads).await;
    sql.run(examine).await;
    assert!(sql.number(&reads).await < before + 100);
    let dropped = site
        .try_rows("SET lock_wait_timeout = 1; DROP TABLE mylock_claim")
        .await;
    assert!(dropped.unwrap_err().to_string().contains("1205"));
}

async fn g6_a_claim_that_a_dump_parts_from_its_lease_is_cleared(store: Store) {
    let db = Database::new(store).await;
    Install::new()
        .max_ttl(SHORT_TTL)
        .run(&db.url())
        .await
        .unwrap();
    // Otherwise the counter would show that the queue need not be read.
    db.execute("CALL mylock_acquire('job', 'h', 0.001, 0)")
        .await;
    let (head, rest) = split_before(&db.dump(&[]).await, "mylock_counter");
    db.load(&head).await;
    db.execute("INSERT INTO mylock_claim (name, ticket, lease_id, max_holders, since) VALUES ('job', 1, 7, 1, 0)").await;
    db.load(&rest).await;
    let client = Client::connect(&db.url()).await.unwrap();
    drop(
        soon("it is cleared", client.mutex("job").lock())
            .await
            .unwrap(),
    );
}

async fn g1_a_load_that_is_held_up_beyond_the_pause_keeps_its_leases(store: Store) {
    let db = Database::new(store).await;
    let install = Install::new().max_ttl(SHORT_TTL);
    install.run(&db.url()).await.unwrap();
    let mut sql = Session::open(&db).await;
    let token = sql.number("CALL mylock_acquire('job', 'h', 600, 50)").await;
    let (head, rest) = split_before(&db.dump(&[]).await, "mylock_lease");
    let (create, fill) = rest.split_at(rest.find("LOCK TABLES `mylock_lease`").unwrap());
    let (preamble, _) = create.split_once("DROP TABLE").unwrap();

    db.load(&head).await;
    sql.run("CALL mylock_sweep()").await;
    let is_over = "SELECT pause_until < UNIX_TIMESTAMP() * 1000000 FROM mylock_settings";
    eventually("the pause is over", async || db.number(is_over).await == 1).await;
    db.load(create).await;
    // No claim has a lease just now.
    assert_eq!(sql.number("CALL mylock_sweep()").await, 0);
    // MariaDB 11 saves this just before the LOCK TABLES, and restores it after.
    let saved = "SET @OLD_AUTOCOMMIT = 1;\n";
    db.load(&[preamble, saved, fill].concat()).await;
    assert!(sql.release("job", token).await);
}

async fn g1_a_dump_from_before_the_upgrade_starts_the_pause_too(store: Store) {
    let db = Database::new(store).await;
    let install = Install::new().max_ttl(Duration::from_secs(600));
    install.run(&db.url()).await.unwrap();
    db.execute(
        "UPDATE mylock_counter SET last_ticket = 1000000 * (UNIX_TIMESTAMP() - 60) WHERE slot = 0",
    )
    .await;
    let added = [
        "revision",
        "node",
        "checked_at",
        "started",
        "tables_created",
        "durable",
        "orphans",
        "galera_node",
    ];
    let drops = added
        .map(|column| format!("DROP COLUMN {column}"))
        .join(", ");
    db.execute(&format!("ALTER TABLE mylock_settings {drops}"))
        .await;
    let dump = db.dump(&[]).await;
    let acquire = "CALL mylock_acquire('job', 'h', 1, 0)";
    // The second time, the procedures that would show an earlier upgrade are gone as well.
    for more in ["DO 0", "DROP PROCEDURE mylock_internal_examine"] {
        db.load(&dump).await;
        assert_error(
            Client::connect(&db.url()).await,
            ErrorKind::Schema,
            &["dump", "mylock init"],
        );
        db.execute(more).await;
        mylock::install(&db.url()).await.unwrap();
        Session::open(&db).await.refuses(acquire, UNAVAILABLE).await;
    }
}

async fn sessions_in_other_time_zones_see_no_restore(store: Store) {
    let site = Site::new(store).await;
    for zone in ["+13:00", "-09:30", "SYSTEM"] {
        let mut sql = Session::open(&site).await;
        sql.run(&format!("SET time_zone = '{zone}'")).await;
        // Has this session record the server.
        site.execute("UPDATE mylock_settings SET node = ''").await;
        sql.acquire(zone).await.unwrap();
        assert_eq!(sql.run("SELECT @@time_zone").await, [Some(zone.to_owned())]);
        cycle(&site.client().await, "job").await;
    }
    assert_eq!(
        site.number("SELECT pause_until FROM mylock_settings").await,
        0
    );
}

async fn g8_a_table_lock_is_named_as_the_cause(store: Store) {
    let site = Site::new(store).await;
    let (holder, other) = (
        site.client_with(with_ttl(2 * SHORT_TTL)).await,
        site.client().await,
    );
    let guard = holder.mutex("backup").lock().await.unwrap();
    let mut dump = Session::open(&site).await;
    dump.run("LOCK TABLES mylock_lease READ, mylock_claim READ, mylock_settings READ")
        .await;
    let words = ["table lock", "--single-transaction"];
    assert_error(
        other.mutex("job").try_lock().await,
        ErrorKind::Unavailable,
        &words,
    );
    soon("the lock is lost", guard.lost()).await;
    assert_error(guard.check(), ErrorKind::Lost, &words);
}
