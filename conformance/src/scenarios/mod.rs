//! The scenarios. A name starts with the guarantees that it proves.

mod answers;
mod exclusion;
mod fence;
mod ghosts;
mod loss;
mod min_hold;
mod names;
mod order;
mod outages;
mod recovery;
mod resending;

use crate::scenario::Scenario;

/// Those that wait longest come first, so that the others run meanwhile.
pub fn all() -> impl Iterator<Item = Scenario> {
    let modules = [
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
    ];
    modules.into_iter().flatten().copied()
}
