//! The scenarios, for the Rust client.

use std::env;
use std::process::ExitCode;

use mylock_conformance::suite::Suite;

fn main() -> ExitCode {
    let suite = Suite::new(vec![env!("CARGO_BIN_EXE_rust-adapter").to_owned()]);
    let undeclared = suite.undeclared();
    assert!(undeclared.is_empty(), "Rust leaves out {undeclared:?}");
    let mut words = Vec::from_iter(env::args());
    if env::var_os("MYLOCK_TEST_STORES").is_none() {
        // To save time, scripts/test leaves these to the Java and Python clients.
        words.extend(["--skip", "::mysql84", "--skip", "::maria11"].map(String::from));
    }
    suite.run(words).exit_code()
}
