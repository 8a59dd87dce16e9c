//! The results, for the terminal, as JSON and as parts of a Markdown page.

mod chart;
mod grid;
mod json;
mod page;
mod ratios;

use anyhow::Result;
use clap::ValueEnum;

use self::grid::Grid;
pub use self::json::json;
pub use self::page::Page;
use crate::args::Extra;
use crate::extras::Finding;
use crate::figure::rounded;
use crate::name::name_of;
use crate::profile::Profile;
use crate::system::{Store, System, Vendor};
use crate::table::{Row, Table};

const RATIOS: &str = "ratios";
const EXTRAS: &str = "extras";
const HISTORY: &str = "history";

#[derive(Default)]
pub struct Report {
    /// The command and the machine.
    pub setting: String,
    pub tables: Vec<Table>,
    pub findings: Vec<Finding>,
}

/// The parts of a page that a run of these profiles and extras rewrites.
pub fn parts(profiles: &[Profile], extras: impl Iterator<Item = Extra>) -> Vec<String> {
    let mut parts: Vec<_> = profiles.iter().map(name_of).collect();
    parts.extend(profiles.first().map(|_| RATIOS.to_owned()));
    parts.extend(extras.map(|extra| part_of(extra).to_owned()));
    parts
}

fn part_of(extra: Extra) -> &'static str {
    match extra {
        Extra::History => HISTORY,
        _ => EXTRAS,
    }
}

impl Report {
    /// Everything, the waits and the fairness included.
    pub fn for_terminal(&self) -> String {
        let mut sections = vec![self.setting.clone()];
        for table in &self.tables {
            let profile = name_of(&table.profile);
            sections.push(format!("## {profile}\n\n{}", details(table)));
            sections.push(speeds(table));
        }
        let grids = self.grids().into_iter();
        sections.extend(grids.map(|(part, grid)| format!("## {part}\n\n{grid}")));
        sections.join("\n\n") + "\n"
    }

    pub fn write(&self, page: &Page) -> Result<()> {
        for table in &self.tables {
            let profile = name_of(&table.profile);
            let chart = page.add_picture(&profile, &chart::svg(table))?;
            let text = format!(
                "![Cycles per second of the durable systems in the profile {profile}]({chart})\n\n{}\n\n{} {}.",
                speeds(table),
                self.setting,
                table.versions
            );
            page.replace(&profile, &text)?;
        }
        for (part, mut grid) in self.grids() {
            grid.keep_rest_of(&page.part(part)?);
            page.replace(part, &grid.to_string())?;
        }
        Ok(())
    }

    /// The tables that several runs can each fill a share of.
    fn grids(&self) -> Vec<(&'static str, Grid)> {
        let servers = Vendor::ALL.map(Vendor::title);
        let mut extras = Grid::new(&["`--extras`", "Figure"], servers);
        let stores = Store::value_variants().iter().map(|store| store.title());
        let mut history = Grid::new(&["Command"], stores);
        for finding in &self.findings {
            let (figure, column) = (&finding.figure, finding.store.title());
            let (extra, what) = (format!("`{}`", name_of(&finding.extra)), figure.what());
            match part_of(finding.extra) {
                HISTORY => history.set(&[what], column, figure.to_string()),
                _ => extras.set(&[&extra, what], column, figure.to_string()),
            }
        }
        let ratios = ratios::grid(&self.tables);
        let grids = [(RATIOS, ratios), (EXTRAS, extras), (HISTORY, history)];
        let filled = grids.into_iter().filter(|(_, grid)| !grid.is_empty());
        filled.collect()
    }
}

/// A row for each system, and a column for each workload.
fn speeds(table: &Table) -> String {
    let title = |row: &Row| format!("`{}`", name_of(&row.cell.workload));
    let mut grid = Grid::new(&["Cycles/s"], table.by_workload().map(|r| title(&r[0])));
    for row in &table.rows {
        let mut speed = rounded(row.median().cycles_per_s);
        if !row.is_steady() {
            speed += "†";
        }
        grid.set(&[&label(row.cell.system)], &title(row), speed);
    }
    format!(
        "{grid}\n\nRuns for each median: {}. † marks a figure with a run more than a fifth away from it. Here {}.",
        table.rows.first().map_or(0, |row| row.runs.len()),
        table.delays
    )
}

fn details(table: &Table) -> Grid {
    let headings = [
        "Cycles/s",
        "Slowest to fastest run",
        "p99 wait, ms",
        "Longest wait, ms",
        "Fairness",
    ];
    let mut grid = Grid::new(&["Workload", "System"], headings);
    for row in &table.rows {
        let median = row.median();
        let figures = [
            rounded(median.cycles_per_s),
            row.spread().map(rounded).join(" to "),
            rounded(median.p99_ms),
            rounded(median.max_wait_ms),
            format!("{:.3}", median.fairness),
        ];
        let (workload, system) = (name_of(&row.cell.workload), row.cell.system.name());
        for (heading, figure) in headings.into_iter().zip(figures) {
            grid.set(&[&workload, &system], heading, figure);
        }
    }
    grid
}

fn label(system: System) -> String {
    match system.is_durable() {
        true => format!("`{}`", system.name()),
        false => format!("`{}` (not durable)", system.name()),
    }
}
