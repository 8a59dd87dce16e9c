//! The fence (G4), from sqlx, from `fence_sql` and from `mylock_fence`.

mod begin;
mod ending;
mod frozen;
mod isolation;
mod refusal;

use mylock::{ClaimState, ErrorKind};
use mylock_testkit::{Database, Store, eventually, every_version, on_stores};

use crate::sql::session::{
    ADD_ONE, BAD_INPUT, NOT_HELD, READ, Session, TALLY, fenced, site_with_tally,
};
use crate::support::{SHORT_TTL, Site, Waiter, assert_error, request, soon, with_ttl};

every_version! {
    g4_at_every_level_the_lock_passes_on_only_after_the_commit,
    g4_the_data_may_be_in_another_database,
    g4_only_a_current_holder_passes_and_a_failure_rolls_back,
    g4_a_snapshot_from_before_the_grant_is_refused,
    g4_one_fence_pins_every_name_and_every_reader_has_its_own,
    g4_a_broken_lock_is_refused_but_an_open_fence_outlasts_the_break,
    an_open_fence_delays_only_its_own_name,
    a_fence_needs_a_transaction_and_keeps_its_earlier_work,
}
on_stores!([mariadb] g4_snapshot_isolation_gives_the_same_refusal);
on_stores!([sqlite] the_embedded_store_has_no_fence);

pub const LEVELS: [&str; 4] = [
    "READ UNCOMMITTED",
    "READ COMMITTED",
    "REPEATABLE READ",
    "SERIALIZABLE",
];

pub async fn session_at(site: &Site, level: &str) -> Session {
    let mut sql = Session::open(site).await;
    sql.run(&format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}"))
        .await;
    sql
}

async fn g4_at_every_level_the_lock_passes_on_only_after_the_commit(store: Store) {
    let site = site_with_tally(store).await;
    let client = site.client().await;
    for (commits, level) in (1..).zip(LEVELS) {
        let mut sql = session_at(&site, level).await;
        let guard = client.mutex("a").lock().await.unwrap();
        let stale = fenced("a", guard.token());
        sql.run(&format!("BEGIN; {}", guard.fence_sql().await.unwrap()))
            .await;
        guard.release().await.unwrap();
        let next = site.enqueue("a", request!(client.mutex("a").lock())).await;
        next.assert_keeps_waiting().await;
        sql.run(&format!("{ADD_ONE}; COMMIT")).await;
        let _next = next.granted().await;
        assert_eq!(site.number(READ).await, commits);
        sql.refuses(&stale, NOT_HELD).await;
    }
}

async fn g4_the_data_may_be_in_another_database(store: Store) {
    let (site, data) = (Site::new(store).await, Database::new(store).await);
    data.execute(TALLY).await;
    let (client, pool) = (site.client().await, data.pool());
    let guard = client.mutex("a").lock().await.unwrap();
    let mut tx = guard.fence(pool.begin().await.unwrap()).await.unwrap();
    sqlx::query(ADD_ONE).execute(&mut *tx).await.unwrap();
    tx.commit().await.unwrap();

    let lock = client.detached("b", None).lock().await.unwrap();
    let mut tx = lock.fence(pool.begin().await.unwrap()).await.unwrap();
    sqlx::query(ADD_ONE).execute(&mut *tx).await.unwrap();
    tx.commit().await.unwrap();

    let by_hand = format!("CALL {}.mylock_fence('b', {})", site.name(), lock.token());
    data.execute(&format!("BEGIN; {by_hand}; {ADD_ONE}; COMMIT"))
        .await;
    assert_eq!(data.number(READ).await, 3);

    lock.clone().release().await.unwrap();
    assert_error(
        lock.fence(pool.begin().await.unwrap()).await,
        ErrorKind::Lost,
        &[],
    );
}

