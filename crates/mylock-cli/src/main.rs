//! The `mylock` command. This file parses, dispatches, and alone decides the exit code.

mod args;
mod commands;
mod database;
mod duration;
mod failure;
mod flock;
mod live_line;
mod option_file;
mod output;
mod sanitize;
mod signalled;
mod stderr;
mod supervise;
mod waiting;

use std::io;
use std::process::ExitCode;

use mylock::ErrorKind;

use crate::args::{Cli, Command};
use crate::commands::{admin, detached, doctor, inspect, manual, run};
use crate::failure::{Failure, Result};

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().collect();
    let parsed = args::parse(&words);
    if let Some(objection) = flock::objection(&words, parsed.as_ref()) {
        stderr::say(objection);
        return ExitCode::from(64);
    }
    let mut cli = match parsed {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return ExitCode::from(if error.use_stderr() { 64 } else { 0 });
        }
    };
    if let Command::Run(run) = &mut cli.command {
        run.request.nonblock |= run.min_hold.is_some() && run.request.wait.is_none();
    }
    stderr::show_events(cli.verbose);
    hide_driver_panics();
    let outcome = dispatch(&cli);
    // First, so that there is room for the last message.
    stderr::flush();
    let Err(failure) = outcome else {
        return ExitCode::SUCCESS;
    };
    if let Some(message) = failure.message() {
        stderr::say(message);
        stderr::flush();
    }
    if let Failure::Signalled(death) = &failure {
        death.repeat_keyboard_interrupt();
    }
    ExitCode::from(exit_code(&failure))
}

fn dispatch(cli: &Cli) -> Result {
    let database = &cli.database;
    // No thread starts here: `run` forks its watchdog while it has only one.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Failure::os("cannot start"))?;
    runtime.block_on(async {
        match &cli.command {
            Command::Run(args) => run::run(database, args).await,
            Command::Acquire(args) => detached::acquire(database, args).await,
            Command::Renew { lock, ttl } => detached::renew(database, lock, *ttl).await,
            Command::Release(args) => detached::release(database, args).await,
            Command::Check(lock) => inspect::check(database, lock).await,
            Command::List { prefix, format } => {
                inspect::list(database, prefix.as_deref().unwrap_or(""), format).await
            }
            Command::Show { name, format } => inspect::show(database, name, format).await,
            Command::Break(args) => admin::break_lock(database, args).await,
            Command::Sweep => admin::sweep(database).await,
            Command::Init(args) => admin::init(database, args).await,
            Command::Uninstall { print } => admin::uninstall(database, *print).await,
            Command::Doctor(format) => doctor::doctor(database, format).await,
            Command::Completions { shell } => manual::completions(*shell),
            Command::Man => manual::man_page(),
        }
    })
}

/// The library turns these into errors, which name the cause.
fn hide_driver_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let file = panic.location().map_or("", |place| place.file());
        if !file.contains("mysql_async") && !file.contains("mysql_common") {
            report(panic);
        }
    }));
}

fn exit_code(failure: &Failure) -> u8 {
    match failure {
        Failure::Exited(code) | Failure::Busy { code, .. } => *code,
        Failure::Signalled(death) => 128_u8.saturating_add(death.signal),
        Failure::OutputClosed => 0,
        Failure::Usage(_) => 64,
        Failure::Unreachable(_) => 69,
        Failure::Os { .. } => 71,
        Failure::NotHeld(_) => 76,
        Failure::UnsafeServer => 78,
        Failure::HeldTooLong => 124,
        Failure::CannotRun { cause, .. } if cause.kind() == io::ErrorKind::NotFound => 127,
        Failure::CannotRun { .. } => 126,
        Failure::Library(error) => match error.kind() {
            ErrorKind::InvalidInput => 64,
            ErrorKind::Deadlock => 74,
            ErrorKind::Busy => 75,
            ErrorKind::Lost => 76,
            ErrorKind::AccessDenied => 77,
            ErrorKind::Schema | ErrorKind::Unsupported => 78,
            _ => 69,
        },
    }
}
