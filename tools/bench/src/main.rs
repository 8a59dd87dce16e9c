//! Measures mylock beside its peers. `scripts/bench` installs them and runs this;
//! `docs/performance.md` describes the method.

mod args;
mod chart;
mod extras;
mod figure;
mod lockers;
mod machine;
#[cfg(feature = "peers")]
mod peers;
mod race;
mod report;
mod servers;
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
use crate::report::{Page, Report};
use crate::servers::Servers;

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
    let (cells, extras) = (args.cells(), args.extras());
    ensure!(
        !cells.is_empty() || !extras.is_empty(),
        "these filters leave nothing to measure; see --help"
    );
    // Bad paths should fail now, and not after minutes of measuring.
    let page = args.docs.as_deref().map(Page::open).transpose()?;
    if let Some(path) = &args.json {
        let file = fs::File::options().create(true).append(true).open(path);
        file.with_context(|| format!("cannot write {}", path.display()))?;
    }

    let machine = machine::describe()?;
    let mut servers = Servers::start(args).await?;
    let rows = table::measure(&mut servers, &cells, args).await?;
    if let Some(path) = &args.json {
        fs::write(path, report::json(&rows)?)?;
    }
    let (figures, failures) = extras::measure(&servers, &extras, args).await;

    let options: String = env::args().skip(1).map(|word| format!(" {word}")).collect();
    let mut setting = format!("`scripts/bench{options}` on {machine}.");
    if !servers.versions().is_empty() {
        setting += &format!(" Servers: {}.", servers.versions().join(", "));
    }
    let report = Report {
        setting,
        rows,
        figures,
    };
    print!("{}", report.markdown());
    ensure!(failures.is_empty(), "{}", failures.join("\n"));
    page.map_or(Ok(()), |page| page.write(&report))
}
