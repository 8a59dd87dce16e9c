//! Reports and harnesses use the command line's names.

use clap::ValueEnum;

/// What the command line calls `value`.
pub fn name_of(value: &impl ValueEnum) -> String {
    let name = value.to_possible_value();
    name.map(|name| name.get_name().to_owned())
        .unwrap_or_default()
}
