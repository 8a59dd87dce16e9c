//! The `mylock` command. This file parses, dispatches and exits.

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

use std::process::ExitCode;

use crate::args::{Cli, Command};
use crate::commands::{admin, detached, doctor, history, inspect, manual, metrics, run, watch};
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
    ExitCode::from(failure.exit_code())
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
            Command::List {
                prefix,
                watch,
                format,
            } => {
                let prefix = prefix.as_deref().unwrap_or("");
                if *watch {
                    watch::watch(database, prefix, format).await
                } else {
                    inspect::list(database, prefix, format).await
                }
            }
            Command::Show { name, format } => inspect::show(database, name, format).await,
            Command::History(args) => history::history(database, args).await,
            Command::Metrics(args) => metrics::metrics(database, args).await,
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
