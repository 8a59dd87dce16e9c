//! A server that is not the writer grants nothing and fences nothing, even to root.

use mylock::{Client, ErrorKind};
use mylock_testkit::{Store, Topology, all_servers, both_vendors, on_stores};
use sqlx::MySqlPool;

use crate::deployment::{Deployment, assert_sql_unavailable, lock, try_lock_at};
use crate::support::assert_error;

all_servers!(g1_a_replica_never_grants_or_fences);
on_stores!([mysql9, mysql80] g1_a_group_secondary_never_grants_or_fences);
both_vendors!(
    g1_a_replica_that_was_left_writable_never_grants,
    an_advisory_lock_is_refused_once_its_server_is_a_replica,
);

async fn g1_a_replica_never_grants_or_fences(store: Store) {
    assert_node_1_refuses(Topology::Async(store)).await;
}

async fn g1_a_group_secondary_never_grants_or_fences(store: Store) {
    assert_node_1_refuses(Topology::Group(store)).await;
}

async fn assert_node_1_refuses(topology: Topology) {
    let site = Deployment::start(topology).await;
    let client = site.client().await;
    let guard = lock(&client, "job").await;
    let detached = client.detached("chore", None).lock().await.unwrap().token();
    site.wait_until_replicated().await;
    let replica = site.on(1);
    assert_eq!(site.tokens_on(1, "job").await, [guard.token()]);

    assert_error(
        try_lock_at(&replica.url()).await,
        ErrorKind::Unavailable,
        &["read-only"],
    );
    let pool = MySqlPool::connect_lazy_with(replica.connect_options());
    let fenced = guard.fence(pool.begin().await.unwrap()).await;
    assert_error(fenced, ErrorKind::Unavailable, &["read-only"]);
    let begun = client.mutex("order").begin(&pool).await;
    assert_error(begun, ErrorKind::Unavailable, &["read-only"]);

    for sql in [
        "CALL mylock_acquire('free', 'me', 10, 0)".to_owned(),
        "SET autocommit = 0; CALL mylock_begin('free', 'me', 0)".to_owned(),
        "CALL acquire_lock('free', 'me', @success)".to_owned(),
        "CALL mylock_sweep()".to_owned(),
        "CALL mylock_open('me', 0, NULL)".to_owned(),
        format!("CALL mylock_renew('chore', {detached}, 10)"),
        format!("CALL mylock_release('chore', {detached})"),
        format!("BEGIN; CALL mylock_fence('chore', {detached})"),
        format!("BEGIN; {}", guard.fence_sql().await.unwrap()),
    ] {
        assert_sql_unavailable(&replica, &sql, "read-only").await;
    }
    assert!(site.tokens_on(1, "free").await.is_empty());
    assert_eq!(site.tokens_on(1, "chore").await, [detached]);
}

async fn g1_a_replica_that_was_left_writable_never_grants(store: Store) {
    let site = Deployment::start(Topology::Async(store)).await;
    let client = site.client().await;
    let guard = lock(&client, "job").await;
    site.wait_until_replicated().await;
    let replica = site.on(1);
    replica.execute("SET GLOBAL read_only = OFF").await;

    assert_error(
        try_lock_at(&replica.url()).await,
        ErrorKind::Unavailable,
        &["replica"],
    );
    assert_sql_unavailable(
        &replica,
        "CALL mylock_acquire('free', 'me', 10, 0)",
        "replica",
    )
    .await;
    assert_sql_unavailable(&replica, "CALL mylock_open('me', 0, NULL)", "replica").await;
    let fence = format!("BEGIN; CALL mylock_fence('job', {})", guard.token());
    assert_sql_unavailable(&replica, &fence, "replica").await;

    // Nor to an application's account, or while it cannot reach its source.
    let user = site.db.create_user("USAGE").await;
    let grants = mylock::admin::grants(&site.db.url(), &user.name).unwrap();
    site.db.execute(&grants).await;
    site.wait_until_replicated().await;
    site.node(0).kill();
    let as_user = user.url.replace(
        &format!(":{}/", site.db.port()),
        &format!(":{}/", replica.port()),
    );
    assert_error(
        try_lock_at(&as_user).await,
        ErrorKind::Unavailable,
        &["replica"],
    );
}

async fn an_advisory_lock_is_refused_once_its_server_is_a_replica(store: Store) {
    let site = Deployment::start(Topology::Async(store)).await;
    let client = Client::connect(&site.on(0).url()).await.unwrap();
    let guard = client.advisory("job").try_lock().await.unwrap().unwrap();
    guard.release().await.unwrap();

    site.switchover().await;
    assert_error(
        client.advisory("job").try_lock().await,
        ErrorKind::Unavailable,
        &["read-only"],
    );
}
