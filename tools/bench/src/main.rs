//! Measures mylock beside its peers. `scripts/bench` installs them and runs this;
//! `docs/performance.md` describes the method.

mod args;
mod delay;
mod extras;
mod figure;
mod harness;
mod lockers;
mod machine;
mod name;
#[cfg(feature = "peers")]
mod peers;
mod profile;
mod race;
mod report;
mod servers;
mod sql_server;
mod stats;
mod system;
mod table;
mod workload;

use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::args::Args;
use crate::name::name_of;
use crate::profile::{Conditions, Profile};
use crate::report::{Page, Report};
use crate::servers::Servers;
use crate::system::Store;
use crate::table::Table;

#[tokio::main]
async fn main() -> ExitCode {
    match run(Args::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(args: Args) -> Result<()> {
    if args.worker {
        return extras::work().await;
    }
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // Dropping the benchmark stops its servers and deletes their files.
    tokio::select! {
        outcome = benchmark(&args) => outcome,
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
    }
}

async fn benchmark(args: &Args) -> Result<()> {
    let (profiles, extras) = (args.profiles(), args.extras());
    ensure!(
        !profiles.is_empty() || !extras.is_empty(),
        "these filters leave nothing to measure; see --help"
    );
    // Bad paths should fail now, and not after minutes of measuring.
    let parts = report::parts(&profiles, extras.iter().map(|&(extra, _)| extra));
    let page = args.docs.as_deref().map(|path| Page::open(path, &parts));
    let page = page.transpose()?;
    if let Some(path) = &args.json {
        let file = fs::File::options().create(true).append(true).open(path);
        file.with_context(|| format!("cannot write {}", path.display()))?;
    }

    let options: String = env::args().skip(1).map(|word| format!(" {word}")).collect();
    let mut report = Report {
        setting: format!("`scripts/bench{options}` on {}.", machine::describe()?),
        ..Report::default()
    };
    // The extras go first, because there is no way back from the cloud.
    let mut failures = measure_extras(args, &mut report).await?;
    for profile in profiles {
        match measure_table(profile, args).await {
            Ok(table) => report.tables.push(table),
            Err(failure) => failures.push(format!("{}: {failure:#}", name_of(&profile))),
        }
    }
    print!("{}", report.for_terminal());
    if let Some(path) = &args.json {
        fs::write(path, report::json(&report.tables)?)?;
    }
    if let Some(page) = &page {
        report.write(page)?;
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

/// Adds their figures to the report, and returns the reasons why some are missing.
async fn measure_extras(args: &Args, report: &mut Report) -> Result<Vec<String>> {
    let extras = args.extras();
    let vendors = extras.iter().filter_map(|(_, store)| match store {
        Store::Server(vendor) => Some(*vendor),
        Store::Sqlite => None,
    });
    let servers = Servers::start(&[], &vendors.collect::<Vec<_>>(), &Conditions::Loopback).await?;
    let (findings, failures) = extras::measure(&servers, &extras, args).await;
    report.findings = findings;
    Ok(failures)
}

async fn measure_table(profile: Profile, args: &Args) -> Result<Table> {
    let conditions = Conditions::enter(profile)?;
    eprintln!("{}: starting the servers", name_of(&profile));
    let systems = args.systems();
    let mut servers = Servers::start(&systems, &[], &conditions).await?;
    servers.warm_up(&systems, args.jvm_warm_up).await?;
    let (rows, delays) = table::measure(&mut servers, &conditions, args).await?;
    Ok(Table {
        profile,
        delays,
        versions: servers.versions().join(", "),
        rows,
    })
}
