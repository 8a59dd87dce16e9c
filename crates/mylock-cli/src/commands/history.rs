//! `history`: what ran, as a table or as JSON.

use std::io::{self, Write};
use std::time::Duration;

use console::{Style, style};
use mylock::{Outcome, Run};
use serde::Serialize;
use tabwriter::TabWriter;

use super::expect_success;
use crate::args::{Database, History};
use crate::failure::Result;
use crate::sanitize::printable;
use crate::{duration, output, stderr};

const DEFAULT_LIMIT: usize = 100;
/// Up to this age, a date without its year cannot be mistaken.
const RECENT: Duration = Duration::from_secs(180 * 24 * 3600);

pub async fn history(database: &Database, args: &History) -> Result {
    if let (Some(name), Some(span)) = (&args.name, args.expect_success_within) {
        return expect_success::within(database, name, span).await;
    }
    let is_default = args.limit.is_none() && args.since.is_none();
    let reading = database.with_client(async |client| {
        let mut history = client.history();
        if let Some(name) = &args.name {
            history = history.name(name);
        }
        if let Some(span) = args.since {
            history = history.since(span);
        }
        // One more shows whether the default has cut any.
        if let Some(limit) = args.limit.or(is_default.then_some(DEFAULT_LIMIT + 1)) {
            history = history.limit(limit);
        }
        history.read().await
    });
    let mut runs = reading.await?;
    let is_cut = is_default && runs.len() > DEFAULT_LIMIT;
    if is_cut {
        runs.truncate(DEFAULT_LIMIT);
    }

    if args.format.json {
        output::print_json(&runs.iter().map(JsonRun::from).collect::<Vec<_>>())?;
    } else if runs.is_empty() {
        stderr::remark("no recorded runs");
    } else {
        output::print(|out| write_runs(out, &runs))?;
    }
    if is_cut {
        stderr::say(format_args!(
            "these are the newest {DEFAULT_LIMIT} runs; for more, give --limit or --since"
        ));
    }
    Ok(())
}

/// A break gets a line of its own, outside the columns, so that its reason does not widen them.
fn write_runs(out: &mut dyn Write, runs: &[Run]) -> io::Result<()> {
    let table = aligned(runs)?;
    let breakages = std::iter::once(&None).chain(runs.iter().map(|run| &run.breakage));
    for (line, breakage) in table.lines().zip(breakages) {
        writeln!(out, "{line}")?;
        if let Some(breakage) = breakage {
            let note = match &breakage.reason {
                Some(reason) => format!("broken by {}: {reason}", breakage.by),
                None => format!("broken by {}", breakage.by),
            };
            writeln!(out, "  {}", style(printable(&note)).magenta())?;
        }
    }
    Ok(())
}

/// The headings, and one line for each run.
fn aligned(runs: &[Run]) -> io::Result<String> {
    let (started, time_format) = time_column(runs);
    let headings = [
        &started, "NAME", "OUTCOME", "EXIT", "RAN", "WAITED", "HOLDER",
    ];
    let headings = headings.map(|text| style(text).bold().to_string());
    let mut text = Vec::new();
    let mut table = TabWriter::new(&mut text).ansi(console::colors_enabled());
    writeln!(table, "{}", headings.join("\t"))?;
    for run in runs {
        writeln!(
            table,
            "{}\t{}\t{}\t{}\t{}\t{}\t{}",
            output::local_time(run.granted_at, &time_format),
            printable(&run.name),
            colour(run.outcome).apply_to(run.outcome.as_str()),
            run.exit_code.map_or("-".into(), |code| code.to_string()),
            duration::brief(run.duration),
            run.waited.map_or("-".into(), duration::brief),
            printable(&run.holder),
        )?;
    }
    table.flush()?;
    String::from_utf8(text).map_err(io::Error::other)
}

/// The heading and the format. To save width, the zone is said once unless summer time changes it.
fn time_column(runs: &[Run]) -> (String, String) {
    let is_old = |run: &Run| run.granted_at.elapsed().is_ok_and(|age| age > RECENT);
    let format = match runs.last().is_some_and(is_old) {
        true => "%b %d %Y %T",
        false => "%b %d %T",
    };
    let mut zones = (runs.iter()).map(|run| output::local_time(run.granted_at, "%Z"));
    match zones.next() {
        Some(zone) if zones.all(|other| other == zone) => {
            (format!("STARTED ({zone})"), format.into())
        }
        _ => ("STARTED".into(), format!("{format} %Z")),
    }
}

fn colour(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Ok => Style::new().green(),
        Outcome::Running => Style::new().cyan(),
        Outcome::Stopped => Style::new().yellow(),
        Outcome::Broken => Style::new().magenta(),
        _ => Style::new().red(),
    }
}

#[derive(Debug, Serialize)]
struct JsonRun<'a> {
    name: &'a str,
    token: u64,
    holder: &'a str,
    granted_at: Option<String>,
    ended_at: Option<String>,
    duration_seconds: f64,
    waited_seconds: Option<f64>,
    exit_code: Option<i32>,
    outcome: &'a str,
    broken_by: Option<&'a str>,
    reason: Option<&'a str>,
}

impl<'a> From<&'a Run> for JsonRun<'a> {
    fn from(run: &'a Run) -> Self {
        let breakage = run.breakage.as_ref();
        Self {
            name: &run.name,
            token: run.token,
            holder: &run.holder,
            granted_at: output::rfc3339(run.granted_at),
            ended_at: run.ended_at.and_then(output::rfc3339),
            duration_seconds: duration::seconds(run.duration),
            waited_seconds: run.waited.map(duration::seconds),
            exit_code: run.exit_code,
            outcome: run.outcome.as_str(),
            broken_by: breakage.map(|breakage| breakage.by.as_str()),
            reason: breakage.and_then(|breakage| breakage.reason.as_deref()),
        }
    }
}
