//! The guarantees, and the proof that one was broken.

use std::fmt;

use crate::history::Micros;

/// A promise that the checker judges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Guarantee {
    G1,
    G2,
    G3,
    G4,
    G5,
    G6,
    G7,
}

/// Proof that a guarantee was broken.
#[derive(Clone, Debug)]
pub struct Breach {
    pub guarantee: Guarantee,
    pub at: Micros,
    /// The lock, unless the breach is in the sum of the accounts.
    pub name: Option<String>,
    /// The requests involved, each as its process and id.
    pub culprits: Vec<String>,
    pub detail: String,
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.guarantee)?;
        if let Some(name) = &self.name {
            write!(f, " on {name:?}")?;
        }
        write!(f, ": {}", self.detail)
    }
}
