//! What a client asks of the server, and of whatever stands between them.

use std::time::Duration;

use futures_util::future::join_all;

use crate::adapter::Wait;
use crate::calls;
use crate::case::Case;
use crate::client::Expect;
use crate::scenario::{MUTEX, ONE_AND_SEVERAL, scenarios};
use crate::site::LONG_TTL;

scenarios! {
    g7_refused_tries_leave_no_wake_lock: ONE_AND_SEVERAL.on_servers(),
    waiters_do_not_cost_a_connection_each: MUTEX.on_servers(),
    a_client_sends_one_statement_at_a_time_and_reads_no_table: MUTEX.on_servers(),
    g8_thousands_of_tries_at_once_are_all_busy_and_starve_no_other_name: MUTEX,
}

async fn g7_refused_tries_leave_no_wake_lock(case: &Case) {
    let (holder, (client, proxy)) = tokio::join!(case.client(LONG_TTL), case.proxied(LONG_TTL));
    let _held = holder.lock().await;
    // Its wake locks show that the count below is taken in the right session.
    let own = client.take(&client.spec_of("other")).await;
    for at_once in [1, 1, 5, 1] {
        let tries = (0..at_once).map(|_| client.is_refused());
        assert!(join_all(tries).await.into_iter().all(|refused| refused));
    }

    let trap = proxy.hold(calls::join);
    let _last = client.ask(Wait::Never);
    let count = "SELECT CONCAT('<', RELEASE_ALL_LOCKS(), ' held>') AS locks";
    let reply = trap.deliver_instead(count).await;
    let reply = String::from_utf8_lossy(&reply);
    let expected = format!("<{} held>", own.tokens().len());
    assert!(reply.contains(&expected), "{reply:?}");
}

async fn waiters_do_not_cost_a_connection_each(case: &Case) {
    const WAITERS: usize = 60;
    let (holder, (client, proxy)) = tokio::join!(case.client(LONG_TTL), case.proxied(LONG_TTL));
    let specs = Vec::from_iter((0..WAITERS).map(|number| client.spec_of(&number.to_string())));
    let held = join_all(specs.iter().map(|spec| holder.take(spec))).await;
    let waiters = Vec::from_iter(specs.iter().map(|spec| client.request(spec, Wait::Forever)));
    case.until_claims_are(2 * WAITERS).await;
    waiters[0].assert_keeps_waiting().await;
    let connections = proxy.connections_open();
    assert!(connections <= WAITERS / 3, "{connections} connections");

    drop(held);
    join_all(waiters.into_iter().map(Expect::granted)).await;
}

/// MySQL Router refuses several statements in one string, and a proxy that splits reads from writes
/// sends a bare SELECT to a replica.
async fn a_client_sends_one_statement_at_a_time_and_reads_no_table(case: &Case) {
    let (holder, (client, proxy)) = tokio::join!(case.client(LONG_TTL), case.proxied(LONG_TTL));
    let held = holder.lock().await;
    let timed = client.ask(Wait::For(Duration::from_millis(50)));
    assert!(timed.outcome().await.unwrap().is_none());
    let waiter = case.enqueue(&client).await;
    proxy.cut();
    waiter.assert_keeps_waiting().await;
    held.release().await.unwrap();
    waiter.granted().await.release().await.unwrap();
    client.close().await.unwrap();

    assert!(!proxy.requests(calls::leave).is_empty());
    for pattern in [calls::several, calls::bare_read] {
        let requests = proxy.requests(pattern);
        assert!(requests.is_empty(), "{requests:?}");
    }
}

async fn g8_thousands_of_tries_at_once_are_all_busy_and_starve_no_other_name(case: &Case) {
    let (holder, client) = case.pair().await;
    let held = holder.lock().await;
    let tries = Vec::from_iter((0..3000).map(|_| client.ask(Wait::Never)));
    let other = client.request(&client.spec_of("other"), Wait::Never);
    other.granted().await;
    for tried in tries {
        assert!(tried.outcome().await.unwrap().is_none());
    }
    assert_eq!(case.tokens().await, [held.token()]);
}
