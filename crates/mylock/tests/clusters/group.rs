//! Group Replication with a single primary.

use mylock::ErrorKind;
use mylock_testkit::{Store, Topology, on_stores};

use crate::deployment::{
    Deployment, assert_sql_unavailable, lock, release_in_outage, try_lock, try_lock_at,
};
use crate::support::assert_error;

on_stores!([mysql9, mysql80]
    g1_a_member_that_restarts_alone_is_refused,
    clients_follow_a_new_primary_and_leave_a_hung_one,
);
on_stores!([mysql9] g1_a_primary_without_a_majority_grants_nothing);

async fn g1_a_member_that_restarts_alone_is_refused(store: Store) {
    let site = Deployment::start(Topology::Group(store)).await;
    let client = site.client().await;
    let held = lock(&client, "job").await;
    site.wait_until_replicated().await;

    site.node(0).restart().await;
    let alone = site.on(0);
    assert_eq!(alone.number("SELECT @@read_only").await, 0);
    assert_error(
        try_lock_at(&alone.url()).await,
        ErrorKind::Unavailable,
        &["group"],
    );
    assert_sql_unavailable(&alone, "CALL mylock_acquire('free', 'me', 10, 0)", "group").await;
    let fence = format!("BEGIN; CALL mylock_fence('job', {})", held.token());
    assert_sql_unavailable(&alone, &fence, "group").await;

    // It is the first host of the URL, and clients pass over it.
    let primary = site.primary().await;
    release_in_outage(held).await;
    let next = lock(&site.client().await, "job").await;
    assert_eq!(site.tokens_on(primary, "job").await, [next.token()]);
}

async fn clients_follow_a_new_primary_and_leave_a_hung_one(store: Store) {
    let site = Deployment::start(Topology::Group(store)).await;
    let client = site.client().await;
    let held = lock(&client, "held").await;

    let second = site.switchover().await;
    let guard = lock(&client, "job").await;
    assert_eq!(site.tokens_on(second, "job").await, [guard.token()]);

    site.node(second).freeze();
    release_in_outage(guard).await;
    let guard = lock(&client, "job").await;
    assert_eq!(
        site.tokens_on(site.primary().await, "job").await,
        [guard.token()]
    );
    held.release().await.unwrap();
}

async fn g1_a_primary_without_a_majority_grants_nothing(store: Store) {
    let site = Deployment::start(Topology::Group(store)).await;
    let client = site.client().await;
    lock(&client, "job").await.release().await.unwrap();

    site.node(1).kill();
    site.node(2).kill();
    assert_eq!(site.on(0).number("SELECT @@read_only").await, 0);
    assert_error(try_lock(&client, "job").await, ErrorKind::Unavailable, &[]);
    assert_error(try_lock_at(&site.url()).await, ErrorKind::Unavailable, &[]);
}
