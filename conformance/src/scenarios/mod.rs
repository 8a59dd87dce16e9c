//! The scenarios. A name starts with the guarantees that it proves.

mod answers;
mod exclusion;
mod fence;
mod ghosts;
mod loss;
mod lost_commits;
mod min_hold;
mod names;
mod order;
mod outages;
mod recovery;
mod resending;
mod traffic;

use crate::scenario::Scenario;

/// Those that wait longest come first, so that the others run meanwhile.
pub fn all() -> impl Iterator<Item = Scenario> {
    let modules = [
        lost_commits::SCENARIOS,
        outages::SCENARIOS,
        loss::SCENARIOS,
        recovery::SCENARIOS,
        answers::SCENARIOS,
        min_hold::SCENARIOS,
        fence::SCENARIOS,
        exclusion::SCENARIOS,
        order::SCENARIOS,
        ghosts::SCENARIOS,
        resending::SCENARIOS,
        names::SCENARIOS,
        traffic::SCENARIOS,
    ];
    modules.into_iter().flatten().copied()
}
