//! The kit's faults do what other tests rely on them to do.

use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use mylock_testkit::{
    Database, Direction, Multiplexer, Proxy, Server, Store, Tls, all_servers, both_vendors,
    eventually, every_version, on_stores,
};
use sqlx::{Connection, Executor, MySqlConnection};
use tokio::time::timeout;

every_version!(a_server_survives_a_kill_steps_its_clock_and_cleans_up);
on_stores!([maria11] an_unpacked_server_and_its_client_find_their_plugins);
all_servers!(
    a_request_whose_reply_is_lost_has_run,
    a_held_request_runs_only_when_delivered,
    a_loaded_dump_brings_back_earlier_rows,
);
both_vendors!(
    the_proxy_delays_stalls_drops_and_refuses,
    a_user_can_log_in,
    the_multiplexer_moves_each_statement
);

const SILENCE: Duration = Duration::from_millis(300);
const COUNT: &str = "SELECT COUNT(*) FROM t";

async fn proxied_table(store: Store) -> (Database, Proxy, MySqlConnection) {
    let db = Database::new(store).await;
    db.execute("CREATE TABLE t (n INT)").await;
    let proxy = db.proxy();
    let connection = MySqlConnection::connect(&db.url_via(&proxy)).await.unwrap();
    (db, proxy, connection)
}

async fn a_server_survives_a_kill_steps_its_clock_and_cleans_up(store: Store) {
    let server = Server::builder(store)
        .stepping_clock()
        .tls(Tls::Off)
        .start()
        .await;
    let db = server.database().await;
    db.execute("CREATE TABLE t (n INT); INSERT INTO t VALUES (1)")
        .await;
    assert!(
        MySqlConnection::connect(&format!("{}?ssl-mode=REQUIRED", db.url()))
            .await
            .is_err()
    );

    server.freeze();
    assert!(timeout(SILENCE, db.try_rows(COUNT)).await.is_err());
    server.kill();
    assert!(db.try_rows(COUNT).await.is_err());
    server.restart().await;
    assert_eq!(db.number(COUNT).await, 1);

    let before = db.number("SELECT UNIX_TIMESTAMP()").await;
    server.set_clock_offset(3600.0);
    assert!(db.number("SELECT UNIX_TIMESTAMP()").await >= before + 3600);

    let folder = server.folder().to_owned();
    drop(server);
    assert!(!folder.exists());
    assert!(db.try_rows(COUNT).await.is_err());
}

async fn an_unpacked_server_and_its_client_find_their_plugins(store: Store) {
    let plugins = [
        "--plugin-load-add=auth_ed25519",
        "--plugin-load-add=auth_parsec",
    ];
    let server = Server::builder(store).options(plugins).start().await;
    for plugin in ["ed25519", "parsec"] {
        let create = format!("CREATE USER {plugin} IDENTIFIED VIA {plugin} USING PASSWORD('pw')");
        server.execute(&create).await;
        let login = Command::new(store.client_program())
            .args([
                "--no-defaults",
                "--host=127.0.0.1",
                "--password=pw",
                "--execute=DO 0",
            ])
            .args([
                format!("--port={}", server.port()),
                format!("--user={plugin}"),
            ])
            .output();
        let login = login.unwrap();
        assert!(login.status.success(), "{login:?}");
    }
}

async fn a_request_whose_reply_is_lost_has_run(store: Store) {
    let (db, proxy, mut connection) = proxied_table(store).await;
    let mut trap = proxy.lose_reply_to("INSERT");
    assert!(
        connection
            .execute("INSERT INTO t VALUES (SLEEP(0.2))")
            .await
            .is_err()
    );
    assert_eq!(db.number(COUNT).await, 1);
    db.execute(&trap.caught().await.sql).await;
    assert_eq!(db.number(COUNT).await, 2);
    assert_eq!(proxy.requests("INSERT").len(), 1);
}

