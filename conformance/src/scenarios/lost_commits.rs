//! A server that looks as it did, but is behind what its clients have seen.

use mylock::admin::Install;
use mylock_testkit::{Proxy, Server};

use crate::adapter::Wait;
use crate::case::Case;
use crate::client::{Expect, assert_error, until_lost};
use crate::scenario::{MUTEX, scenarios};
use crate::site::LONG_TTL;

scenarios! {
    g1_g3_a_server_whose_disk_is_rolled_back_makes_no_second_holder: MUTEX.on_both_vendors(),
    g1_g3_a_return_to_a_former_primary_makes_no_second_holder: MUTEX.on_both_vendors(),
}

async fn g1_g3_a_server_whose_disk_is_rolled_back_makes_no_second_holder(case: &Case) {
    let (server, case) = on_own_server(case).await;
    server.take_snapshot();
    lose_commits(&case, &server, &server, async || {
        server.roll_back();
        server.restart().await;
    })
    .await;
}

async fn g1_g3_a_return_to_a_former_primary_makes_no_second_holder(case: &Case) {
    let ((former, case), new) = tokio::join!(on_own_server(case), start_server(case));
    new.copy_data_from(&former);
    new.restart().await;
    let promoted = new.using(case.site.name()).url();
    Install::new()
        .skip_pause(true)
        .run(&promoted)
        .await
        .unwrap();
    lose_commits(&case, &new, &former, async || {}).await;
}

async fn start_server(case: &Case) -> Server {
    let server = Server::builder(case.site.store()).stepping_clock();
    server.start().await
}

async fn on_own_server(case: &Case) -> (Server, Case) {
    let server = start_server(case).await;
    let case = case.moved_to(server.database().await).await;
    (server, case)
}

/// Two clients take locks on `ahead`. After `go_back`, one of them reaches `behind`, which is the
/// server of `case`. The other is cut off and trusts on, so only the pause can protect it.
async fn lose_commits(case: &Case, ahead: &Server, behind: &Server, go_back: impl AsyncFnOnce()) {
    // Tokens follow the clock, so after this only what a client has seen can keep them rising.
    ahead.set_clock_offset(3600.0);
    let proxies = [(); 2].map(|()| Proxy::start(ahead.port()));
    let urls = proxies.each_ref().map(|proxy| case.site.url_via(proxy));
    let cut_off = case.client_at(&urls[0], LONG_TTL).await;
    let teller = case.client_at(&urls[1], LONG_TTL).await;
    let trusting = cut_off.lock().await;
    let told = teller.take(&teller.spec_of("other")).await;

    proxies.iter().for_each(Proxy::refuse);
    behind.set_clock_offset(0.0);
    go_back().await;
    proxies[1].retarget(behind.port());
    proxies[1].heal();
    // Long before a renewal is due.
    until_lost(&told).await;

    let newcomer = case.client(LONG_TTL).await;
    assert_error(newcomer.ask(Wait::Never).outcome().await, "unavailable");
    let waiter = case.enqueue(&newcomer).await;
    waiter.assert_keeps_waiting().await;
    trusting.check().await.unwrap();
    teller.assert_lost(told.check().await, "forgotten");

    let url = case.site.url();
    Install::new().skip_pause(true).run(&url).await.unwrap();
    assert!(waiter.granted().await.token() > trusting.token().max(told.token()));
}
