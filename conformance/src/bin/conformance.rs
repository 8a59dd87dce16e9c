//! Runs the scenarios against an adapter: `scripts/conformance` builds it and starts the servers.

use std::env;
use std::process::ExitCode;

use mylock_conformance::suite::Suite;

fn main() -> ExitCode {
    let mut words = env::args();
    let options: Vec<_> = words.by_ref().take_while(|word| word != "--").collect();
    let adapter: Vec<_> = words.collect();
    if adapter.is_empty() {
        eprintln!("usage: conformance [FILTER...] [OPTION...] -- ADAPTER [ARGUMENT...]");
        return ExitCode::FAILURE;
    }
    let is_listing = options.iter().any(|word| word == "--list");
    let conclusion = Suite::new(adapter).run(options);
    if conclusion.num_passed + conclusion.num_failed == 0 && !is_listing {
        eprintln!("no scenario was run");
        return ExitCode::FAILURE;
    }
    conclusion.exit_code()
}
