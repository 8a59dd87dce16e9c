//! G2: a holder learns of its loss first, and for good.

use std::time::Duration;

use mylock_testkit::Direction;
use tokio::time::sleep;

use crate::adapter::Wait;
use crate::calls;
use crate::case::Case;
use crate::client::{Expect, assert_error, until_lost};
use crate::scenario::{EVERY_FACE, MUTEX, ONE_AND_SEVERAL, scenarios};
use crate::site::{LONG_TTL, SHORT_TTL};

scenarios! {
    g2_a_guard_that_waited_three_ttls_arrives_trusted_and_stays_so: EVERY_FACE,
    g2_a_slow_reply_to_a_renewal_adds_no_trust: MUTEX.on_servers(),
    g2_g8_a_frozen_holder_wakes_to_its_loss_and_spares_the_next: EVERY_FACE,
    g2_a_holder_that_is_cut_off_reports_loss_before_the_next_is_granted: EVERY_FACE.on_servers(),
    g2_a_late_renewal_revives_nothing: MUTEX.on_servers(),
    g1_a_grant_that_is_read_after_its_trust_has_ended_is_no_grant: MUTEX.on_servers(),
    g2_a_broken_holder_is_told_before_the_next_is_granted: ONE_AND_SEVERAL,
    g2_closing_the_client_reports_loss_and_frees_the_lock: EVERY_FACE,
    g2_trust_counts_from_when_the_lease_was_asked_for: MUTEX.on_servers().needs(&["trust"]),
    g2_a_holder_is_given_notice_of_an_expiry: EVERY_FACE.on_servers().needs(&["watch"]),
    g2_a_holder_is_given_notice_of_a_break_and_a_close: EVERY_FACE.needs(&["watch"]),
}

async fn g2_a_guard_that_waited_three_ttls_arrives_trusted_and_stays_so(case: &Case) {
    let (holder, next) = tokio::join!(case.client(SHORT_TTL), case.client(SHORT_TTL));
    let first = holder.lock().await;
    let waiter = case.enqueue(&next).await;
    let place = case.tokens().await[1];
    sleep(3 * SHORT_TTL).await;
    assert!(waiter.is_waiting());
    first.release().await.unwrap();

    let second = waiter.granted().await;
    assert_eq!(second.token(), place);
    second.check().await.unwrap();
    sleep(SHORT_TTL).await;
    second.release().await.unwrap();
}

/// The reply is later than the margin of a tenth, and sooner than a client gives up on it.
async fn g2_a_slow_reply_to_a_renewal_adds_no_trust(case: &Case) {
    let ttl = 2 * SHORT_TTL;
    let ((holder, proxy), next) = tokio::join!(case.proxied(ttl), case.client(LONG_TTL));
    let old = holder.lock().await;
    let waiter = case.enqueue(&next).await;
    proxy.stall_replies_from(calls::numbered).caught().await;
    sleep(ttl / 5).await;
    proxy.stall(Direction::ToServer);
    proxy.resume(Direction::ToClient);

    let _new = waiter.granted().await;
    holder.assert_lost(old.check().await, "expired");
}

async fn g2_g8_a_frozen_holder_wakes_to_its_loss_and_spares_the_next(case: &Case) {
    let (holder, next) = tokio::join!(case.client(SHORT_TTL), case.client(LONG_TTL));
    let old = holder.lock().await;
    holder.freeze(&case.site).await;

    let held = next.lock().await;
    assert!(held.token() > old.token());
    // The request is already in its input, so the check races the client's own timers.
    let check = old.check();
    holder.thaw();
    assert_error(check.await, "lost");
    assert_error(old.release().await, "lost");
    assert_eq!(case.tokens().await, [held.token()]);
    held.release().await.unwrap();
}

async fn g2_a_holder_that_is_cut_off_reports_loss_before_the_next_is_granted(case: &Case) {
    let ((holder, proxy), next) = tokio::join!(case.proxied(SHORT_TTL), case.client(LONG_TTL));
    let old = holder.lock().await;
    proxy.blackhole(Direction::Both);

    let new = next.lock().await;
    holder.assert_lost(old.check().await, "expired");

    proxy.heal();
    new.release().await.unwrap();
    let again = holder.lock().await;
    holder.assert_lost(old.check().await, "expired");
    holder.assert_lost(old.release().await, "expired");
    assert_eq!(case.tokens().await, [again.token()]);
}