async fn g4_only_a_current_holder_passes_and_a_failure_rolls_back(store: Store) {
    let site = site_with_tally(store).await;
    let (client, mut other) = (site.client().await, Session::open(&site).await);
    let held = other.acquire("a").await.unwrap();
    let _waiter = site.enqueue("a", request!(client.mutex("a").lock())).await;
    let waiting = site.tokens("a").await[1];
    let mutex = client.mutex("kept").min_hold(10 * SHORT_TTL);
    let guard = mutex.lock().await.unwrap();
    let kept = guard.token();
    guard.release().await.unwrap();

    for level in LEVELS {
        let expired = other
            .number("CALL mylock_acquire('old', 'h', 0.001, 0)")
            .await;
        let mut sql = session_at(&site, level).await;
        let wrong = [
            ("old", expired),
            ("a", waiting),
            ("a", held - 1),
            ("A", held),
            ("kept", kept),
        ];
        for (name, token) in wrong.into_iter().chain([("free", u64::MAX >> 1)]) {
            let late = format!("BEGIN; {ADD_ONE}; CALL mylock_fence('{name}', {token})");
            sql.refuses(&late, NOT_HELD).await;
            sql.assert_cannot_write().await;
            assert_eq!(sql.number(&format!("ROLLBACK; {READ}")).await, 0);
        }
        // This would wait for a gap lock that the last refusal had left behind.
        let token = other.acquire("free").await.unwrap();
        assert!(other.release("free", token).await);
    }
}

async fn g4_a_snapshot_from_before_the_grant_is_refused(store: Store) {
    let site = site_with_tally(store).await;
    let (client, pool) = (site.client().await, site.pool());
    let snapshot = async || {
        let mut tx = pool.begin().await.unwrap();
        sqlx::query(READ).fetch_all(&mut *tx).await.unwrap();
        tx
    };
    let first = client.mutex("a").lock().await.unwrap();
    let before_the_claim = snapshot().await;
    let second = site.enqueue("a", request!(client.mutex("a").lock())).await;
    let while_waiting = snapshot().await;
    site.execute(ADD_ONE).await;
    first.release().await.unwrap();
    let guard = second.granted().await;
    for old in [before_the_claim, while_waiting] {
        assert_error(
            guard.fence(old).await,
            ErrorKind::Lost,
            &["older than the grant"],
        );
    }
    guard.fence(snapshot().await).await.unwrap();

    // A snapshot that still shows the claim does not stand in for it.
    let mut sql = Session::open(&site).await;
    sql.run(&format!("BEGIN; {READ}")).await;
    let fence = guard.fence_sql().await.unwrap();
    guard.release().await.unwrap();
    site.until_queue_is("a", 0).await;
    sql.refuses(&fence, NOT_HELD).await;
}

async fn g4_snapshot_isolation_gives_the_same_refusal(store: Store) {
    let site = site_with_tally(store).await;
    let (mut sql, mut other) = (Session::open(&site).await, Session::open(&site).await);
    let token = other.acquire("a").await.unwrap();
    sql.run(&format!(
        "SET innodb_snapshot_isolation = ON; BEGIN; {READ}"
    ))
    .await;
    assert!(other.release("a", token).await);
    sql.refuses(&format!("CALL mylock_fence('a', {token})"), NOT_HELD)
        .await;
    sql.assert_cannot_write().await;
}

async fn g4_one_fence_pins_every_name_and_every_reader_has_its_own(store: Store) {
    let site = Site::new(store).await;
    let (client, pool) = (site.client().await, site.pool());
    let mut sql = Session::open(&site).await;
    let guard = client.multi(["a", "b", "c"]).lock().await.unwrap();
    let tx = guard.fence(pool.begin().await.unwrap()).await.unwrap();
    guard.release().await.unwrap();
    for name in ["a", "b", "c"] {
        assert_eq!(sql.acquire(name).await, None);
    }
    tx.rollback().await.unwrap();

    let guard = soon("all are free", client.multi(["a", "b", "c"]).lock()).await;
    let fence = guard.as_ref().unwrap().fence_sql().await.unwrap();
    client.break_lock("b").now().run().await.unwrap();
    sql.refuses(&format!("BEGIN; {fence}"), NOT_HELD).await;

    let mut readers = Vec::new();
    for _ in 0..2 {
        let guard = client.rwlock("r").read().await.unwrap();
        readers.push(guard.fence(pool.begin().await.unwrap()).await.unwrap());
    }
    let writer = site
        .enqueue("r", request!(client.rwlock("r").write()))
        .await;
    for tx in readers {
        writer.assert_keeps_waiting().await;
        tx.commit().await.unwrap();
    }
    drop(writer.granted().await);

    let permits = client.semaphore("s", 2);
    let both = [
        permits.acquire().await.unwrap(),
        permits.acquire().await.unwrap(),
    ];
    let _third = site
        .enqueue("s", request!(client.semaphore("s", 2).acquire()))
        .await;
    sql.fence("s", both[1].token()).await;
    sql.refuses(&fenced("s", site.tokens("s").await[2]), NOT_HELD)
        .await;
}

