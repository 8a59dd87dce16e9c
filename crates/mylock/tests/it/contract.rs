//! The guarantees, for every face that can act as a mutex, on every store.

use std::pin::pin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::join_all;
use mylock::{ClaimState, ErrorKind, Loss};
use mylock_testkit::{Direction, Store, all_servers, all_stores};
use tokio::time::{sleep, timeout};

use crate::support::child::Child;
use crate::support::face::{Contender, Face, on_every_face};
use crate::support::{
    LONG_TTL, MOMENT, RECOVERY, SHORT_TTL, Site, Waiter, assert_error, assert_lost, request,
};

all_stores!(
    g1_a_held_lock_refuses_everyone_until_it_is_released,
    g1_g3_contenders_take_turns_with_rising_tokens,
    g2_g8_a_frozen_holder_wakes_to_its_loss_and_spares_the_next,
    g2_closing_the_client_reports_loss_and_frees_the_lock,
    g5_waiters_are_granted_in_the_order_of_arrival,
    g5_a_try_never_passes_a_waiter,
    g6_a_killed_holders_lock_passes_on_within_its_ttl_and_a_second,
    g2_a_guard_that_waited_three_ttls_arrives_trusted_and_stays_so,
    g7_a_timed_out_request_leaves_no_claim,
    g7_a_dropped_guard_passes_the_lock_on,
    g7_a_request_dropped_at_any_moment_leaves_no_claim,
    g7_a_request_dropped_as_it_is_granted_passes_the_lock_on,
    g9_names_that_only_look_alike_are_different_locks,
    g9_a_name_that_is_empty_or_too_long_is_refused,
);
all_servers!(
    g2_a_holder_that_is_cut_off_reports_loss_before_the_next_is_granted,
    g8_an_unreachable_server_is_an_error_and_never_busy,
);

async fn pair(site: &Site, face: Face) -> (Contender, Contender) {
    let url = site.url();
    tokio::join!(face.connect(&url, LONG_TTL), face.connect(&url, LONG_TTL))
}

async fn g1_a_held_lock_refuses_everyone_until_it_is_released(store: Store) {
    on_every_face(store, async |site, face| {
        let (first, second) = pair(site, face).await;
        let held = first.try_lock().await.unwrap().expect("the lock is free");
        held.check().unwrap();
        assert!(second.is_refused().await);
        assert!(first.is_refused().await, "the holder's own client");
        assert_eq!(site.tokens(&face.name()).await, [held.token()]);

        held.release().await.unwrap();
        assert!(site.tokens(&face.name()).await.is_empty());
        assert!(!second.is_refused().await);
    })
    .await;
}

async fn g1_g3_contenders_take_turns_with_rising_tokens(store: Store) {
    const TURNS: usize = 4;
    on_every_face(store, async |site, face| {
        let (first, second) = pair(site, face).await;
        let (inside, tokens) = (AtomicBool::new(false), Mutex::new(Vec::new()));
        let take_turns = async |contender: &Contender| {
            for _ in 0..TURNS {
                let held = contender.lock().await.unwrap();
                assert!(!inside.swap(true, Ordering::SeqCst), "two holders");
                tokens.lock().unwrap().push(held.token());
                sleep(Duration::from_millis(2)).await;
                inside.store(false, Ordering::SeqCst);
                held.release().await.unwrap();
            }
        };
        join_all([&first, &first, &first, &second, &second].map(take_turns)).await;

        let tokens = tokens.into_inner().unwrap();
        assert_eq!(tokens.len(), 5 * TURNS);
        assert!(tokens.is_sorted_by(|a, b| a < b), "{tokens:?}");
        assert!(tokens.iter().all(|&token| token < 1 << 53));
    })
    .await;
}

async fn g2_g8_a_frozen_holder_wakes_to_its_loss_and_spares_the_next(store: Store) {
    on_every_face(store, async |site, face| {
        let next = face.connect(&site.url(), LONG_TTL).await;
        let mut holder = Child::start(&site.url(), SHORT_TTL).await;
        let old_token = holder.take(&format!("face {face:?}")).await;
        holder.freeze(site).await;

        let held = next.lock().await.unwrap();
        assert!(held.token() > old_token);
        // The order is already in its input, so the check races the child's own timers.
        holder.send("check").await;
        holder.thaw();
        assert!(holder.answer().await.starts_with("Lost"));
        assert!(holder.ask("release").await.starts_with("Lost"));
        assert_eq!(site.tokens(&face.name()).await, [held.token()]);
        held.release().await.unwrap();
    })
    .await;
}

