//! Handles, runtimes and `run`.

use std::future::pending;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mylock::{Client, ErrorKind, Loss};
use mylock_testkit::{Direction, Store, all_servers, all_stores, block_on, eventually};

use crate::support::{
    LONG_TTL, SHORT_TTL, Site, Waiter, assert_error, assert_lost, on_a_thread, soon, with_ttl,
};

all_stores!(
    g7_dropping_the_last_handle_releases_before_it_returns,
    a_guard_keeps_its_client_alive,
    a_lock_outlives_the_runtime_that_took_it,
    a_blocked_runtime_stops_neither_renewal_nor_release,
    run_holds_the_lock_for_its_work_and_returns_the_result,
    g2_run_cancels_its_work_on_loss,
    g7_a_panic_in_run_releases,
    the_ttl_and_the_holder_have_defaults,
);
all_servers!(
    dropping_the_last_handle_closes_its_connections,
    dropping_the_last_handle_does_not_wait_for_a_silent_server,
    g2_check_is_right_while_the_runtime_is_blocked,
    renewal_needs_no_connection_of_the_applications_pool,
);

async fn g7_dropping_the_last_handle_releases_before_it_returns(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let guard = client.mutex("a").lock().await.unwrap();
    drop((guard, client));
    assert!(site.queue("a").await.is_empty());
}

async fn a_guard_keeps_its_client_alive(store: Store) {
    let site = Site::new(store).await;
    let client = site.client_with(with_ttl(SHORT_TTL)).await;
    let guard = client.mutex("a").lock().await.unwrap();
    drop(client);
    let late = site.client().await.mutex("a").try_lock_for(SHORT_TTL).await;
    assert!(late.unwrap().is_none());
    guard.release().await.unwrap();
}

async fn a_lock_outlives_the_runtime_that_took_it(store: Store) {
    let site = Site::new(store).await;
    let url = site.url();
    let take = async move {
        let client = with_ttl(SHORT_TTL).connect(&url).await.unwrap();
        (client.mutex("a").lock().await.unwrap(), client)
    };
    let (guard, _client) = on_a_thread(|| block_on(take)).await;
    let late = site.client().await.mutex("a").try_lock_for(SHORT_TTL).await;
    assert!(late.unwrap().is_none());
    guard.check().unwrap();
    on_a_thread(|| drop(guard)).await;
    site.until_queue_is("a", 0).await;
}

/// Runs `work` on a runtime with one thread, and with neither timers nor sockets.
async fn on_a_bare_runtime(work: impl Future<Output = ()> + Send + 'static) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    soon("the work ends", on_a_thread(move || runtime.block_on(work))).await;
}

async fn a_blocked_runtime_stops_neither_renewal_nor_release(store: Store) {
    let site = Site::new(store).await;
    let url = site.url();
    on_a_bare_runtime(async move {
        let client = with_ttl(SHORT_TTL).connect(&url).await.unwrap();
        let other = Client::connect(&url).await.unwrap();
        let kept = client.mutex("kept").lock().await.unwrap();
        drop(client.mutex("dropped").lock().await.unwrap());
        thread::sleep(SHORT_TTL + Duration::from_secs(1));

        kept.check().unwrap();
        assert!(other.queue("dropped").await.unwrap().is_empty());
        let late = other
            .mutex("kept")
            .try_lock_for(Duration::from_millis(50))
            .await;
        assert!(late.unwrap().is_none());
    })
    .await;
}

async fn g2_check_is_right_while_the_runtime_is_blocked(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(SHORT_TTL)).await;
    on_a_bare_runtime(async move {
        let guard = client.mutex("a").lock().await.unwrap();
        proxy.blackhole(Direction::Both);
        thread::sleep(SHORT_TTL);
        assert_lost(guard.check(), Loss::Expired);
    })
    .await;
}

async fn renewal_needs_no_connection_of_the_applications_pool(store: Store) {
    let site = Site::new(store).await;
    let client = site.client_with(with_ttl(SHORT_TTL)).await;
    let pool = site.pool();
    let transaction = client.mutex("a").begin(&pool).await.unwrap();
    let rest = (1..pool.options().get_max_connections()).map(|_| pool.acquire());
    let _rest = join_all(rest).await;
    assert!(pool.try_acquire().is_none());

    let guard = client.mutex("b").lock().await.unwrap();
    tokio::time::sleep(SHORT_TTL).await;
    guard.release().await.unwrap();
    transaction.commit().await.unwrap();
}

async fn dropping_the_last_handle_closes_its_connections(store: Store) {
    let site = Site::new(store).await;
    let _held = site.client().await.mutex("a").lock().await.unwrap();
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let waiter = Waiter::spawn(async move { client.mutex("a").lock().await });
    eventually("it has a spare", async || proxy.connections_open() == 2).await;
    drop(waiter);
    eventually("all are closed", async || proxy.connections_open() == 0).await;
    site.until_queue_is("a", 1).await;
}

async fn dropping_the_last_handle_does_not_wait_for_a_silent_server(store: Store) {
    let site = Site::new(store).await;
    let (client, proxy) = site.proxied(with_ttl(LONG_TTL)).await;
    let guard = client.mutex("a").lock().await.unwrap();
    proxy.blackhole(Direction::Both);
    let started = Instant::now();
    drop((guard, client));
    assert!(started.elapsed() < Duration::from_secs(3));
}

async fn run_holds_the_lock_for_its_work_and_returns_the_result(store: Store) {
    let site = Site::new(store).await;
    let mutex = site.client().await.mutex("a");
    let outcome = mutex
        .run(async |guard| (guard.token(), site.tokens("a").await))
        .await;
    let (token, queue) = outcome.unwrap();
    assert_eq!(queue, [token]);
    assert!(site.queue("a").await.is_empty());
}

async fn g2_run_cancels_its_work_on_loss(store: Store) {
    let site = Site::new(store).await;
    let client = site.client_with(with_ttl(SHORT_TTL)).await;
    let witness = Arc::new(());
    let in_the_work = Arc::clone(&witness);
    let work = async move |_: &mylock::Guard| {
        let _kept = in_the_work;
        pending::<()>().await;
    };
    let running = site
        .enqueue("a", async move { client.mutex("a").run(work).await })
        .await;
    site.onlooker.break_lock("a").run().await.unwrap();
    assert_lost(running.outcome().await, Loss::Broken);
    assert_eq!(Arc::strong_count(&witness), 1);
}

async fn g7_a_panic_in_run_releases(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let mutex = client.mutex("a");
    let task = tokio::spawn(async move { mutex.run(async |_| panic!("on purpose")).await });
    assert!(task.await.unwrap_err().is_panic());
    site.until_queue_is("a", 0).await;
}

async fn the_ttl_and_the_holder_have_defaults(store: Store) {
    let site = Site::new(store).await;
    assert_eq!(site.onlooker.ttl(), Duration::from_secs(30));
    let holder = site.onlooker.holder();
    assert!(
        holder.contains('@') && holder.ends_with(&format!(":{}", std::process::id())),
        "{holder}"
    );

    let lower = Duration::from_secs(10);
    mylock::admin::Install::new()
        .max_ttl(lower)
        .run(&site.url())
        .await
        .unwrap();
    assert_eq!(site.client_with(Client::builder()).await.ttl(), lower);
    let longer = with_ttl(2 * lower).connect(&site.url()).await;
    assert_error(
        longer,
        ErrorKind::InvalidInput,
        &["init --max-ttl", "failover"],
    );
}
