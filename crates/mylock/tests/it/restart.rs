//! A server that crashes.

use std::process::Stdio;
use std::time::Duration;

use mylock::admin::{self, Install, Level};
use mylock::{Client, ErrorKind};
use mylock_testkit::{Database, Server, Store, both_vendors, eventually};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::sql::session::{NOT_HELD, Session, fenced};
use crate::support::{LONG_TTL, Site, assert_error, request, with_ttl};

both_vendors! {
    g1_a_restart_without_durability_starts_the_pause,
    g1_so_does_one_after_durability_was_turned_off_at_run_time,
    a_durable_server_needs_no_pause_after_a_crash,
    the_pause_counts_from_the_restart,
    g4_no_grant_rests_on_a_release_that_a_crash_can_undo,
}

const NOT_DURABLE: &str = "--innodb-flush-log-at-trx-commit=0";

async fn assert_is_paused(db: &Database) {
    let client = Client::connect(&db.url()).await.unwrap();
    let tried = client.mutex("unused").try_lock().await;
    assert_error(tried, ErrorKind::Unavailable, &["pause"]);
}

async fn g1_a_restart_without_durability_starts_the_pause(store: Store) {
    // On a disk: in memory, MariaDB loses nothing when it is killed.
    let server = Server::builder(store)
        .stock()
        .option(NOT_DURABLE)
        .start()
        .await;
    let site = Site::install(server.database().await).await;
    let token = Session::open(&site).await.acquire("job").await.unwrap();
    server.kill();
    // What counts is how the server ran before.
    server
        .restart_with(&["--innodb-flush-log-at-trx-commit=1"])
        .await;

    mylock::install(&site.url()).await.unwrap();
    let report = admin::doctor(&site.url()).await.unwrap();
    let pause = report
        .findings
        .iter()
        .find(|it| it.detail.contains("pause after"));
    assert_eq!(
        pause.map(|it| it.level),
        Some(Level::Warning),
        "{report:#?}"
    );
    assert!(report.is_safe(), "{report:#?}");
    assert_is_paused(&site).await;
    Install::new()
        .skip_pause(true)
        .run(&site.url())
        .await
        .unwrap();
    assert!(Session::open(&site).await.acquire("other").await.unwrap() > token);
}

async fn g1_so_does_one_after_durability_was_turned_off_at_run_time(store: Store) {
    let server = Server::builder(store).stock().start().await;
    let site = Site::install(server.database().await).await;
    let mut sql = Session::open(&site).await;
    sql.acquire("early").await.unwrap();
    server
        .execute("SET GLOBAL innodb_flush_log_at_trx_commit = 0")
        .await;
    sql.acquire("job").await.unwrap();
    server.kill();
    server.restart().await;
    assert_is_paused(&site).await;
}

async fn a_durable_server_needs_no_pause_after_a_crash(store: Store) {
    let server = Server::start(store).await;
    let site = Site::install(server.database().await).await;
    for options in [&[][..], &[NOT_DURABLE]] {
        server.kill();
        server.restart_with(options).await;
        let mut sql = Session::open(&site).await;
        let token = sql.acquire("job").await.unwrap();
        assert!(sql.release("job", token).await);
    }
}

async fn the_pause_counts_from_the_restart(store: Store) {
    let server = Server::builder(store).option(NOT_DURABLE).start().await;
    let db = server.database().await;
    let install = Install::new().max_ttl(Duration::from_secs(1));
    install.run(&db.url()).await.unwrap();
    server.restart().await;
    let uptime = async || server.number("SHOW STATUS LIKE 'Uptime'").await >= 3;
    eventually("no earlier holder can be left", uptime).await;
    Session::open(&db).await.acquire("job").await.unwrap();
}

/// Holds back every write to a file, until the server is killed.
async fn stall_disk(server: &Server) -> Child {
    let mut tracer = Command::new("strace")
        .args([
            "-f",
            "-o/dev/null",
            "-etrace=pwrite64",
            "-einject=pwrite64:delay_enter=600s",
        ])
        .arg(format!("-p{}", server.pid().unwrap()))
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .expect("strace is installed");
    let mut said = String::new();
    let mut errors = BufReader::new(tracer.stderr.as_mut().unwrap());
    errors.read_line(&mut said).await.unwrap();
    assert!(said.contains("attached"), "{said}");
    tracer
}

async fn g4_no_grant_rests_on_a_release_that_a_crash_can_undo(store: Store) {
    let server = Server::builder(store)
        .stock()
        .option("--skip-log-bin")
        .start()
        .await;
    let site = Site::install(server.database().await).await;
    let (holder, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let guard = holder.mutex("job").lock().await.unwrap();
    let released = guard.token();
    // One waiter blocks on the release, and the other only polls.
    let polling = with_ttl(LONG_TTL);
    let polling = polling
        .connect(&format!("{}?max-connections=1", site.url()))
        .await
        .unwrap();
    let blocking = site.client().await;
    let waiters = [
        site.enqueue("job", request!(blocking.rwlock("job").read()))
            .await,
        site.enqueue("job", request!(polling.rwlock("job").read()))
            .await,
    ];

    let mut tracer = stall_disk(&server).await;
    drop(guard);
    let shows = async || site.number("SELECT COUNT(*) FROM mylock_claim").await == 2;
    eventually("the release shows", shows).await;
    // Longer than the slowest poll.
    for waiter in waiters.iter().chain(&waiters) {
        waiter.assert_keeps_waiting().await;
    }
    proxy.refuse();
    kill_process(
        Pid::from_raw(server.pid().unwrap().cast_signed()).unwrap(),
        Signal::KILL,
    )
    .unwrap();
    _ = tracer.kill().await;
    server.restart().await;
    assert_eq!(
        site.tokens("job").await[0],
        released,
        "the crash undid nothing"
    );

    proxy.heal();
    let mut sql = Session::open(&site).await;
    for waiter in waiters {
        let guard = waiter.granted().await;
        sql.fence("job", guard.token()).await;
        sql.refuses(&fenced("job", released), NOT_HELD).await;
    }
}
