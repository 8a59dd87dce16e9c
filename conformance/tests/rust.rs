//! The scenarios, for the Rust client.

use std::env;
use std::process::ExitCode;

use mylock_conformance::suite::Suite;

fn main() -> ExitCode {
    let suite = Suite::new(vec![env!("CARGO_BIN_EXE_rust-adapter").to_owned()]);
    let undeclared = suite.undeclared();
    assert!(undeclared.is_empty(), "Rust leaves out {undeclared:?}");
    suite.run(env::args().collect()).exit_code()
}
