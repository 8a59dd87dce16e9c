//! Tries, expiry and row locks: how the protocol treats its tables.

use std::time::Instant;

use futures_util::future::join_all;
use mylock::ClaimState;
use mylock_testkit::{Store, all_servers, all_stores, eventually};
use sqlx::{Executor, MySqlConnection};
use tokio::time::sleep;

use crate::support::child::Child;
use crate::support::{
    BATCH, LONG_TTL, MOMENT, RECOVERY, SHORT_TTL, Site, Waiter, request, soon, with_ttl,
};

all_stores!(
    g8_of_racing_tries_on_a_free_name_exactly_one_wins,
    g8_a_refused_try_makes_nobody_else_busy,
    g8_a_try_clears_what_has_expired,
    g6_many_dead_waiters_cost_one_ttl_together,
    a_sweep_clears_what_has_expired_and_nothing_else,
    calls_sweep_dead_clients_in_passing,
);
all_servers!(
    one_off_names_leave_no_row_behind,
    g1_an_expired_claim_counts_until_its_row_is_deleted,
    a_locked_row_delays_only_its_own_name,
    a_sweep_waits_for_no_locked_lease,
    g2_a_renewal_that_waited_for_its_row_does_not_revive_the_lease,
    g2_a_break_waits_for_a_renewal_in_flight_and_for_no_locked_claim,
);

/// Locks a claim's row, as a fenced transaction does.
async fn pin(site: &Site, name: &str) -> MySqlConnection {
    let token = site.tokens(name).await[0];
    site.open_transaction(&format!(
        "SELECT * FROM mylock_claim WHERE name = '{name}' AND ticket = {token} LOCK IN SHARE MODE"
    ))
    .await
}

async fn lease_of(site: &Site, name: &str) -> i64 {
    site.number(&format!(
        "SELECT lease_id FROM mylock_claim WHERE name = '{name}'"
    ))
    .await
}

async fn lock_lease(site: &Site, lease: i64) -> MySqlConnection {
    site.open_transaction(&format!(
        "SELECT * FROM mylock_lease WHERE id = {lease} FOR UPDATE"
    ))
    .await
}

async fn g8_of_racing_tries_on_a_free_name_exactly_one_wins(store: Store) {
    let site = Site::new(store).await;
    let clients = join_all((0..4).map(|_| site.client())).await;
    for round in 0..20 {
        let twice_each = clients.iter().chain(&clients);
        let tries = twice_each.map(async |client| client.mutex("a").try_lock().await.unwrap());
        let mut winners: Vec<_> = join_all(tries).await.into_iter().flatten().collect();
        assert_eq!(winners.len(), 1, "round {round}");
        winners.remove(0).release().await.unwrap();
    }
}

async fn g8_a_refused_try_makes_nobody_else_busy(store: Store) {
    let site = Site::new(store).await;
    let (first, second) = (site.client().await, site.client().await);
    let _reading = first.rwlock("a").read().await.unwrap();
    for _ in 0..30 {
        let (elsewhere, here) = (first.multi(["a", "b"]), second.rwlock("a"));
        let free = second.mutex("b");
        let outcomes = tokio::join!(
            elsewhere.try_lock(),
            here.try_write(),
            here.try_read(),
            free.try_lock()
        );
        assert!(outcomes.0.unwrap().is_none() && outcomes.1.unwrap().is_none());
        for outcome in [outcomes.2, outcomes.3] {
            outcome.unwrap().expect("not busy").release().await.unwrap();
        }
    }
}

async fn g8_a_try_clears_what_has_expired(store: Store) {
    let site = Site::new(store).await;
    site.abandon(&["a"]).await;
    let dead = site.tokens("a").await[0];
    assert!(!site.onlooker.holds("a", dead).await.unwrap());
    let guard = site.client().await.mutex("a").try_lock().await.unwrap();
    assert!(guard.unwrap().token() > dead);
}

async fn g6_many_dead_waiters_cost_one_ttl_together(store: Store) {
    let site = Site::new(store).await;
    let next = site.client().await;
    let mut dying =
        join_all((0..3).map(async |_| Child::start(&site.url(), SHORT_TTL).await)).await;
    for child in &mut dying {
        for _ in 0..20 {
            child.ask("join 1 a").await;
        }
    }
    site.until_queue_is("a", 60).await;
    let waiter = site.enqueue("a", request!(next.mutex("a").lock())).await;
    join_all(dying.iter_mut().map(Child::kill)).await;
    let killed = Instant::now();
    drop(waiter.granted().await);
    assert!(
        killed.elapsed() < SHORT_TTL + RECOVERY,
        "{:?}",
        killed.elapsed()
    );
}

async fn a_sweep_clears_what_has_expired_and_nothing_else(store: Store) {
    let site = Site::new(store).await;
    let live = site.client().await.mutex("live").lock().await.unwrap();
    site.abandon(&["a", "b", "c"]).await;
    assert_eq!(site.onlooker.sweep().await.unwrap(), 3);
    assert_eq!(site.onlooker.list("").await.unwrap().len(), 1);
    live.release().await.unwrap();
}

