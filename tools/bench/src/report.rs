//! The results as Markdown and as JSON.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use tabled::builder::Builder;
use tabled::settings::Style;

use crate::args::{Cell, name_of};
use crate::chart;
use crate::figure::{Figure, rounded};
use crate::system::{Store, System};
use crate::table::Row;

const BEGIN: &str = "<!-- results: begin -->\n";
const END: &str = "<!-- results: end -->";

pub struct Report {
    /// The command, the machine and the servers.
    pub setting: String,
    pub rows: Vec<Row>,
    pub figures: Vec<(Store, Figure)>,
}

impl Report {
    pub fn markdown(&self) -> String {
        let mut text = format!("{}\n", self.setting);
        for rivals in self
            .rows
            .chunk_by(|a, b| a.cell.workload == b.cell.workload)
        {
            let workload = rivals[0].cell.workload;
            let title = format!("`{}`: {}", name_of(&workload), workload.description());
            text += &self.speeds(
                &title,
                rivals.iter().filter(|row| !row.cell.system.is_extra()),
            );
        }
        text += &self.speeds(
            "With `release().await` in place of dropping the guard",
            self.rows.iter().filter(|row| row.cell.system.is_extra()),
        );
        text + &figures(&self.figures)
    }

    fn speeds<'a>(&self, title: &str, rows: impl Iterator<Item = &'a Row>) -> String {
        let headings = [
            "System",
            "Cycles/s",
            "Slowest to fastest run",
            "× hand-made",
            "p99 wait, ms",
            "Longest wait, ms",
            "Fairness",
        ];
        let cells = |row: &Row| {
            let (system, workload, median) = (row.cell.system, row.cell.workload, row.median());
            let hand_made = system.vendor().and_then(|vendor| {
                let cell = Cell {
                    system: System::HandMade(vendor),
                    workload,
                };
                self.rows
                    .iter()
                    .find(|row| row.cell == cell)
                    .map(Row::median)
            });
            [
                match system {
                    System::Awaited(on) => format!("`{}` on {}", name_of(&workload), on.title()),
                    _ if system.is_durable() => format!("`{}`", system.name()),
                    _ => format!("`{}` (not durable)", system.name()),
                },
                rounded(median.cycles_per_s),
                row.spread().map(rounded).join(" to "),
                hand_made.map_or_else(String::new, |hand_made| {
                    format!("{:.2}", median.cycles_per_s / hand_made.cycles_per_s)
                }),
                rounded(median.p99_ms),
                rounded(median.max_wait_ms),
                format!("{:.3}", median.fairness),
            ]
        };
        section(title, headings, rows.map(cells).collect())
    }
}

fn figures(figures: &[(Store, Figure)]) -> String {
    let cells =
        |(store, figure): &(Store, Figure)| figure.cells(&format!("`{}`", store.system_name()));
    section(
        "Other figures",
        Figure::HEADINGS,
        figures.iter().map(cells).collect(),
    )
}

/// A table under a heading, or nothing if it has no rows.
fn section<const N: usize>(title: &str, headings: [&str; N], rows: Vec<[String; N]>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut table = Builder::from_iter(rows);
    table.insert_record(0, headings);
    format!(
        "\n### {title}\n\n{}\n",
        table.build().with(Style::markdown())
    )
}

pub fn json(rows: &[Row]) -> Result<String> {
    #[derive(Serialize)]
    struct Entry {
        system: &'static str,
        workload: String,
        cycles_per_s: f64,
        p99_ms: f64,
        max_wait_ms: f64,
        fairness: f64,
    }
    let entry = |row: &Row| {
        let median = row.median();
        Entry {
            system: row.cell.system.name(),
            workload: name_of(&row.cell.workload),
            cycles_per_s: median.cycles_per_s,
            p99_ms: median.p99_ms,
            max_wait_ms: median.max_wait_ms,
            fairness: median.fairness,
        }
    };
    let main = rows.iter().filter(|row| !row.cell.system.is_extra());
    Ok(serde_json::to_string_pretty(&main.map(entry).collect::<Vec<_>>())? + "\n")
}

/// A Markdown file with a place for the results.
pub struct Page(PathBuf);

impl Page {
    pub fn open(path: &Path) -> Result<Self> {
        let page = Self(path.to_owned());
        page.around_results()?;
        Ok(page)
    }

    /// Replaces the results, and draws the chart into an SVG file of the same name.
    pub fn write(&self, report: &Report) -> Result<()> {
        let (before, after) = self.around_results()?;
        let picture = self.0.with_extension("svg");
        fs::write(&picture, chart::svg(&report.rows))?;
        let link = picture.file_name().unwrap_or_default().display();
        let results = format!(
            "\n![Cycles per second of the durable systems]({link})\n\n{}\n",
            report.markdown()
        );
        Ok(fs::write(
            &self.0,
            before + BEGIN + &results + END + &after,
        )?)
    }

    fn around_results(&self) -> Result<(String, String)> {
        let path = self.0.display();
        let text = fs::read_to_string(&self.0).with_context(|| format!("cannot read {path}"))?;
        text.split_once(BEGIN)
            .and_then(|(before, rest)| Some((before.into(), rest.split_once(END)?.1.into())))
            .with_context(|| format!("{path} needs the lines {} and {END}", BEGIN.trim_end()))
    }
}