async fn g2_a_holder_that_is_cut_off_reports_loss_before_the_next_is_granted(store: Store) {
    on_every_face(store, async |site, face| {
        let proxy = site.proxy();
        let holder = face.connect(&site.url_via(&proxy), SHORT_TTL).await;
        let next = face.connect(&site.url(), LONG_TTL).await;
        let old = holder.lock().await.unwrap();
        proxy.blackhole(Direction::Both);

        let new = next.lock().await.unwrap();
        assert_lost(old.check(), Loss::Expired);
        assert_eq!(old.lost().await, Loss::Expired);

        proxy.heal();
        new.release().await.unwrap();
        let again = holder.lock().await.unwrap();
        assert_lost(old.check(), Loss::Expired);
        assert_lost(old.release().await, Loss::Expired);
        assert_eq!(site.tokens(&face.name()).await, [again.token()]);
    })
    .await;
}

async fn g2_closing_the_client_reports_loss_and_frees_the_lock(store: Store) {
    on_every_face(store, async |site, face| {
        let (holder, next) = pair(site, face).await;
        let held = holder.lock().await.unwrap();
        let own_waiter = site.enqueue(&face.name(), request!(holder.lock())).await;

        holder.close().await.unwrap();
        assert_lost(held.check(), Loss::Closed);
        assert_eq!(held.lost().await, Loss::Closed);
        assert_error(own_waiter.outcome().await, ErrorKind::Closed, &[]);
        assert_error(holder.try_lock().await, ErrorKind::Closed, &[]);
        assert!(!next.is_refused().await);
    })
    .await;
}

async fn g5_waiters_are_granted_in_the_order_of_arrival(store: Store) {
    on_every_face(store, async |site, face| {
        let (first, second) = pair(site, face).await;
        let mut held = first.lock().await.unwrap();
        let mut waiters = Vec::new();
        for contender in [&second, &first, &first, &second, &second, &first] {
            waiters.push(site.enqueue(&face.name(), request!(contender.lock())).await);
        }
        while !waiters.is_empty() {
            assert!(waiters.iter().all(|waiter| waiter.is_waiting()));
            held.release().await.unwrap();
            held = waiters.remove(0).granted().await;
        }
    })
    .await;
}

async fn g5_a_try_never_passes_a_waiter(store: Store) {
    on_every_face(store, async |site, face| {
        let (first, second) = pair(site, face).await;
        let held = first.lock().await.unwrap();
        let waiter = site.enqueue(&face.name(), request!(second.lock())).await;
        // Dropped, so that the release and the try can share a batch.
        drop(held);
        assert!(first.is_refused().await);
        waiter.granted().await;
    })
    .await;
}

async fn g6_a_killed_holders_lock_passes_on_within_its_ttl_and_a_second(store: Store) {
    on_every_face(store, async |site, face| {
        let next = face.connect(&site.url(), LONG_TTL).await;
        let mut holder = Child::start(&site.url(), SHORT_TTL).await;
        let old_token = holder.take(&format!("face {face:?}")).await;
        holder.kill().await;
        let killed = Instant::now();

        let held = next.lock().await.unwrap();
        let waited = killed.elapsed();
        assert!(waited < SHORT_TTL + RECOVERY, "{waited:?}");
        assert!(held.token() > old_token);
    })
    .await;
}

async fn g2_a_guard_that_waited_three_ttls_arrives_trusted_and_stays_so(store: Store) {
    on_every_face(store, async |site, face| {
        let holder = face.connect(&site.url(), SHORT_TTL).await;
        let next = face.connect(&site.url(), SHORT_TTL).await;
        let first = holder.lock().await.unwrap();
        let waiter = site.enqueue(&face.name(), request!(next.lock())).await;
        let place = site.tokens(&face.name()).await[1];
        sleep(3 * SHORT_TTL).await;
        assert!(waiter.is_waiting());
        first.release().await.unwrap();

        let second = waiter.granted().await;
        assert_eq!(second.token(), place);
        second.check().unwrap();
        sleep(SHORT_TTL).await;
        second.release().await.unwrap();
    })
    .await;
}

async fn g7_a_timed_out_request_leaves_no_claim(store: Store) {
    on_every_face(store, async |site, face| {
        let (first, second) = pair(site, face).await;
        let held = first.lock().await.unwrap();
        let started = Instant::now();
        assert!(second.try_lock_for(MOMENT).await.unwrap().is_none());
        assert!(started.elapsed() >= MOMENT);
        site.until_queue_is(&face.name(), 1).await;

        let patient = request!(second.try_lock_for(Duration::MAX));
        let patient = site.enqueue(&face.name(), patient).await;
        held.release().await.unwrap();
        assert!(patient.granted().await.is_some());
    })
    .await;
}

