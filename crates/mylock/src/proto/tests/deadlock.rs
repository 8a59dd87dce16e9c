use crate::proto::deadlock::{Entry, find};
use crate::proto::rule::Limit;

const ONE: Option<u32> = Some(1);

/// The owners that withdraw. Claims are (name, limit, owner), oldest first; those with the owner
/// `""` have none, and are one request.
fn victims<'a>(claims: &[(&'a str, Option<u32>, &'a str)]) -> Vec<&'a str> {
    let entry = |(&(name, limit, owner), token): (&(_, _, &'a str), u64)| {
        let owner = Some(owner).filter(|owner| !owner.is_empty());
        Entry {
            name,
            token,
            limit: Limit::new(limit),
            request: (0, owner.map_or(0, |_| token)),
            owner,
        }
    };
    let mut snapshot: Vec<_> = claims.iter().zip(1..).map(entry).collect();
    snapshot.sort_by_key(|entry| entry.name);
    let mut owners: Vec<_> = claims.iter().map(|claim| claim.2).collect();
    owners.retain(|owner| find(&snapshot, owner).is_some());
    owners.dedup();
    owners
}

#[test]
fn only_the_youngest_waiter_on_a_ring_withdraws() {
    let held = [("a", ONE, "p"), ("b", ONE, "q"), ("c", ONE, "r")];
    let chain = [&held[..], &[("c", ONE, "q"), ("a", ONE, "r")]].concat();
    assert_eq!(victims(&chain), [""; 0]);
    let ring = [&chain[..], &[("b", ONE, "p"), ("a", ONE, "bystander")]].concat();
    assert_eq!(victims(&ring), ["p"]);
}

#[test]
fn a_child_that_waits_for_its_parent_is_stuck_but_siblings_are_not() {
    assert_eq!(victims(&[("a", ONE, "p"), ("a", ONE, "p.c")]), ["p.c"]);
    let siblings = [("a", ONE, "p"), ("b", ONE, "p.c"), ("b", ONE, "p.d")];
    assert_eq!(victims(&siblings), [""; 0]);
}

#[test]
fn a_reader_behind_a_writer_that_waits_for_its_parent_is_stuck() {
    assert_eq!(victims(&[("a", None, "p"), ("a", None, "p.c")]), [""; 0]);
    let with_writer = [("a", None, "p"), ("a", ONE, "w"), ("a", None, "p.c")];
    assert_eq!(victims(&with_writer), ["p.c"]);
}

#[test]
fn a_semaphore_is_stuck_only_if_every_permit_is() {
    let two = Some(2);
    let one_free = [
        ("s", two, "p"),
        ("s", two, "q"),
        ("a", ONE, "r"),
        ("a", ONE, "p"),
        ("s", two, "r"),
    ];
    assert_eq!(victims(&one_free), [""; 0]);
    let none_free = [&one_free[..], &[("a", ONE, "q")]].concat();
    assert_eq!(victims(&none_free), ["q"]);
}

#[test]
fn a_cycle_through_a_request_without_an_owner_is_found() {
    assert_eq!(
        victims(&[
            ("b", ONE, "p"),
            ("a", ONE, ""),
            ("b", ONE, ""),
            ("a", ONE, "p")
        ]),
        ["p"]
    );
}
