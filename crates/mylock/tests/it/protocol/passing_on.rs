//! A leave that tells the next waiter of its grant, so that `mylock_wait` need not read it.

use mylock_testkit::{Store, eventually, every_version};

use super::lease::{Lease, claim, item, ops};
use crate::sql::session::Session;
use crate::support::Site;

every_version! {
    a_waiter_that_is_passed_the_lock_writes_nothing,
    g1_a_waiter_that_withdraws_passes_nothing_on,
    g1_a_leave_passes_nothing_to_a_claim_that_joined_in_a_pause,
    g4_a_fenced_claim_passes_nothing_on,
    g1_an_old_mark_grants_no_later_claim_with_the_same_id,
}

/// The state that the wait for `token` gives when `ahead` sends the leave of its claim 1 meanwhile.
async fn wait_while_leaving(site: &Site, token: u64, ahead: &mut Lease, its_token: u64) -> String {
    let mut sql = Session::open(site).await;
    let wait = format!("CALL mylock_wait('a', {token}, 2)");
    let leaving = async {
        let blocked = "SELECT COUNT(*) FROM information_schema.PROCESSLIST
            WHERE db = DATABASE() AND state = 'User lock'";
        eventually("it blocks", async || site.number(blocked).await == 1).await;
        ahead.apply("leave", &[claim(1, "a", its_token, "")]).await;
    };
    let (rows, ()) = tokio::join!(sql.records(&wait), leaving);
    rows[0]["state"].clone()
}

/// A lease and its token.
async fn queued(site: &Site, state: &str) -> (Lease, u64) {
    let mut lease = Lease::open(site).await;
    let token = lease.join(1, "a", state).await;
    lease.sql.put_off_sweeps().await;
    (lease, token)
}

async fn a_waiter_that_is_passed_the_lock_writes_nothing(store: Store) {
    let site = Site::new(store).await;
    let (mut holder, first) = queued(&site, "held").await;
    let (next, token) = queued(&site, "waiting").await;
    let expiry = format!("SELECT expires_at FROM mylock_lease WHERE id = {}", next.id);
    let before = site.number(&expiry).await;
    assert_eq!(
        wait_while_leaving(&site, token, &mut holder, first).await,
        "held"
    );
    assert_eq!(site.number(&expiry).await, before);

    let is_unmarked = format!(
        "SELECT IS_FREE_LOCK(CONCAT('mylock:held:', HEX({}), ':400:{token:X}'))",
        next.id
    );
    assert_eq!(site.number(&is_unmarked).await, 0);
    holder.close().await;
    assert_eq!(site.number(&is_unmarked).await, 1);
}

async fn g1_a_waiter_that_withdraws_passes_nothing_on(store: Store) {
    let site = Site::new(store).await;
    let _holder = queued(&site, "held").await;
    let (mut second, its_token) = queued(&site, "waiting").await;
    let (_third, token) = queued(&site, "waiting").await;
    assert_eq!(
        wait_while_leaving(&site, token, &mut second, its_token).await,
        "waiting"
    );
}

async fn g1_a_leave_passes_nothing_to_a_claim_that_joined_in_a_pause(store: Store) {
    let site = Site::new(store).await;
    let (mut holder, first) = queued(&site, "held").await;
    site.execute("UPDATE mylock_settings SET server = 'another'")
        .await;
    let mut next = Lease::open(&site).await;
    let joins = ops("join", &[item(1, "a", "")]);
    let token = next.call(Some(1), Some(&joins), None).await.token(1);
    // The holder's session has not heard of the pause.
    assert_eq!(
        wait_while_leaving(&site, token, &mut holder, first).await,
        "paused"
    );
}

async fn g4_a_fenced_claim_passes_nothing_on(store: Store) {
    let site = Site::new(store).await;
    let (mut holder, first) = queued(&site, "held").await;
    let (_next, token) = queued(&site, "waiting").await;
    let mut fenced = Session::open(&site).await;
    fenced.fence("a", first).await;
    assert_eq!(
        wait_while_leaving(&site, token, &mut holder, first).await,
        "waiting"
    );
}

async fn g1_an_old_mark_grants_no_later_claim_with_the_same_id(store: Store) {
    let site = Site::new(store).await;
    let (mut marker, first) = queued(&site, "held").await;
    let (mut careless, marked) = queued(&site, "waiting").await;
    marker.apply("leave", &[claim(1, "a", first, "")]).await;
    careless.apply("leave", &[claim(1, "a", marked, "")]).await;

    let _holder = queued(&site, "held").await;
    let (mut second, its_token) = queued(&site, "waiting").await;
    let token = careless.join(1, "a", "waiting").await;
    assert_eq!(
        wait_while_leaving(&site, token, &mut second, its_token).await,
        "waiting"
    );
}
