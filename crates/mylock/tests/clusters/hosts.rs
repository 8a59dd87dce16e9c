//! Finding the writer among a URL's hosts, and saying why there is none.

use mylock::admin::Install;
use mylock::{Client, ErrorKind};
use mylock_testkit::{Server, Store, Topology, both_vendors};

use crate::deployment::{Deployment, lock, release_in_outage, try_lock, try_lock_at};
use crate::support::assert_error;

both_vendors!(
    a_client_passes_over_hosts_that_are_read_only_dead_or_hung,
    a_client_leaves_a_demoted_primary_that_keeps_its_connections,
    a_client_leaves_a_hung_primary,
    g8_without_a_writer_the_error_says_which_host_was_what,
    g1_hosts_of_different_installations_never_become_a_second_set_of_locks,
);

async fn a_client_passes_over_hosts_that_are_read_only_dead_or_hung(store: Store) {
    let site = Deployment::start(Topology::Async(store)).await;
    let replica = site.node(1);
    let replica_first = site.db.url_at(&[replica.port(), site.node(0).port()]);
    for fault in [|_: &Server| {}, Server::freeze, Server::kill] {
        fault(replica);
        let client = Client::connect(&replica_first).await.unwrap();
        let guard = lock(&client, "job").await;
        assert_eq!(site.tokens_on(0, "job").await, [guard.token()]);
        guard.release().await.unwrap();
    }
}

async fn a_client_leaves_a_demoted_primary_that_keeps_its_connections(store: Store) {
    let site = Deployment::start(Topology::Async(store)).await;
    let holder = site.client().await;
    let held = lock(&holder, "job").await;
    let waiter = site.enqueue(0, "job").await;

    let new = site.switchover().await;
    waiter.assert_keeps_waiting().await;
    release_in_outage(held).await;

    // Root could have written to the old primary, but the new one would not know of that.
    let next = waiter.granted().await;
    assert_eq!(site.tokens_on(new, "job").await, [next.token()]);
}

async fn a_client_leaves_a_hung_primary(store: Store) {
    let site = Deployment::start(Topology::Semisync(store)).await;
    let holder = site.client().await;
    let held = lock(&holder, "job").await;
    let waiter = site.enqueue(0, "job").await;

    site.node(0).freeze();
    site.promote(1).await;
    release_in_outage(held).await;

    let next = waiter.granted().await;
    assert_eq!(site.tokens_on(1, "job").await, [next.token()]);
}

async fn g8_without_a_writer_the_error_says_which_host_was_what(store: Store) {
    let site = Deployment::start(Topology::Async(store)).await;
    let hosts = [0, 1].map(|node| format!("127.0.0.1:{}", site.node(node).port()));
    let assert_says = async |states: [&str; 2]| {
        let outcome = try_lock_at(&site.url()).await;
        let message =
            assert_error(outcome, ErrorKind::Unavailable, &[&hosts[0], &hosts[1]]).to_string();
        let (first, second) = message.rsplit_once(&hosts[1]).unwrap();
        assert!(
            first.contains(states[0]) && second.contains(states[1]),
            "{message}"
        );
        assert!(!message.contains(site.db.password()), "{message}");
    };

    site.demote(0).await;
    assert_says(["read-only", "read-only"]).await;
    site.node(0).kill();
    assert_says(["refused", "read-only"]).await;
    site.node(1).kill();
    assert_says(["refused", "refused"]).await;
}

async fn g1_hosts_of_different_installations_never_become_a_second_set_of_locks(store: Store) {
    let (ours, theirs) = tokio::join!(Server::start(store), Server::start(store));
    for server in [&ours, &theirs] {
        server.execute("CREATE DATABASE locks").await;
        Install::new()
            .run(&server.using("locks").url())
            .await
            .unwrap();
    }
    let url = ours.using("locks").url_at(&[ours.port(), theirs.port()]);
    let ports = [ours.port(), theirs.port()].map(|port| port.to_string());

    let error = try_lock_at(&url).await.unwrap_err().to_string();
    for word in [&ports[0], &ports[1], "installation"] {
        assert!(error.contains(word), "no {word:?} in: {error}");
    }

    // A client that could not see the mistake when it connected must not fall for it later.
    theirs.stop().await;
    let client = Client::connect(&url).await.unwrap();
    let _held = lock(&client, "job").await;
    theirs.restart().await;
    ours.kill();
    let error = try_lock(&client, "other").await.unwrap_err().to_string();
    assert!(
        error.contains(&ports[1]) && error.contains("installation"),
        "{error}"
    );
    assert_eq!(
        theirs
            .number("SELECT COUNT(*) FROM locks.mylock_lease")
            .await,
        0
    );
}
