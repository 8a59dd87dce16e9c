//! A failover that loses commits, and the pause that makes it safe.

use std::time::Duration;

use mylock::admin::Install;
use mylock::{Client, ErrorKind, Guard, Loss};
use mylock_testkit::{Cluster, Server, Store, Topology, all_servers, both_vendors, eventually};

use crate::deployment::{Deployment, SHORT_PAUSE, assert_sql_unavailable, lock, try_lock};
use crate::support::{MOMENT, SHORT_TTL, Waiter, assert_error, request, soon};

all_servers!(g1_g3_a_grant_that_the_new_primary_never_received_gives_no_second_holder);
both_vendors!(
    g8_during_the_pause_a_try_is_unavailable_and_a_waiter_waits,
    g2_a_holder_whose_grant_was_lost_is_told_so,
    g5_claims_that_survive_keep_their_places_and_need_no_pause,
    g2_a_survivor_whose_renewals_were_lost_is_not_cleared_while_it_is_trusted,
    g1_lowering_max_ttl_does_not_shorten_the_pause,
    g1_g3_a_restored_backup_gives_no_second_holder,
    a_planned_switch_can_skip_the_pause,
    g1_a_semisynchronous_primary_grants_nothing_that_its_replica_lacks,
);

/// Takes "job" and fails over, so that the new primary has never heard of that.
async fn lose_a_grant(site: &Deployment, holder: &Client) -> Guard {
    site.wait_until_replicated().await;
    site.cut_replication().await;
    let guard = lock(holder, "job").await;
    site.failover().await;
    assert!(site.tokens_on(1, "job").await.is_empty());
    guard
}

async fn assert_next_holder_comes_after(old: &Guard, client: &Client) {
    old.check().expect("the test is too slow to prove anything");
    let new = lock(client, "job").await;
    assert!(old.check().is_err(), "two holders");
    assert!(new.token() > old.token());
}

async fn g1_g3_a_grant_that_the_new_primary_never_received_gives_no_second_holder(store: Store) {
    let cluster = Cluster::builder(Topology::Async(store))
        .stepping_clock()
        .start()
        .await;
    let site = Deployment::install(cluster, SHORT_PAUSE).await;
    // The new primary's clock alone would now give a lower token.
    site.node(0)
        .set_clock_offset(SHORT_PAUSE.as_secs_f64() - 1.0);
    let holder = site.client_of(0, SHORT_PAUSE).await;

    let old = lose_a_grant(&site, &holder).await;
    assert_next_holder_comes_after(&old, &site.client().await).await;
}

async fn g8_during_the_pause_a_try_is_unavailable_and_a_waiter_waits(store: Store) {
    let site = Deployment::start(Topology::Async(store)).await;
    site.failover().await;
    let client = site.client().await;

    assert_error(
        try_lock(&client, "job").await,
        ErrorKind::Unavailable,
        &["failover"],
    );
    let waited = client.mutex("job").try_lock_for(MOMENT).await;
    assert_error(waited, ErrorKind::Unavailable, &["failover"]);
    let detached = client.detached("job", SHORT_TTL).try_lock().await;
    assert_error(detached, ErrorKind::Unavailable, &["failover"]);
    for sql in [
        "CALL mylock_acquire('job', 'me', 10, 0)",
        "CALL mylock_acquire('job', 'me', 10, 0.3)",
        "SET autocommit = 0; CALL mylock_begin('job', 'me', 0)",
        "CALL acquire_lock('job', 'me', @success)",
    ] {
        assert_sql_unavailable(&site.on(1), sql, "failover").await;
    }

    let waiter = site.enqueue(1, "other").await;
    waiter.assert_keeps_waiting().await;
    let fence = format!(
        "BEGIN; CALL mylock_fence('other', {})",
        site.tokens_on(1, "other").await[0]
    );
    assert!(site.on(1).try_rows(&fence).await.is_err());
}

async fn g2_a_holder_whose_grant_was_lost_is_told_so(store: Store) {
    let site = Deployment::with_max_ttl(Topology::Async(store), 2 * SHORT_PAUSE).await;
    let holder = site.client().await;
    let earlier = lock(&holder, "earlier").await;

    let guard = lose_a_grant(&site, &holder).await;
    assert_eq!(
        soon("the loss is reported", guard.lost()).await,
        Loss::Forgotten
    );
    assert_eq!(earlier.lost().await, Loss::Forgotten);
}

async fn g5_claims_that_survive_keep_their_places_and_need_no_pause(store: Store) {
    let site = Deployment::start(Topology::Semisync(store)).await;
    let holder = site.client().await;
    let mut guard = lock(&holder, "job").await;
    let survivors = [site.enqueue(0, "job").await, site.enqueue(0, "job").await];
    let tokens = site.tokens_on(0, "job").await;

    site.failover().await;
    let latecomer = site.enqueue(1, "job").await;
    for (survivor, &token) in survivors.into_iter().zip(&tokens[1..]) {
        survivor.assert_keeps_waiting().await;
        guard.release().await.unwrap();
        guard = survivor.granted().await;
        assert_eq!(guard.token(), token);
    }
    guard.release().await.unwrap();
    latecomer.assert_keeps_waiting().await;
}

