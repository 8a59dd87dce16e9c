//! The death of the writing node, on each topology. These print how soon grants resume.

use std::time::Instant;

use mylock::Client;
use mylock_testkit::{Store, Topology, all_servers, on_stores};

use crate::deployment::{DEFAULT_MAX_TTL, Deployment, SHORT_PAUSE, lock};
use crate::support::soon;

all_servers!(
    grants_resume_after_an_asynchronous_failover,
    grants_resume_after_a_semisynchronous_failover,
);
on_stores!([mariadb] the_death_of_the_galera_writer_costs_no_holder_its_lock);
on_stores!([mysql9, mysql80] the_death_of_the_group_primary_costs_no_holder_its_lock);

async fn grants_resume_after_an_asynchronous_failover(store: Store) {
    let site = Deployment::with_max_ttl(Topology::Async(store), SHORT_PAUSE).await;
    assert_grants_resume(&site, &site.client().await).await;
}

async fn grants_resume_after_a_semisynchronous_failover(store: Store) {
    let site = Deployment::with_max_ttl(Topology::Semisync(store), SHORT_PAUSE).await;
    assert_grants_resume(&site, &site.client().await).await;
}

async fn the_death_of_the_galera_writer_costs_no_holder_its_lock(_: Store) {
    assert_holders_survive(Topology::Galera).await;
}

async fn the_death_of_the_group_primary_costs_no_holder_its_lock(store: Store) {
    assert_holders_survive(Topology::Group(store)).await;
}

async fn assert_holders_survive(topology: Topology) {
    let site = Deployment::with_max_ttl(topology, DEFAULT_MAX_TTL).await;
    // Recognising the cluster must need no server-wide privilege.
    let user = site.db.create_user("ALL").await;
    site.wait_until_replicated().await;
    let url = site.url().replace(
        &format!("root:{}", site.db.password()),
        &format!("{}:{}", user.name, user.password),
    );
    let holder = Client::connect(&url).await.unwrap();
    let held = lock(&holder, "held").await;
    let waiter = site.enqueue(0, "held").await;
    let tokens = site.tokens_on(0, "held").await;
    // The worst moment to die is just before a renewal.
    mylock_testkit::eventually("a renewal is nearly due", async || {
        held.trusted_for() < holder.ttl() * 6 / 10
    })
    .await;

    let client = Client::connect(&url).await.unwrap();
    assert_grants_resume(&site, &client).await;

    let pause = site
        .on(site.primary().await)
        .number("SELECT pause_until FROM mylock_settings")
        .await;
    assert_eq!(pause, 0, "a cluster that loses no commit needs no pause");
    crate::deployment::assert_is_renewed(&held).await;
    assert!(waiter.is_waiting());
    soon("the release ends", held.release()).await.unwrap();
    assert_eq!(waiter.granted().await.token(), tokens[1]);
}

async fn assert_grants_resume(site: &Deployment, client: &Client) {
    let before = lock(client, "job").await;
    let earlier_token = before.token();
    before.release().await.unwrap();
    site.wait_until_replicated().await;

    site.node(0).kill();
    let died = Instant::now();
    let cluster = async {
        if site.topology().is_pair() {
            site.promote(1).await;
        }
        site.primary().await;
        died.elapsed()
    };
    let grant = async { (lock(client, "job").await, died.elapsed()) };
    let (writes, (guard, granted)) = tokio::join!(cluster, grant);

    assert!(guard.token() > earlier_token);
    println!(
        "{}: took writes {writes:.2?} after the kill, and granted {:.2?} after that",
        site.topology(),
        granted.saturating_sub(writes)
    );
}
