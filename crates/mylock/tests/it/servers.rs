//! Servers that look like one that may grant, and are not.

use mylock::{Client, ErrorKind};
use mylock_testkit::{Server, Store, both_vendors, on_stores};

use crate::sql::session::{Session, UNAVAILABLE, fenced};
use crate::support::{Site, assert_error, cycle};

both_vendors! {
    g4_innodb_read_only_is_refused_and_the_writer_is_found,
    a_release_is_refused_once_its_server_is_read_only,
    g1_variables_that_a_proxy_copies_do_not_hide_a_failover,
}
on_stores! { [mariadb]
    g1_wsrep_on_without_a_provider_is_no_cluster,
    g1_a_replica_on_a_named_connection_grants_nothing,
}

const TRY: &str = "CALL mylock_acquire('free', 'h', 1, 0)";

/// Another server with the same data, as a replica would have.
async fn copy_of(server: &Server, options: &[&str]) -> Server {
    let copy = Server::start(server.store()).await;
    copy.copy_data_from(server);
    copy.restart_with(options).await;
    copy
}

async fn g4_innodb_read_only_is_refused_and_the_writer_is_found(store: Store) {
    let writer = Server::start(store).await;
    let site = Site::install(writer.database().await).await;
    let token = Session::open(&site).await.acquire("job").await.unwrap();
    let reader = copy_of(&writer, &[]).await;
    // Now it is also the server that the settings name, as the readers of shared storage can be.
    reader
        .using(site.name())
        .execute("CALL mylock_sweep()")
        .await;
    reader.restart_with(&["--innodb-read-only"]).await;
    assert_eq!(reader.number("SELECT @@read_only + 0").await, 0);

    let mut sql = Session::open(&reader.using(site.name())).await;
    for call in [TRY, &fenced("job", token)] {
        assert!(sql.refuses(call, UNAVAILABLE).await.contains("read-only"));
    }
    let both = site.url_at(&[reader.port(), writer.port()]);
    cycle(&Client::connect(&both).await.unwrap(), "other").await;
}

async fn g1_variables_that_a_proxy_copies_do_not_hide_a_failover(store: Store) {
    let old = Server::start(store).await;
    let site = Site::install(old.database().await).await;
    let new = copy_of(&old, &[]).await;
    let mut before = Session::open(&site).await;
    before.acquire("job").await.unwrap();

    let mut after = Session::open(&new.using(site.name())).await;
    for name in ["server", "node", "session", "started", "durable"] {
        let value = before
            .run(&format!("SELECT QUOTE(@mylock_{name})"))
            .await
            .remove(0);
        after
            .run(&format!("SET @mylock_{name} = {}", value.unwrap()))
            .await;
    }
    let retake = "CALL mylock_acquire('job', 'h', 1, 0)";
    assert!(after.refuses(retake, UNAVAILABLE).await.contains("pause"));
}

async fn g1_wsrep_on_without_a_provider_is_no_cluster(store: Store) {
    let old = Server::builder(store).option("--wsrep-on=ON").start().await;
    let site = Site::install(old.database().await).await;
    let new = copy_of(&old, &["--wsrep-on=ON"]).await;
    let client = Client::connect(&new.using(site.name()).url())
        .await
        .unwrap();
    assert_error(
        client.mutex("job").try_lock().await,
        ErrorKind::Unavailable,
        &["pause"],
    );

    // What the first release recorded of such a server needs no pause.
    site.execute("UPDATE mylock_settings SET server = 'galera:'")
        .await;
    Session::open(&site).await.acquire("job").await.unwrap();
    let recorded = site.text("SELECT server FROM mylock_settings").await;
    assert_eq!(
        recorded, "galera:",
        "its clients would take another text for a failover"
    );
}

async fn g1_a_replica_on_a_named_connection_grants_nothing(store: Store) {
    let primary = Server::builder(store)
        .options(["--log-bin=binlog", "--server-id=1"])
        .start()
        .await;
    let site = Site::install(primary.database().await).await;
    let position = primary.text("SELECT @@gtid_binlog_pos").await;
    let replica = copy_of(&primary, &["--server-id=2"]).await;
    let (port, password) = (primary.port(), primary.password());
    replica
        .execute(&format!(
            "SET GLOBAL gtid_slave_pos = '{position}';
            CHANGE MASTER 'main' TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}, MASTER_USER = 'root',
                MASTER_PASSWORD = '{password}', MASTER_USE_GTID = slave_pos;
            START SLAVE 'main'"
        ))
        .await;
    let replica = replica.using(site.name());
    let mut sql = Session::open(&replica).await;
    // Nor while it cannot reach its source, which may be granting all the same.
    for _ in 0..2 {
        assert!(sql.refuses(TRY, UNAVAILABLE).await.contains("replica"));
        assert_error(
            Client::connect(&replica.url()).await,
            ErrorKind::Unavailable,
            &["replica"],
        );
        primary.kill();
    }
}

async fn a_release_is_refused_once_its_server_is_read_only(store: Store) {
    let server = Server::start(store).await;
    let site = Site::install(server.database().await).await;
    let mut sql = Session::open(&site).await;
    let token = sql.acquire("detached").await.unwrap();
    let lease = sql.number("CALL mylock_open('test', 600, NULL)").await;
    let join =
        format!(r#"CALL mylock_sync({lease}, 1, '{{"join":[{{"id":1,"name":"61"}}]}}', NULL)"#);
    let joined = sql.records(&join).await[1]["token"].clone();
    sql.put_off_sweeps().await;

    // This account can write all the same.
    site.execute("SET GLOBAL read_only = 1").await;
    let leave = format!(r#"'{{"leave":[{{"id":1,"name":"61","token":{joined}}}]}}'"#);
    for call in [
        format!("CALL mylock_release('detached', {token})"),
        format!("CALL mylock_sync({lease}, 2, {leave}, NULL)"),
    ] {
        assert!(sql.refuses(&call, UNAVAILABLE).await.contains("read-only"));
    }
    assert_eq!(site.number("SELECT COUNT(*) FROM mylock_claim").await, 2);
}
