//! One address in front of the servers.

use std::time::Duration;

use futures_util::future::join_all;
use mylock::Client;
use mylock_testkit::{
    Balance, HaProxy, Multiplexer, Server, Store, Topology, both_vendors, on_stores,
};

use crate::contention::{hold_briefly, take_turns};
use crate::deployment::{Deployment, lock, release_in_outage};
use crate::support::{Site, Waiter, request};

both_vendors!(
    locks_outlive_a_failover_behind_haproxy,
    g1_a_proxy_that_multiplexes_connections_changes_nothing,
);
on_stores!([mariadb] g1_a_proxy_that_keeps_moving_connections_between_nodes_changes_nothing);

async fn clients_at(url: &str) -> Vec<Client> {
    join_all((0..4).map(async |_| Client::connect(url).await.unwrap())).await
}

async fn locks_outlive_a_failover_behind_haproxy(store: Store) {
    let site = Deployment::start(Topology::Semisync(store)).await;
    let front = HaProxy::start(&site, Balance::First).await;
    let clients = clients_at(&site.db.url_at(&[front.port()])).await;
    let held = lock(&clients[0], "job").await;
    let second = &clients[1];
    let waiter = Waiter::spawn(request!(second.mutex("job").lock()));
    mylock_testkit::eventually("the waiter is queued", async || {
        site.tokens_on(0, "job").await.len() == 2
    })
    .await;
    let tokens = site.tokens_on(0, "job").await;

    site.failover().await;
    site.rejoin(0).await;
    waiter.assert_keeps_waiting().await;
    release_in_outage(held).await;
    let next = waiter.granted().await;
    assert_eq!(next.token(), tokens[1]);
    assert_eq!(site.tokens_on(1, "job").await, [next.token()]);
}

async fn g1_a_proxy_that_multiplexes_connections_changes_nothing(store: Store) {
    let server = Server::start(store).await;
    let site = Site::install(server.database().await).await;
    let proxy = Multiplexer::start(server.port()).await;
    let clients = clients_at(&format!(
        "{}?ssl-mode=DISABLED",
        site.url_at(&[proxy.port()])
    ))
    .await;

    take_turns(&clients, "job", 5, hold_briefly).await;
    assert!(site.tokens("job").await.is_empty());
}

async fn g1_a_proxy_that_keeps_moving_connections_between_nodes_changes_nothing(_: Store) {
    let site = Deployment::start(Topology::Galera).await;
    let front = HaProxy::start(&site, Balance::RoundRobin).await;
    let cutter = mylock_testkit::Proxy::start(front.port());
    let clients = clients_at(&site.db.url_via(&cutter)).await;
    let held = lock(&clients[0], "held").await;
    let connections = cutter.connections_accepted();

    let cut_now_and_then = async |index: usize, guard: &mylock::Guard| {
        if index == 0 {
            cutter.cut();
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
        guard.check().unwrap();
    };
    take_turns(&clients, "job", 10, cut_now_and_then).await;
    assert!(cutter.connections_accepted() >= connections + 10);
    held.release().await.unwrap();
}
