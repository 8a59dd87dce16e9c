//! Server settings, time zones and clocks that must make no difference.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::join_all;
use mylock::{ClaimState, Client, ErrorKind};
use mylock_testkit::{Server, Store, all_servers, both_vendors, on_stores};
use tokio::time::sleep;

use crate::support::child::Child;
use crate::support::{LONG_TTL, SHORT_TTL, Site, assert_error, request, soon, with_ttl};

const DAY: u64 = 86_400;
/// The dynamic loader expands `$LIB` to this architecture's library folder.
const FAKETIME: &str = "/usr/$LIB/faketime/libfaketimeMT.so.1";

all_servers!(
    unusual_server_settings_make_no_difference,
    a_client_clock_that_is_a_day_off_makes_no_difference,
);
both_vendors!(
    a_crowd_on_a_stock_server_meets_no_row_deadlock,
    a_server_must_take_the_largest_batch,
    a_server_clock_set_back_to_before_its_start_still_serves
);
// MariaDB 10.11 shuts down when its clock passes 2038.
on_stores!([mysql9, mysql80] a_server_in_the_year_2040_works);
on_stores!([sqlite] a_machine_in_the_year_2040_works);

/// Holds and waits for `span`, through every kind of statement that a client sends.
async fn exercise(site: &Site, span: Duration) {
    const NAME: &str = "a'b\\ \"é锁🔒";
    let holder = site.client_with(with_ttl(SHORT_TTL).holder(NAME)).await;
    // Its connection is idle between renewals for longer than any `wait_timeout` here.
    let next = site.client().await;
    let leading = holder.election(NAME).campaign(NAME).await.unwrap();
    let idle = next.mutex("idle").lock().await.unwrap();
    assert!(next.mutex(NAME).try_lock().await.unwrap().is_none());
    let waiter = site
        .enqueue(NAME, request!(next.multi([NAME, "b"]).lock()))
        .await;
    sleep(span).await;

    let claim = site.onlooker.list("a'b\\").await.unwrap().remove(0);
    let texts = [claim.name, claim.holder, claim.value.unwrap()];
    assert_eq!(texts, [NAME; 3]);
    assert_eq!(claim.state, ClaimState::Held);
    assert!(claim.expires_in.unwrap() <= SHORT_TTL);
    assert!(site.onlooker.holds(NAME, claim.token).await.unwrap());
    leading.release().await.unwrap();
    let guard = waiter.granted().await;
    assert!((claim.token + 1..1 << 53).contains(&guard.token()));
    guard.release().await.unwrap();
    idle.release().await.unwrap();

    let _kept = holder
        .mutex("kept")
        .min_hold(LONG_TTL)
        .lock()
        .await
        .unwrap();
    holder.close().await.unwrap();
    assert_eq!(next.break_lock("kept").run().await.unwrap().len(), 1);
    next.sweep().await.unwrap();
    assert!(next.list("").await.unwrap().is_empty());
}

async fn unusual_server_settings_make_no_difference(store: Store) {
    let vendors_own = if store.is_mysql() {
        "max_execution_time = 1000, GLOBAL sql_require_primary_key = ON"
    } else {
        "max_statement_time = 1, GLOBAL innodb_force_primary_key = ON"
    };
    let server = Server::builder(store)
        .options([
            "--autocommit=0",
            "--character-set-server=latin1",
            "--collation-server=latin1_swedish_ci",
            "--completion-type=RELEASE",
            "--default-time-zone=+13:00",
            "--transaction-isolation=SERIALIZABLE",
            "--wait-timeout=2",
        ])
        .start()
        .await;
    server
        .execute(&format!(
            "SET GLOBAL sql_safe_updates = ON, GLOBAL {vendors_own}"
        ))
        .await;
    for (mode, span) in [
        ("", 0),
        ("ANSI,ANSI_QUOTES,NO_BACKSLASH_ESCAPES,TRADITIONAL", 4),
    ] {
        server
            .execute(&format!("SET GLOBAL sql_mode = '{mode}'"))
            .await;
        let site = Site::install(server.database().await).await;
        exercise(&site, Duration::from_secs(span)).await;

        // Under SERIALIZABLE, a report would wait for this row lock.
        let before = SystemTime::now();
        let _guard = site.client().await.mutex("z").lock().await.unwrap();
        let _writer = site
            .open_transaction("SET wait_timeout = 60; SELECT * FROM mylock_claim FOR UPDATE")
            .await;
        let since = site.queue("z").await[0].since;
        assert!((before..SystemTime::now()).contains(&since));
    }
}

async fn child_with_clock(site: &Site, offset: &str) -> (Child, u64) {
    let variables = [
        ("LD_PRELOAD", FAKETIME),
        ("FAKETIME", offset),
        ("DONT_FAKE_MONOTONIC", "1"),
        ("TZ", "XXX+11"),
    ];
    let mut child = Child::start_with(&site.url(), SHORT_TTL, &variables).await;
    let its_time: u64 = child.ask("clock").await.parse().unwrap();
    (
        child,
        its_time.abs_diff(UNIX_EPOCH.elapsed().unwrap().as_secs()),
    )
}