async fn g7_a_dropped_guard_passes_the_lock_on(store: Store) {
    on_every_face(store, async |site, face| {
        let (first, second) = pair(site, face).await;
        let held = first.lock().await.unwrap();
        let waiter = site.enqueue(&face.name(), request!(second.lock())).await;
        let states = site.states(&face.name()).await;
        assert_eq!(states, [ClaimState::Held, ClaimState::Waiting]);
        drop(held);
        drop(waiter.granted().await);
        site.until_queue_is(&face.name(), 0).await;
    })
    .await;
}

async fn g7_a_request_dropped_at_any_moment_leaves_no_claim(store: Store) {
    on_every_face(store, async |site, face| {
        let (fickle, steady) = pair(site, face).await;
        // The span runs from before the request leaves until after its grant.
        for micros in (0..16).map(|step| 1 << step) {
            let span = Duration::from_micros(micros);
            drop(timeout(span, fickle.lock()).await);
            drop(timeout(span, fickle.try_lock()).await);
            drop(fickle.lock().now_or_never());
        }
        fickle.lock().await.unwrap().release().await.unwrap();
        steady.lock().await.unwrap().release().await.unwrap();
        site.until_queue_is(&face.name(), 0).await;
    })
    .await;
}

async fn g7_a_request_dropped_as_it_is_granted_passes_the_lock_on(store: Store) {
    on_every_face(store, async |site, face| {
        let (fickle, steady) = pair(site, face).await;
        let held = steady.lock().await.unwrap();
        let last = {
            let mut request = pin!(fickle.lock());
            let name = face.name();
            tokio::select! {
                _ = &mut request => panic!("two holders"),
                _ = site.until_queue_is(&name, 2) => {}
            }
            let last = site.enqueue(&name, request!(steady.lock())).await;
            held.release().await.unwrap();
            // The grant now reaches a future that nobody polls again.
            last.assert_keeps_waiting().await;
            last
        };
        let held = last.granted().await;
        assert_eq!(site.tokens(&face.name()).await, [held.token()]);
    })
    .await;
}

async fn g8_an_unreachable_server_is_an_error_and_never_busy(store: Store) {
    on_every_face(store, async |site, face| {
        let proxy = site.proxy();
        let contender = face.connect(&site.url_via(&proxy), LONG_TTL).await;
        proxy.refuse();
        assert_error(contender.try_lock().await, ErrorKind::Unavailable, &[]);
        let timed = contender.try_lock_for(MOMENT).await;
        assert_error(timed, ErrorKind::Unavailable, &[]);

        let patient = Waiter::spawn(request!(contender.lock()));
        patient.assert_keeps_waiting().await;
        proxy.heal();
        let held = patient.granted().await;
        assert_eq!(site.tokens(&face.name()).await, [held.token()]);
    })
    .await;
}

async fn g9_names_that_only_look_alike_are_different_locks(store: Store) {
    const ENDINGS: [&str; 20] = [
        "", "Job", "job", "job ", "job\0", "job\0x", "\u{e9}", "e\u{301}", "e", "锁", "🔒", "🔓",
        "a'b\\", "a\"b", "%", "_", "?", "\n", "\\u0041", "A",
    ];
    on_every_face(store, async |site, face| {
        let (first, second) = pair(site, face).await;
        let longest = |last: char| format!("{:x<511}{last}", face.name());
        let names = ENDINGS.map(|ending| face.name() + ending);
        let names = names.into_iter().chain([longest('a'), longest('b')]);
        let holds = names.map(async |name| {
            let held = first.named(&name).try_lock().await.unwrap().expect(&name);
            assert!(second.named(&name).is_refused().await, "{name:?}");
            (name, held)
        });
        let holds = join_all(holds).await;

        let listed = site.onlooker.list(&face.name()).await.unwrap();
        let listed: Vec<_> = listed.iter().map(|c| (&c.name, c.token)).collect();
        let mut taken: Vec<_> = holds.iter().map(|(n, held)| (n, held.token())).collect();
        taken.sort();
        assert_eq!(listed, taken);
    })
    .await;
}

async fn g9_a_name_that_is_empty_or_too_long_is_refused(store: Store) {
    on_every_face(store, async |site, face| {
        let contender = face.connect(&site.url(), LONG_TTL).await;
        for name in [String::new(), "x".repeat(513), "锁".repeat(171)] {
            let contender = contender.named(&name);
            assert_error(contender.lock().await, ErrorKind::InvalidInput, &["512"]);
            let tried = contender.try_lock().await;
            assert_error(tried, ErrorKind::InvalidInput, &["512"]);
        }
        assert!(site.onlooker.list("").await.unwrap().is_empty());
    })
    .await;
}
