//! G5 to G7.

use mylock_torture::check::Guarantee::{G5, G6, G7};
use mylock_torture::history::{Event, Fault, Kind, Miss};

use crate::story::{MS, Story};

/// The second in line is granted and gone before the first is granted.
fn second_goes_first(first: Option<u32>, second: Option<u32>) -> Story {
    let mut story = Story::new();
    story
        .ask_for("p", 0, "a", Kind::Lease, first)
        .grant(100, 1)
        .release(110);
    story
        .ask_for("q", 10, "a", Kind::Lease, second)
        .grant(50, 2)
        .release(60);
    story
}

#[test]
fn g5_rejects_a_grant_past_a_waiter() {
    assert_eq!(second_goes_first(Some(1), Some(1)).broken(), [G5]);
    assert_eq!(second_goes_first(Some(1), None).broken(), [G5]);
}

#[test]
fn g5_accepts_sharers_that_learn_of_their_grants_in_any_order() {
    assert_eq!(second_goes_first(None, None).broken(), []);
    assert_eq!(second_goes_first(Some(2), Some(2)).broken(), []);
}

#[test]
fn g5_accepts_an_earlier_request_that_reached_the_server_later() {
    let mut story = Story::new();
    story.ask("p", 0).grant(100, 2).release(110);
    story.ask("q", 10).grant(50, 1).release(60);
    assert_eq!(story.broken(), []);
}

#[test]
fn g5_rejects_a_living_waiter_that_is_never_answered() {
    let mut story = Story::new();
    story.ask("p", 0);
    story.note(1000, Event::Calm);
    story.note(31_000, Event::End);
    assert_eq!(story.broken(), [G5]);
    story.fault(500, 501, Fault::Kill("p".to_owned()));
    assert_eq!(story.broken(), []);
}

/// `p` is killed at 1,000 and `q` gets its lock at `granted`, being served at `pulses` meanwhile.
fn inheritance(granted: i64, pulses: impl Iterator<Item = i64>) -> Story {
    let mut story = Story::new();
    story.ask("p", 0).grant(10, 1);
    story.fault(999, 1000, Fault::Kill("p".to_owned()));
    story.ask("q", 20).grant(granted, 2);
    for at in pulses {
        story
            .ask_for("q", at - 1, "pulse", Kind::Lease, Some(1))
            .grant(at, at as u64)
            .release(at + 1);
    }
    story
}

fn steady() -> impl Iterator<Item = i64> {
    (100..9000).step_by(100)
}

#[test]
fn g6_accepts_a_recovery_within_the_ttl_and_a_second() {
    assert_eq!(inheritance(3950, steady()).broken(), []);
}

#[test]
fn g6_rejects_a_later_recovery() {
    assert_eq!(inheritance(4150, steady()).broken(), [G6]);
}

#[test]
fn g6_does_not_count_time_in_which_the_waiter_was_not_served() {
    let with_outage = || steady().filter(|at| !(2000..4000).contains(at));
    assert_eq!(inheritance(6000, with_outage()).broken(), []);
    assert_eq!(inheritance(7500, with_outage()).broken(), [G6]);
}

#[test]
fn g6_allows_for_a_clock_that_stepped_back() {
    let mut story = inheritance(5000, steady());
    story.fault(1500, 1501, Fault::ClockStep(-1500 * MS));
    assert_eq!(story.broken(), []);
}

#[test]
fn g6_accepts_a_wait_that_may_be_for_someone_else() {
    let mut story = inheritance(8000, steady());
    story.ask("r", 15).miss(7990, Miss::Cancelled);
    assert_eq!(story.broken(), []);
}

/// `p` gives up at 1,000, and its claim is last seen at `seen`.
fn abandoned(kind: Kind, why: Miss, seen: i64) -> Story {
    let mut story = Story::new();
    story.ask_for("p", 0, "a", kind, Some(1)).miss(1000, why);
    story.sight(500, "p", 1);
    story.sight(seen, "p", 1);
    story
}

#[test]
fn g7_rejects_a_claim_that_outlives_its_request() {
    for why in [Miss::Cancelled, Miss::Busy, Miss::Unknown("cut".to_owned())] {
        assert_eq!(abandoned(Kind::Lease, why, 6100).broken(), [G7]);
    }
}

#[test]
fn g7_accepts_a_claim_that_a_late_renewal_can_have_kept() {
    assert_eq!(abandoned(Kind::Lease, Miss::Cancelled, 4900).broken(), []);
}

#[test]
fn g7_lets_lost_commits_bring_a_claim_back_but_not_keep_it() {
    for (before, after, broken) in [
        (4900, 15_000, &[][..]),
        (4900, 17_000, &[G7]),
        (6100, 15_000, &[G7]),
    ] {
        let mut story = abandoned(Kind::Lease, Miss::Cancelled, before);
        story.fault(10_000, 11_000, Fault::LostCommits("dump".to_owned()));
        story.sight(10_500, "p", 1);
        story.sight(after, "p", 1);
        assert_eq!(story.broken(), broken);
    }
}

#[test]
fn g7_is_not_fooled_by_a_later_request_for_the_same_name() {
    let mut story = abandoned(Kind::Lease, Miss::Cancelled, 6100);
    story.ask("p", 1100);
    assert_eq!(story.broken(), [G7]);
}

#[test]
fn g7_gives_a_detached_lock_whose_reply_was_lost_longer_but_not_for_ever() {
    let lost_reply = || Miss::Unknown("cut".to_owned());
    assert_eq!(abandoned(Kind::Detached, lost_reply(), 9000).broken(), []);
    assert_eq!(
        abandoned(Kind::Detached, lost_reply(), 30_000).broken(),
        [G7]
    );
}

#[test]
fn g7_rejects_the_claim_of_a_dropped_guard_once_no_transaction_pins_it() {
    for (commit, broken) in [(5000, &[][..]), (40, &[G7])] {
        let mut story = Story::new();
        story
            .ask("p", 0)
            .grant(10, 1)
            .fence(20)
            .release(30)
            .commit(commit);
        story.sight(25, "p", 1);
        story.sight(6000, "p", 1);
        assert_eq!(story.broken(), broken);
    }
}

#[test]
fn g7_judges_a_hold_whose_token_was_not_read_from_its_release() {
    for (release, broken) in [(5000, &[][..]), (30, &[G7])] {
        let mut story = Story::new();
        story.ask("p", 0).grant_without_token(10).release(release);
        story.sight(25, "p", 1);
        story.sight(6000, "p", 1);
        assert_eq!(story.broken(), broken);
    }
}

#[test]
fn g7_accepts_a_claim_that_is_still_held() {
    let mut story = Story::new();
    story.ask("p", 0).grant(10, 1);
    story.sight(20, "p", 1);
    story.sight(60_000, "p", 1);
    assert_eq!(story.broken(), []);
}