async fn calls_sweep_dead_clients_in_passing(store: Store) {
    let site = Site::new(store).await;
    site.abandon(&["forgotten"]).await;
    let client = site.client_with(with_ttl(SHORT_TTL)).await;
    let _guard = client.mutex("unrelated").lock().await.unwrap();
    site.until_queue_is("forgotten", 0).await;
}

async fn one_off_names_leave_no_row_behind(store: Store) {
    let site = Site::new(store).await;
    let rows = "SELECT COUNT(*) FROM mylock_counter; SELECT COUNT(*) FROM mylock_claim;
        SELECT COUNT(*) FROM mylock_lease";
    let empty = [["16384"], ["0"], ["0"]];
    assert_eq!(site.rows(rows).await, empty);
    let client = site.client().await;
    let guard = client.multi((0..500).map(|n| n.to_string())).lock().await;
    guard.unwrap().release().await.unwrap();
    client.close().await.unwrap();
    assert_eq!(site.rows(rows).await, empty);
}

async fn g1_an_expired_claim_counts_until_its_row_is_deleted(store: Store) {
    let site = Site::new(store).await;
    site.abandon(&["a", "b"]).await;
    let pinned = pin(&site, "a").await;
    let client = site.client().await;
    // Its lease stays too, or nobody could tell later that the claim has expired.
    assert_eq!(client.sweep().await.unwrap(), 1);
    assert!(client.mutex("a").try_lock().await.unwrap().is_none());
    let waiter = site.enqueue("a", request!(client.mutex("a").lock())).await;
    waiter.assert_keeps_waiting().await;
    assert_eq!(
        site.states("a").await,
        [ClaimState::Expired, ClaimState::Waiting]
    );
    drop(pinned);
    drop(waiter.granted().await);
}

async fn a_locked_row_delays_only_its_own_name(store: Store) {
    let site = Site::new(store).await;
    let client = site.client_with(with_ttl(SHORT_TTL)).await;
    let middle = client.mutex("b").lock().await.unwrap();
    let neighbours = client.multi(["a", "c"]).lock().await.unwrap();
    let bystander = client.mutex("d").lock().await.unwrap();
    let pinned = pin(&site, "b").await;

    drop(middle);
    soon("the neighbours go", neighbours.release())
        .await
        .unwrap();
    sleep(SHORT_TTL).await;
    bystander.release().await.unwrap();
    assert_eq!(site.onlooker.list("").await.unwrap().len(), 1);
    drop(pinned);
    site.until_queue_is("b", 0).await;
}

async fn a_sweep_waits_for_no_locked_lease(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let _live = client.mutex("live").lock().await.unwrap();
    tokio::join!(site.abandon(&["locked"]), site.abandon(&["free"]));
    let _dead_row = lock_lease(&site, lease_of(&site, "locked").await).await;
    let _live_row = lock_lease(&site, lease_of(&site, "live").await).await;

    let sweeper = site.client_with(with_ttl(SHORT_TTL)).await;
    let guard = sweeper.mutex("other").lock().await.unwrap();
    site.until_queue_is("free", 0).await;
    assert_eq!(site.states("locked").await, [ClaimState::Expired]);
    guard.release().await.unwrap();
}

async fn g2_a_renewal_that_waited_for_its_row_does_not_revive_the_lease(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(SHORT_TTL)).await;
    let _guard = client.mutex("a").lock().await.unwrap();
    let renewal = proxy.hold(BATCH).caught().await;
    proxy.refuse();
    let mut row = lock_lease(&site, lease_of(&site, "a").await).await;

    let (reply, ()) = tokio::join!(site.rows(&renewal.sql), async {
        let blocked = "SELECT COUNT(*) FROM information_schema.PROCESSLIST
            WHERE db = DATABASE() AND info LIKE 'SELECT MAX(seq)%'";
        eventually("it waits for the row", async || {
            site.number(blocked).await == 1
        })
        .await;
        let expire = "UPDATE mylock_lease SET expires_at = TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)); COMMIT";
        row.execute(expire).await.unwrap();
    });
    assert_eq!(reply[0][2], "lost");
    assert_eq!(site.states("a").await, [ClaimState::Expired]);
}

async fn g2_a_break_waits_for_a_renewal_in_flight_and_for_no_locked_claim(store: Store) {
    let site = Site::new(store).await;
    let _guard = site.client().await.mutex("a").lock().await.unwrap();
    let _pinned = pin(&site, "a").await;
    let before = site.queue("a").await[0].expires_at.unwrap();
    let renew = format!(
        "UPDATE mylock_lease SET expires_at = expires_at + {}",
        LONG_TTL.as_micros()
    );
    let mut renewal = site.open_transaction(&renew).await;

    let operator = site.client().await;
    let _breaking = Waiter::spawn(request!(operator.break_lock("a").run()));
    sleep(MOMENT).await;
    renewal.execute("COMMIT").await.unwrap();
    eventually("the break is recorded", async || {
        site.queue("a").await[0].broken
    })
    .await;
    assert_eq!(site.queue("a").await[0].expires_at, Some(before + LONG_TTL));
}
