//! G1 to G4.

use mylock_torture::check::Guarantee::{G1, G2, G3, G4};
use mylock_torture::history::{Event, Fault, Kind, Miss};

use crate::story::{MONEY, MS, Story};

/// `p` holds `a` from 1,010 to 1,500, and `q` is granted it at `granted`.
fn succession(kind: Kind, granted: i64) -> Story {
    let mut story = Story::new();
    story
        .ask_for("p", 1000, "a", kind, Some(1))
        .grant(1010, 1)
        .release(1500);
    story.ask("q", 1020).grant(granted, 2).release(1900);
    story
}

fn lost_commits() -> Fault {
    Fault::LostCommits("failover".to_owned())
}

fn together(limits: &[Option<u32>]) -> Story {
    let mut story = Story::new();
    for (&limit, place) in limits.iter().zip(0..) {
        story
            .ask_for("p", place, "a", Kind::Lease, limit)
            .grant(10 + place, place as u64);
    }
    story
}

#[test]
fn g1_accepts_one_holder_after_another() {
    assert_eq!(succession(Kind::Lease, 1501).broken(), []);
}

#[test]
fn g1_rejects_two_holders_of_a_mutex() {
    assert_eq!(succession(Kind::Lease, 1499).broken(), [G1]);
}

#[test]
fn g1_accepts_holders_within_their_limits() {
    assert_eq!(together(&[None, None, None]).broken(), []);
    assert_eq!(together(&[Some(3), None, Some(4)]).broken(), []);
}

#[test]
fn g1_rejects_holders_beyond_any_one_of_their_limits() {
    assert_eq!(together(&[Some(2), Some(3), Some(3)]).broken(), [G1]);
    assert_eq!(together(&[None, Some(1)]).broken(), [G1]);
}

#[test]
fn g1_rejects_a_grant_within_a_minimum_hold() {
    assert_eq!(succession(Kind::MinHold(1000 * MS), 1700).broken(), [G1]);
    assert_eq!(succession(Kind::MinHold(800 * MS), 1700).broken(), []);
}

#[test]
fn g1_accepts_a_frozen_holder_that_releases_after_its_trust_has_ended() {
    let mut story = Story::new();
    story.ask("p", 0).grant(10, 1).lose(5000).release(5001);
    story.ask("q", 20).grant(2010, 2);
    assert_eq!(story.broken(), []);
}

#[test]
fn g1_takes_a_lost_reply_as_unknown() {
    let mut story = Story::new();
    story.ask("p", 0).miss(500, Miss::Unknown("cut".to_owned()));
    story.ask("q", 20).grant(30, 2);
    assert_eq!(story.broken(), []);
}

#[test]
fn g1_is_excused_only_by_steps_forward_beyond_the_margin() {
    let after_steps = |steps: &[i64]| {
        let mut story = succession(Kind::Lease, 1400);
        for &by in steps {
            story.fault(1100, 1101, Fault::ClockStep(by * MS));
        }
        story.broken()
    };
    assert_eq!(after_steps(&[150]), [G1]);
    assert_eq!(after_steps(&[-5000]), [G1]);
    assert_eq!(after_steps(&[250]), []);
    assert_eq!(after_steps(&[150, 150]), []);
}

#[test]
fn g1_is_excused_by_lost_commits_for_a_detached_lock_but_not_for_a_lease() {
    for (kind, broken) in [(Kind::Detached, &[][..]), (Kind::Lease, &[G1])] {
        let mut story = succession(kind, 1400);
        assert_eq!(story.broken(), [G1]);
        story.fault(1100, 1200, lost_commits());
        assert_eq!(story.broken(), broken);
    }
}

#[test]
fn g2_rejects_a_grant_before_the_holder_could_know_of_its_loss() {
    let mut story = Story::new();
    story.ask("p", 0).grant(10, 1).trust(700, 2500).lose(2500);
    story.ask("q", 20).grant(2400, 2);
    assert_eq!(story.broken(), [G2]);
}

#[test]
fn g2_rejects_a_guard_that_revives() {
    let mut story = Story::new();
    story.ask("p", 0).grant(10, 1).lose(1810).trust(1900, 3000);
    assert_eq!(story.broken(), [G2]);
}

#[test]
fn g3_rejects_a_token_that_falls_or_repeats_even_across_a_failover() {
    for token in [6, 7] {
        let mut story = Story::new();
        story.ask("p", 0).grant(10, 7).release(20);
        story.fault(30, 40, lost_commits());
        story.ask("q", 50).grant(60, token);
        assert_eq!(story.broken(), [G3]);
    }
}

#[test]
fn g3_rejects_a_token_of_54_bits() {
    let mut story = Story::new();
    story.ask("p", 0).grant(10, 1 << 53);
    assert_eq!(story.broken(), [G3]);
}

#[test]
fn g3_accepts_a_smaller_token_whose_reply_came_late() {
    let mut story = Story::new();
    story
        .ask_for("p", 0, "a", Kind::Detached, Some(1))
        .grant_until(3000, 1, 1800);
    story.ask("q", 20).grant(2100, 2);
    assert_eq!(story.broken(), []);
}

/// `p` loses `a` to `q` at 2,100, and its transaction goes on.
fn late_transaction(fence: i64, commit: Option<i64>) -> Story {
    let mut story = Story::new();
    let fenced = story.ask("p", 0).grant(10, 1).fence(fence);
    if let Some(sent) = commit {
        fenced.commit(sent);
    }
    story.ask("q", 20).grant(2100, 2);
    story
}

#[test]
fn g4_accepts_a_transaction_that_commits_in_time_or_never() {
    assert_eq!(late_transaction(20, Some(2099)).broken(), []);
    assert_eq!(late_transaction(20, None).broken(), []);
}

#[test]
fn g4_rejects_a_commit_after_the_next_grant_whatever_the_clock_did() {
    let mut story = late_transaction(20, Some(2101));
    story.fault(1000, 1001, Fault::ClockStep(60_000 * MS));
    assert_eq!(story.broken(), [G4]);
}

#[test]
fn g4_rejects_a_fence_that_passes_a_former_holder_unless_commits_were_lost() {
    let mut story = late_transaction(2500, None);
    assert_eq!(story.broken(), [G4]);
    story.fault(2200, 2300, lost_commits());
    assert_eq!(story.broken(), []);
}

#[test]
fn g4_rejects_accounts_that_do_not_add_up() {
    let mut story = Story::new();
    story.note(10, Event::Audit { money: MONEY });
    assert_eq!(story.broken(), []);
    story.note(20, Event::Audit { money: MONEY + 1 });
    assert_eq!(story.broken(), [G4]);
}

#[test]
fn g1_judges_holds_whose_tokens_were_not_read() {
    for (release, broken) in [(15, &[][..]), (30, &[G1])] {
        let mut story = Story::new();
        story.ask("p", 0).grant_without_token(10).release(release);
        story.ask("p", 0).grant_without_token(20);
        assert_eq!(story.broken(), broken);
    }
}