async fn a_client_clock_that_is_a_day_off_makes_no_difference(store: Store) {
    let site = Site::new(store).await;
    let take_turns = async |name: &str, offset| {
        let honest = site.client().await;
        let (mut child, error) = child_with_clock(&site, offset).await;
        assert!(error > DAY / 2, "faketime is not at work");
        let first = honest.mutex(name).lock().await.unwrap();
        child.send(&format!("lock {name}")).await;
        let queue = site.until_queue_is(name, 2).await;
        first.release().await.unwrap();
        assert_eq!(child.answer().await, queue[1].token.to_string());

        assert!(
            honest
                .mutex(name)
                .try_lock_for(SHORT_TTL)
                .await
                .unwrap()
                .is_none()
        );
        assert_eq!(child.ask("check").await, "ok");
        child.kill().await;
        let last = soon("its lease runs out", honest.mutex(name).lock()).await;
        assert!(last.unwrap().token() > queue[1].token);
    };
    tokio::join!(take_turns("ahead", "+1d"), take_turns("behind", "-1d"));
}

fn seconds_until_2040() -> u64 {
    2_220_000_000 - UNIX_EPOCH.elapsed().unwrap().as_secs()
}

async fn a_server_in_the_year_2040_works(store: Store) {
    let server = Server::builder(store).stepping_clock().start().await;
    // In that year MySQL's own data dictionary can create nothing.
    let site = Site::install(server.database().await).await;
    server.set_clock_offset(seconds_until_2040() as f64);
    assert_eq!(server.number("SELECT YEAR(UTC_TIMESTAMP())").await, 2040);
    exercise(&site, SHORT_TTL).await;
}

async fn a_server_clock_set_back_to_before_its_start_still_serves(store: Store) {
    let server = Server::builder(store).stepping_clock().start().await;
    let site = Site::install(server.database().await).await;
    let before = site.client().await.mutex("a").lock().await.unwrap();
    let started = server.number("SELECT UNIX_TIMESTAMP()").await;
    server.set_clock_offset(-3600.0);
    assert!(server.number("SELECT UNIX_TIMESTAMP()").await < started - 3000);

    let client = site.client().await;
    assert!(client.mutex("a").try_lock().await.unwrap().is_none());
    let token = before.token();
    before.release().await.unwrap();
    let after = soon("it is granted", client.mutex("a").lock()).await;
    assert!(after.unwrap().token() > token);
}

async fn a_machine_in_the_year_2040_works(store: Store) {
    let site = Site::new(store).await;
    let offset = format!("+{}", seconds_until_2040());
    let (mut first, error) = child_with_clock(&site, &offset).await;
    assert!(error > DAY, "faketime is not at work");
    let (mut second, _) = child_with_clock(&site, &offset).await;
    let old = first.take("lock a").await;
    first.kill().await;
    assert!((old + 1..1 << 53).contains(&second.take("lock a").await));
    assert_eq!(second.ask("release").await, "ok");
}

async fn a_crowd_on_a_stock_server_meets_no_row_deadlock(store: Store) {
    let server = Server::start(store).await;
    let site = Site::install(server.database().await).await;
    let mut clients = Vec::new();
    for _ in 0..100 {
        clients.push(site.client().await);
    }
    let one_name = clients.iter().map(async |client| {
        let guard = client.mutex("hot").lock().await.unwrap();
        guard.release().await.unwrap();
    });
    soon("all have had their turns", join_all(one_name)).await;
    let any_order = clients.iter().zip(0..12).map(async |(client, seed)| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut names = ["a", "b", "c", "d", "e", "f"];
        for _ in 0..10 {
            random.shuffle(&mut names);
            let guard = client.multi(names[..3].to_vec()).lock().await.unwrap();
            guard.release().await.unwrap();
        }
    });
    soon("all have had their names", join_all(any_order)).await;

    // The client would retry these, so only the server can tell that there were none.
    let deadlocks =
        "SELECT count FROM information_schema.INNODB_METRICS WHERE name = 'lock_deadlocks'";
    assert_eq!(server.number(deadlocks).await, 0);
}

async fn a_server_must_take_the_largest_batch(store: Store) {
    let server = Server::builder(store)
        .option("--max-allowed-packet=4M")
        .start()
        .await;
    let site = Site::install(server.database().await).await;
    let client = site.client().await;
    let campaigns = (0..300).map(async |n| {
        let election = client.election(format!("{n:0512}"));
        election.campaign("v".repeat(4096)).await.unwrap()
    });
    drop(soon("all lead", join_all(campaigns)).await);

    server
        .execute("SET GLOBAL max_allowed_packet = 1048576")
        .await;
    let refused = Client::connect(&site.url()).await;
    assert_error(refused, ErrorKind::Unsupported, &["max_allowed_packet"]);
}
