//! Locks on `GET_LOCK`.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mylock::{Client, ErrorKind, Loss};
use mylock_testkit::{Direction, Server, Store, all_servers, eventually, on_stores};

use crate::sql::session::Session;
use crate::support::{Site, Waiter, assert_error, assert_lost, request, soon};

all_servers! {
    a_try_a_timeout_and_a_wait_behave_alike_on_every_server,
    g9_names_are_exact_of_any_length_and_belong_to_their_database,
    a_raw_name_excludes_other_programs,
    a_guard_reports_the_loss_of_its_connection,
    a_guard_survives_the_servers_timeouts_but_not_its_demotion,
}
on_stores!([sqlite] the_embedded_store_has_none);

async fn is_busy(client: &Client, name: &str) -> bool {
    client.advisory(name).try_lock().await.unwrap().is_none()
}

async fn a_try_a_timeout_and_a_wait_behave_alike_on_every_server(store: Store) {
    let site = Site::new(store).await;
    let client = site.client().await;
    let guard = client.advisory("a").lock().await.unwrap();
    assert!(is_busy(&client, "a").await, "it is not re-entrant");
    assert!(client.mutex("a").try_lock().await.unwrap().is_some());
    for wait in [300, 1200].map(Duration::from_millis) {
        let started = Instant::now();
        assert!(
            client
                .advisory("a")
                .try_lock_for(wait)
                .await
                .unwrap()
                .is_none()
        );
        assert!(started.elapsed() >= wait);
    }
    let cancelled = Waiter::spawn(request!(client.advisory("a").lock()));
    cancelled.assert_keeps_waiting().await;
    let waiter = Waiter::spawn(request!(client.advisory("a").try_lock_for(Duration::MAX)));
    waiter.assert_keeps_waiting().await;
    drop(cancelled);
    guard.release().await.unwrap();
    drop(waiter.granted().await.unwrap());

    let guard = soon("a drop releases", client.advisory("a").lock())
        .await
        .unwrap();
    client.close().await.unwrap();
    assert_lost(guard.check(), Loss::Closed);
    eventually("closing releases", async || {
        !is_busy(&site.onlooker, "a").await
    })
    .await;
}

async fn g9_names_are_exact_of_any_length_and_belong_to_their_database(store: Store) {
    let (site, elsewhere) = tokio::join!(Site::new(store), Site::new(store));
    let (client, other) = (site.client().await, site.client().await);
    let long = ["a", "b"].map(|last| "x".repeat(5000) + last);
    let names = [
        "Job", "job", "job ", "é", "e", "🔒", "🔓", "a\0b", "a\0c", &long[0], &long[1],
    ];
    let mut guards = Vec::new();
    for name in names {
        guards.push(client.advisory(name).try_lock().await.unwrap().expect(name));
        assert!(is_busy(&other, name).await);
    }
    assert!(!is_busy(&elsewhere.onlooker, "job").await);
    assert_error(
        client.advisory("").lock().await,
        ErrorKind::InvalidInput,
        &["empty"],
    );
}

async fn a_raw_name_excludes_other_programs(store: Store) {
    let site = Site::new(store).await;
    let (client, mut sql) = (site.client().await, Session::open(&site).await);
    // Raw names are server-wide, and the server is shared.
    for name in [site.name().to_owned(), format!("{:锁<64}", site.name())] {
        let get_lock = format!("SELECT GET_LOCK('{name}', 0)");
        let guard = client.advisory_raw(&name).lock().await.unwrap();
        assert_eq!(sql.number(&get_lock).await, 0);
        guard.release().await.unwrap();
        assert_eq!(sql.number(&get_lock).await, 1);
        assert!(
            client
                .advisory_raw(&name)
                .try_lock()
                .await
                .unwrap()
                .is_none()
        );
    }
    for name in ["", "a\0b", "🔒", &"x".repeat(65)] {
        let taken = client.advisory_raw(name).lock().await;
        assert_error(taken, ErrorKind::InvalidInput, &["64 characters"]);
    }
}

async fn a_guard_reports_the_loss_of_its_connection(store: Store) {
    let site = Site::new(store).await;
    let cases = ["cut", "silent"].map(async |fault| {
        let (client, proxy) = site.proxied(Client::builder()).await;
        let guard = client.advisory(fault).lock().await.unwrap();
        match fault {
            "cut" => proxy.cut(),
            _ => proxy.blackhole(Direction::Both),
        }
        assert_eq!(
            soon("the loss is seen", guard.lost()).await,
            Loss::Disconnected
        );
        assert_lost(guard.check(), Loss::Disconnected);
        assert_lost(guard.release().await, Loss::Disconnected);
    });
    join_all(cases).await;
    eventually("the lock is free", async || {
        !is_busy(&site.onlooker, "cut").await
    })
    .await;
}

async fn a_guard_survives_the_servers_timeouts_but_not_its_demotion(store: Store) {
    let server = Server::start(store).await;
    let site = Site::install(server.database().await).await;
    let limit = if store.is_mysql() {
        "max_execution_time = 1000"
    } else {
        "max_statement_time = 1"
    };
    site.execute(&format!("SET GLOBAL wait_timeout = 1, GLOBAL {limit}"))
        .await;
    let client = site.client().await;
    let guard = client.advisory("a").lock().await.unwrap();
    let long_wait = client
        .advisory("a")
        .try_lock_for(Duration::from_secs(3))
        .await;
    assert!(long_wait.unwrap().is_none());
    guard.check().unwrap();

    site.execute("SET GLOBAL read_only = 1").await;
    assert_eq!(
        soon("the loss is seen", guard.lost()).await,
        Loss::Disconnected
    );
    let refused = client.advisory("b").try_lock().await;
    assert_error(refused, ErrorKind::Unavailable, &["read-only"]);
}

async fn the_embedded_store_has_none(store: Store) {
    let site = Site::new(store).await;
    assert_error(
        site.onlooker.advisory("a").lock().await,
        ErrorKind::Unsupported,
        &[],
    );
}