async fn g2_a_survivor_whose_renewals_were_lost_is_not_cleared_while_it_is_trusted(store: Store) {
    // So long that the waiter sends no renewal to be lost, and keeps its ticket from before the pause.
    let max_ttl = 4 * SHORT_PAUSE;
    let site = Deployment::with_max_ttl(Topology::Async(store), max_ttl).await;
    let holder = site.client_of(0, SHORT_PAUSE * 2 / 3).await;
    let old = lock(&holder, "job").await;
    let waiter = site.enqueue(0, "job").await;
    site.wait_until_replicated().await;

    site.cut_replication().await;
    let expired = "SELECT COUNT(*) FROM mylock_locks WHERE state = 'expired'";
    eventually("the replica takes the lease for expired", async || {
        site.on(1).number(expired).await > 0
    })
    .await;
    site.failover().await;

    assert_eq!(site.on(1).number("CALL mylock_sweep()").await, 0);
    assert_eq!(site.tokens_on(1, "job").await[0], old.token());
    let new = waiter.granted().await;
    assert!(old.check().is_err(), "two holders");
    assert!(new.token() > old.token());
}

async fn g1_lowering_max_ttl_does_not_shorten_the_pause(store: Store) {
    let max_ttl = 2 * SHORT_PAUSE;
    let site = Deployment::with_max_ttl(Topology::Async(store), max_ttl).await;
    let holder = site.client_of(0, max_ttl).await;
    let _keeps_the_long_lease = lock(&holder, "earlier").await;
    let lower_to = async |max_ttl| {
        Install::new()
            .max_ttl(max_ttl)
            .run(&site.url())
            .await
            .unwrap()
    };
    lower_to(SHORT_TTL).await;

    let old = lose_a_grant(&site, &holder).await;
    let client = site.client().await;
    assert_error(
        try_lock(&client, "job").await,
        ErrorKind::Unavailable,
        &["failover"],
    );
    lower_to(SHORT_TTL - Duration::from_secs(1)).await;
    assert_next_holder_comes_after(&old, &site.client().await).await;
}

async fn g1_g3_a_restored_backup_gives_no_second_holder(store: Store) {
    let server = Server::start(store).await;
    let db = server.database().await;
    let install = Install::new().max_ttl(2 * SHORT_PAUSE);
    install.clone().run(&db.url()).await.unwrap();
    let backup = db.dump(&["--routines"]).await;

    let proxy = db.proxy();
    let holder = Client::connect(&db.url_via(&proxy)).await.unwrap();
    let old = lock(&holder, "job").await;
    proxy.refuse();
    db.load(&backup).await;
    assert_eq!(db.number("SELECT COUNT(*) FROM mylock_locks").await, 0);
    install.restored(true).run(&db.url()).await.unwrap();

    assert_next_holder_comes_after(&old, &Client::connect(&db.url()).await.unwrap()).await;
}

async fn a_planned_switch_can_skip_the_pause(store: Store) {
    let site = Deployment::start(Topology::Async(store)).await;
    let client = site.client().await;
    let held = lock(&client, "job").await;
    let skip = async || {
        Install::new()
            .skip_pause(true)
            .run(&site.url())
            .await
            .unwrap()
    };

    site.switchover().await;
    skip().await;
    let newcomer = site.client().await;
    let first = try_lock(&newcomer, "other").await.unwrap().unwrap();
    assert!(try_lock(&newcomer, "job").await.unwrap().is_none());
    let first_token = first.token();
    first.release().await.unwrap();

    // The next switch pauses again, and a pause that has begun can be ended.
    site.switchover().await;
    assert_error(
        try_lock(&site.client().await, "other").await,
        ErrorKind::Unavailable,
        &["failover"],
    );
    let waiter = Waiter::spawn(request!(newcomer.mutex("other").lock()));
    waiter.assert_keeps_waiting().await;
    skip().await;
    let second =
        mylock_testkit::within(5 * SHORT_PAUSE, "the pause ends early", waiter.granted()).await;
    assert!(second.token() > first_token);
    held.release().await.unwrap();
}

async fn g1_a_semisynchronous_primary_grants_nothing_that_its_replica_lacks(store: Store) {
    let site = Deployment::with_max_ttl(Topology::Semisync(store), 2 * SHORT_PAUSE).await;
    let client = site.client().await;
    let held = lock(&client, "earlier").await;

    site.cut_replication().await;
    let waiter = Waiter::spawn(request!(client.mutex("job").lock()));
    waiter.assert_keeps_waiting().await;
    site.failover().await;

    let guard = waiter.granted().await;
    assert_eq!(site.tokens_on(1, "job").await, [guard.token()]);
    held.release().await.unwrap();
}
