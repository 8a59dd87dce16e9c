//! The torture test's program: `scripts/torture` builds and runs it.

mod args;
mod campaign;
mod held;
mod journal;
mod report;
mod run;
mod runtime;
mod worker;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use mylock_torture::history::History;

use args::Command;
use report::{Outcome, print_table};
use runtime::block_on;

fn main() -> Result<ExitCode> {
    let passed = match Command::parse() {
        Command::Run(options) => campaign::conduct(&options),
        Command::Check { history } => check(&history)?,
        Command::Worker => block_on(worker::work()).map(|()| true)?,
    };
    Ok(if passed {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn check(folder: &Path) -> Result<bool> {
    let outcome = Outcome::judge(
        folder.display().to_string(),
        &History::read(folder)?,
        folder,
    )?;
    let passed = outcome.verdict.breaches.is_empty();
    print_table(&[outcome]);
    Ok(passed)
}
