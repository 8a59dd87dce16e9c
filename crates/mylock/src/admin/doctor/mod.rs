//! Is this server safe for locks?

mod examine;
mod finding;
mod schema;
mod settings;
mod topology;

pub use examine::{doctor, examine};
pub use finding::{Finding, Level, Report};
