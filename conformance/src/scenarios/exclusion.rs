//! G1 and G3: who may hold a name together, and with which tokens.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::adapter::{Kind, Spec, Wait};
use crate::case::Case;
use crate::client::{Client, Expect};
use crate::face::Face;
use crate::scenario::{EVERY_FACE, MUTEX, scenarios};
use crate::site::LONG_TTL;

scenarios! {
    g1_a_held_lock_refuses_everyone_until_it_is_released: EVERY_FACE,
    g1_g3_contenders_take_turns_with_rising_tokens: EVERY_FACE,
    g1_g5_readers_share_and_queue_behind_a_waiting_writer: MUTEX.needs(&["read", "write"]),
    g1_a_semaphore_admits_its_limit: MUTEX.needs(&["semaphore"]),
    g1_g7_several_names_are_granted_together_or_not_at_all: MUTEX.needs(&["multi"]),
    a_leader_shows_its_value: MUTEX.faces(&[Face::Election]),
}

async fn g1_a_held_lock_refuses_everyone_until_it_is_released(case: &Case) {
    let (first, second) = case.pair().await;
    let held = first.ask(Wait::Never).granted().await;
    held.check().await.unwrap();
    assert!(second.is_refused().await);
    assert!(first.is_refused().await, "the holder's own client");
    assert_eq!(case.tokens().await, [held.token()]);

    held.release().await.unwrap();
    assert!(case.tokens().await.is_empty());
    assert!(!second.is_refused().await);
}

async fn g1_g3_contenders_take_turns_with_rising_tokens(case: &Case) {
    const TURNS: usize = 4;
    let (first, second) = case.pair().await;
    let (inside, tokens) = (Cell::new(false), RefCell::new(Vec::new()));
    let take_turns = async |client: &Client| {
        for _ in 0..TURNS {
            let held = client.lock().await;
            assert!(!inside.replace(true), "two holders");
            tokens.borrow_mut().push(held.token());
            sleep(Duration::from_millis(2)).await;
            inside.set(false);
            held.release().await.unwrap();
        }
    };
    join_all([&first, &first, &first, &second, &second].map(take_turns)).await;

    let tokens = tokens.into_inner();
    assert_eq!(tokens.len(), 5 * TURNS);
    assert!(tokens.is_sorted_by(|a, b| a < b), "{tokens:?}");
    assert!(tokens.iter().all(|&token| token < 1 << 53));
}

async fn g1_g5_readers_share_and_queue_behind_a_waiting_writer(case: &Case) {
    let (first, second) = case.pair().await;
    let [read, write] = [Kind::Read, Kind::Write].map(|kind| Spec::new(kind, [&case.name]));
    let readers = [first.take(&read).await, second.take(&read).await];
    let writer = case.enqueue_as(&first, &write, Wait::Forever).await;
    assert!(second.try_take(&read).await.is_none());
    let late = case.enqueue_as(&second, &read, Wait::Forever).await;
    let later = case.enqueue_as(&second, &read, Wait::Forever).await;
    for reader in readers {
        writer.assert_keeps_waiting().await;
        reader.release().await.unwrap();
    }

    let writer = writer.granted().await;
    late.assert_keeps_waiting().await;
    writer.release().await.unwrap();
    let _both = (late.granted().await, later.granted().await);
}

async fn g1_a_semaphore_admits_its_limit(case: &Case) {
    let (first, second) = case.pair().await;
    let permit = Spec::new(Kind::Semaphore(3), [&case.name]);
    let _kept = (first.take(&permit).await, second.take(&permit).await);
    let third = first.take(&permit).await;
    assert!(second.try_take(&permit).await.is_none());
    let fourth = case.enqueue_as(&second, &permit, Wait::Forever).await;
    let fifth = case.enqueue_as(&second, &permit, Wait::Forever).await;
    fourth.assert_keeps_waiting().await;

    third.release().await.unwrap();
    let _fourth = fourth.granted().await;
    fifth.assert_keeps_waiting().await;
}

async fn g1_g7_several_names_are_granted_together_or_not_at_all(case: &Case) {
    let (first, second) = case.pair().await;
    let names = ["b", "a"].map(|suffix| case.name.clone() + suffix);
    let both = Spec::new(Kind::Multi(Some(1)), &names);
    for blocked in ["a", "b"] {
        let blocker = first.take(&first.spec_of(blocked)).await;
        assert!(second.try_take(&both).await.is_none());
        case.until_claims_are(1).await;
        let waiter = case.enqueue_as(&second, &both, Wait::Forever).await;
        waiter.assert_keeps_waiting().await;

        blocker.release().await.unwrap();
        let held = waiter.granted().await;
        assert_eq!(held.tokens().len(), names.len());
        for (name, &token) in names.iter().zip(held.tokens()) {
            assert_eq!(case.tokens_of(name).await, [token]);
        }
        held.release().await.unwrap();
        assert!(case.claims().await.is_empty());
    }
}

async fn a_leader_shows_its_value(case: &Case) {
    let leader = case.client(LONG_TTL).await;
    let _term = leader.lock().await;
    assert_eq!(case.queue().await[0].value.as_ref(), Some(&case.name));
}
