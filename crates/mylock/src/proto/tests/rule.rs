use proptest::prelude::*;

use super::seeded;
use crate::proto::rule::{Front, Limit};

fn granted(queue: &[Option<u32>]) -> Vec<bool> {
    let fronts = queue.iter().scan(Front::EMPTY, |front, limit| {
        *front = front.and(Limit::new(*limit));
        Some(*front)
    });
    fronts.map(Front::is_granted).collect()
}

fn queue() -> impl Strategy<Value = Vec<Option<u32>>> {
    prop::collection::vec(prop::option::weighted(0.6, 1..6u32), 1..12)
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn g1_g5_the_holders_are_the_longest_front_that_fits_all_its_limits(queue in queue()) {
        let fits = |holders: usize| queue[..holders].iter().flatten().all(|limit| holders <= *limit as usize);
        let holders = (1..=queue.len()).filter(|holders| fits(*holders)).max().unwrap();
        prop_assert_eq!(granted(&queue), (0..queue.len()).map(|place| place < holders).collect::<Vec<_>>());
    }

    #[test]
    fn g1_a_grant_stays_true_when_any_other_claim_leaves(mut queue in queue(), leaver: prop::sample::Index) {
        let (mut before, leaver) = (granted(&queue), leaver.index(queue.len()));
        before.remove(leaver);
        queue.remove(leaver);
        prop_assert!(before.into_iter().zip(granted(&queue)).all(|(before, after)| after || !before));
    }
}