/// The server has renewed the lease, so the late reply, or that to a repeat, says that all is well.
async fn g2_a_late_renewal_revives_nothing(case: &Case) {
    let (holder, proxy) = case.proxied(SHORT_TTL).await;
    let old = holder.lock().await;
    proxy.stall_replies_from(calls::numbered).caught().await;
    until_lost(&old).await;

    proxy.heal();
    let _served_again = holder.take(&holder.spec_of("other")).await;
    holder.assert_lost(old.check().await, "expired");
    holder.assert_lost(old.release().await, "expired");
    case.until_queue_is(0).await;
}

async fn g1_a_grant_that_is_read_after_its_trust_has_ended_is_no_grant(case: &Case) {
    let ((sleeper, proxy), next) = tokio::join!(case.proxied(SHORT_TTL), case.client(LONG_TTL));
    let mut trap = proxy.stall_replies_from(calls::join);
    let request = sleeper.ask(Wait::Forever);
    trap.caught().await;
    sleeper.freeze(&case.site).await;
    proxy.heal();
    case.until_queue_is(1).await;

    let held = next.lock().await;
    sleeper.thaw();
    request.assert_keeps_waiting().await;
    let token = held.token();
    held.release().await.unwrap();
    assert!(request.granted().await.token() > token);
}

async fn g2_a_broken_holder_is_told_before_the_next_is_granted(case: &Case) {
    let (holder, next) = tokio::join!(case.client(SHORT_TTL), case.client(LONG_TTL));
    let old = holder.lock().await;
    let bystander = holder.take(&holder.spec_of("other")).await;
    let waiter = case.enqueue(&next).await;

    let breaking = case.site.onlooker.break_lock(&case.name);
    let (broken, new) = tokio::join!(breaking.run(), async {
        // A multi's other name is free only once the broken holder has let go.
        case.until_queue_is(1).await;
        holder.assert_lost(old.check().await, "broken");
        holder.assert_lost(old.release().await, "broken");
        waiter.granted().await
    });
    assert_eq!(broken.unwrap().len(), 1);
    assert_eq!(case.tokens().await, [new.token()]);
    bystander.release().await.unwrap();
}

async fn g2_closing_the_client_reports_loss_and_frees_the_lock(case: &Case) {
    let (holder, next) = case.pair().await;
    let held = holder.lock().await;
    let own_waiter = case.enqueue(&holder).await;

    holder.close().await.unwrap();
    holder.assert_lost(held.check().await, "closed");
    assert_error(own_waiter.outcome().await, "closed");
    assert_error(holder.ask(Wait::Never).outcome().await, "closed");
    assert!(!next.is_refused().await);
}

async fn g2_trust_counts_from_when_the_lease_was_asked_for(case: &Case) {
    const DELAY: Duration = Duration::from_secs(1);
    let (client, proxy) = case.proxied(LONG_TTL).await;
    proxy.delay(Direction::ToClient, DELAY);
    let left = client.lock().await.check().await.unwrap();
    assert!(left.expect("the trust left") <= LONG_TTL - LONG_TTL / 10 - DELAY);
}

async fn g2_a_holder_is_given_notice_of_an_expiry(case: &Case) {
    let (holder, proxy) = case.proxied(SHORT_TTL).await;
    let held = holder.lock().await;
    let notice = held.watch();
    proxy.blackhole(Direction::Both);
    holder.assert_lost(notice.await, "expired");
    holder.assert_lost(held.check().await, "expired");
    holder.assert_lost(held.watch().await, "expired");
}

async fn g2_a_holder_is_given_notice_of_a_break_and_a_close(case: &Case) {
    let holder = case.client(SHORT_TTL).await;
    let broken = holder.lock().await;
    let closed = holder.take(&holder.spec_of("other")).await;
    let notices = (broken.watch(), closed.watch());
    let breaking = case.site.onlooker.break_lock(&case.name).now();
    breaking.run().await.unwrap();
    holder.assert_lost(notices.0.await, "broken");

    holder.close().await.unwrap();
    holder.assert_lost(notices.1.await, "closed");
    holder.assert_lost(closed.watch().await, "closed");
}