async fn a_held_request_runs_only_when_delivered(store: Store) {
    let (db, proxy, mut connection) = proxied_table(store).await;
    connection.execute("SET @mine = 7").await.unwrap();
    let mut trap = proxy.hold(|sql: &str| sql.starts_with("INSERT"));
    let (insert, ()) = tokio::join!(connection.execute("INSERT INTO t VALUES (@mine)"), async {
        trap.caught().await;
        proxy.cut();
    });
    assert!(insert.is_err());
    assert_eq!(db.number(COUNT).await, 0);
    trap.deliver().await;
    assert_eq!(db.number("SELECT n FROM t").await, 7);
}

async fn the_proxy_delays_stalls_drops_and_refuses(store: Store) {
    let (db, proxy, mut connection) = proxied_table(store).await;
    proxy.delay(Direction::Both, SILENCE);
    let started = Instant::now();
    connection.ping().await.unwrap();
    assert!(started.elapsed() >= 2 * SILENCE);
    proxy.heal();

    proxy.stall(Direction::ToServer);
    let mut insert = connection.execute("INSERT INTO t VALUES (1)");
    assert!(timeout(SILENCE, &mut insert).await.is_err());
    assert_eq!(db.number(COUNT).await, 0);
    proxy.heal();
    insert.await.unwrap();

    proxy.blackhole(Direction::ToClient);
    tokio::select! {
        reply = connection.execute("INSERT INTO t VALUES (2)") => panic!("got {reply:?}"),
        () = async {
            eventually("the insert arrives", async || db.number(COUNT).await == 2).await;
            tokio::time::sleep(SILENCE).await;
        } => {}
    }

    proxy.refuse();
    assert!(TcpStream::connect(("127.0.0.1", proxy.port())).is_err());
    eventually("all is closed", async || proxy.connections_open() == 0).await;
    proxy.heal();
    MySqlConnection::connect(&db.url_via(&proxy)).await.unwrap();
}

async fn a_user_can_log_in(store: Store) {
    let db = Database::new(store).await;
    let user = db.create_user("SELECT").await;
    let mut connection = MySqlConnection::connect(&user.url).await.unwrap();
    assert!(connection.execute("CREATE TABLE t (n INT)").await.is_err());
}

async fn the_multiplexer_moves_each_statement(store: Store) {
    let db = Database::new(store).await;
    let multiplexer = Multiplexer::start(db.port()).await;
    let url = format!("{}?ssl-mode=DISABLED", db.url_at(&[multiplexer.port()]));
    let mut connection = MySqlConnection::connect(&url).await.unwrap();
    let _other = MySqlConnection::connect(&url).await.unwrap();
    let mut session = async || -> u64 {
        let rows = connection.fetch_all("SELECT CONNECTION_ID()").await;
        sqlx::Row::get_unchecked(&rows.unwrap()[0], 0)
    };
    assert_ne!(session().await, session().await);
}

async fn a_loaded_dump_brings_back_earlier_rows(store: Store) {
    let db = Database::new(store).await;
    db.execute("CREATE TABLE t (b VARBINARY(2)); INSERT INTO t VALUES (0xFF00)")
        .await;
    let dump = db.dump(&["--single-transaction"]).await;
    db.execute("UPDATE t SET b = 'a'").await;
    db.load(&dump).await;
    assert_eq!(db.rows("SELECT HEX(b) FROM t").await, [["FF00"]]);
}

#[test]
fn a_proxy_gets_its_port_while_another_thread_starts_processes() {
    std::thread::scope(|scope| {
        let starting = scope.spawn(|| {
            for _ in 0..300 {
                Command::new("true").status().unwrap();
            }
        });
        while !starting.is_finished() {
            let proxy = Proxy::start(1);
            proxy.refuse();
            assert!(TcpStream::connect(("127.0.0.1", proxy.port())).is_err());
            proxy.heal();
        }
    });
}
