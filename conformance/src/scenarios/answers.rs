//! G8: "busy" is said only of a lock that someone else has claimed.

use std::time::Duration;

use mylock_testkit::{Database, Direction};
use sqlx::Executor;
use tokio::time::sleep;

use crate::adapter::Wait;
use crate::case::Case;
use crate::client::{Expect, MOMENT, assert_error};
use crate::scenario::{EVERY_FACE, MUTEX, scenarios};
use crate::site::{LONG_TTL, SHORT_TTL};

scenarios! {
    g8_an_unreachable_server_is_an_error_and_never_busy: EVERY_FACE.on_servers(),
    g8_a_silent_server_is_an_error_and_never_busy: MUTEX.on_servers(),
    g8_a_blocked_counter_is_never_busy_and_costs_no_lease: MUTEX.on_servers(),
}

async fn g8_an_unreachable_server_is_an_error_and_never_busy(case: &Case) {
    let (client, proxy) = case.proxied(LONG_TTL).await;
    proxy.refuse();
    assert_error(client.ask(Wait::Never).outcome().await, "unavailable");
    assert_error(client.ask(Wait::For(MOMENT)).outcome().await, "unavailable");

    let patient = client.ask(Wait::Forever);
    patient.assert_keeps_waiting().await;
    proxy.heal();
    let held = patient.granted().await;
    assert_eq!(case.tokens().await, [held.token()]);
}

async fn g8_a_silent_server_is_an_error_and_never_busy(case: &Case) {
    let (holder, (client, proxy)) = tokio::join!(case.client(LONG_TTL), case.proxied(SHORT_TTL));
    let _held = holder.lock().await;
    let wait = Wait::For(2 * SHORT_TTL);
    let waiting = case.enqueue_as(&client, &client.spec(), wait).await;
    proxy.blackhole(Direction::Both);

    let tried = client.request(&client.spec_of("a"), Wait::Never);
    let timed = client.request(&client.spec_of("b"), Wait::For(Duration::from_millis(100)));
    for request in [tried, timed, waiting] {
        assert_error(request.outcome().await, "unavailable");
    }
}

async fn g8_a_blocked_counter_is_never_busy_and_costs_no_lease(case: &Case) {
    let ttl = 2 * SHORT_TTL;
    let case = case.moved_to(Database::new(case.site.store()).await).await;
    let client = case.client(ttl).await;
    let bystander = client.take(&client.spec_of("other")).await;
    let mut blocker = case.site.connect().await;
    let block = "BEGIN; SELECT COUNT(last_ticket) FROM mylock_counter FOR UPDATE";
    blocker.execute(block).await.unwrap();

    let (tried, patient) = (
        client.ask(Wait::Never),
        client.request(&client.spec_of("free"), Wait::Forever),
    );
    sleep(ttl).await;
    bystander.check().await.unwrap();
    blocker.execute("COMMIT").await.unwrap();
    patient.granted().await;
    match tried.outcome().await {
        Ok(lock) => assert!(lock.is_some(), "a free lock was busy"),
        failure => drop(assert_error(failure, "unavailable")),
    }
}