async fn g4_a_broken_lock_is_refused_but_an_open_fence_outlasts_the_break(store: Store) {
    let site = site_with_tally(store).await;
    let client = site.client().await;
    let (mut early, mut late) = (Session::open(&site).await, Session::open(&site).await);
    let token = early.acquire("a").await.unwrap();
    early.fence("a", token).await;
    let _gentle = Waiter::spawn(request!(client.break_lock("a").run()));
    eventually("the break is recorded", async || {
        site.queue("a").await[0].broken
    })
    .await;
    assert_eq!(site.states("a").await, [ClaimState::Held]);
    late.refuses(&fenced("a", token), NOT_HELD).await;

    let forced = Waiter::spawn(request!(client.break_lock("a").now().run()));
    site.until_expired("a").await;
    assert_eq!(late.acquire("a").await, None);
    early.run(&format!("{ADD_ONE}; COMMIT")).await;
    forced.granted().await;
    assert!(late.acquire("a").await.is_some());
    assert_eq!(site.number(READ).await, 1);
}

async fn an_open_fence_delays_only_its_own_name(store: Store) {
    let site = Site::new(store).await;
    let (client, other) = (
        site.client_with(with_ttl(SHORT_TTL)).await,
        site.client().await,
    );
    let bystander = client.mutex("bystander").lock().await.unwrap();
    let mut open = Vec::new();
    for (n, level) in LEVELS.into_iter().enumerate() {
        let name = |suffix| format!("{n}{suffix}");
        let before = client.mutex(name("a")).lock().await.unwrap();
        let guard = client.mutex(name("b")).lock().await.unwrap();
        let after = client.mutex(name("c")).lock().await.unwrap();
        let mut sql = session_at(&site, level).await;
        sql.fence(guard.name(), guard.token()).await;
        let fenced_name = name("b");
        let request = request!(other.mutex(&fenced_name).lock());
        open.push((sql, site.enqueue(&name("b"), request).await));
        // One batch releases the fenced claim and its neighbours.
        drop((before, guard, after));
        for neighbour in ["a", "az", "b ", "c"] {
            for client in [&client, &other] {
                let guard = soon("a neighbour is free", client.mutex(name(neighbour)).lock()).await;
                guard.unwrap().release().await.unwrap();
            }
        }
    }
    let loss = tokio::time::timeout(SHORT_TTL, bystander.lost()).await;
    assert!(loss.is_err(), "{loss:?}");
    for (mut sql, waiter) in open {
        assert!(waiter.is_waiting());
        sql.run("COMMIT").await;
        drop(waiter.granted().await);
    }
    bystander.release().await.unwrap();
}

async fn a_fence_needs_a_transaction_and_keeps_its_earlier_work(store: Store) {
    let site = site_with_tally(store).await;
    let (mut sql, mut other) = (Session::open(&site).await, Session::open(&site).await);
    let tokens = [
        sql.acquire("a").await.unwrap(),
        sql.acquire("b").await.unwrap(),
    ];
    let a = format!("CALL mylock_fence('a', {})", tokens[0]);
    let b = format!("CALL mylock_fence('b', {})", tokens[1]);
    assert!(
        sql.refuses(&a, BAD_INPUT)
            .await
            .contains("needs an open transaction")
    );
    assert!(
        sql.run(&format!("START TRANSACTION READ ONLY; {a}; COMMIT"))
            .await
            .is_empty()
    );

    // With autocommit off, the fence itself opens the transaction.
    sql.run(&format!("SET autocommit = 0; {a}; {ADD_ONE}; {b}"))
        .await;
    for (name, token) in ["a", "b"].into_iter().zip(tokens) {
        assert!(other.release(name, token).await);
        assert_eq!(other.acquire(name).await, None);
    }
    assert_eq!(site.number(READ).await, 0);
    sql.run("COMMIT").await;
    assert_eq!(site.number(READ).await, 1);
    assert!(other.acquire("a").await.is_some());
}

async fn the_embedded_store_has_no_fence(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let guard = client.mutex("a").lock().await.unwrap();
    assert_error(guard.fence_sql().await, ErrorKind::Unsupported, &["MySQL"]);
    let lock = client.detached("b", None).lock().await.unwrap();
    assert_error(lock.fence_sql().await, ErrorKind::Unsupported, &["MySQL"]);
}
