//! A profile's chart: a line for each system, and a column of bars for each workload.

use crate::figure::rounded;
use crate::name::name_of;
use crate::system::System;
use crate::table::{Row, Table};

const LABELS_WIDTH: usize = 142;
const COLUMN_WIDTH: usize = 150;
/// The longest bar, which leaves room for its figure.
const BAR_LENGTH: f64 = 95.0;
const HEAD_HEIGHT: usize = 88;
const LINE: usize = 17;
/// Between the systems of one server and those of the next.
const GAP: usize = 10;

/// The durable systems only: beside the others their bars would be too short to compare.
pub fn svg(table: &Table) -> String {
    let durable = |row: &&Row| row.cell.system.is_durable();
    let columns = table.by_workload();
    let columns: Vec<Vec<_>> = columns
        .map(|rows| rows.iter().filter(durable).collect())
        .filter(|rows: &Vec<_>| !rows.is_empty())
        .collect();
    let systems = columns.iter().take(1).flatten().map(|row| row.cell.system);
    let lines = lines(&systems.collect::<Vec<_>>());
    let mut body = String::new();
    for (system, y) in &lines {
        let (x, y, name) = (LABELS_WIDTH - 8, y + 10, system.name());
        body += &format!("<text x='{x}' y='{y}' text-anchor='end'>{name}</text>\n");
    }
    for (index, rows) in columns.iter().enumerate() {
        let (x, bars) = (LABELS_WIDTH + index * COLUMN_WIDTH, column(rows, &lines));
        body += &format!("<g transform='translate({x} 0)'>\n{bars}</g>\n");
    }
    let width = LABELS_WIDTH + columns.len().max(5) * COLUMN_WIDTH;
    let height = lines.last().map_or(HEAD_HEIGHT, |(_, y)| y + LINE) + GAP;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         viewBox='0 0 {width} {height}' font-family='sans-serif' font-size='11'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='12' y='20' font-size='13' font-weight='bold'>Lock and release cycles per second: {}</text>\n\
         <text x='12' y='36'>mylock is blue. A bar is the median run, and its line goes from the \
         slowest to the fastest. Each column has its own scale.</text>\n{body}</svg>\n",
        name_of(&table.profile)
    )
}

/// Each system, with the top of its line.
fn lines(systems: &[System]) -> Vec<(System, usize)> {
    let mut lines = Vec::new();
    let groups = systems.chunk_by(|a, b| a.vendor() == b.vendor());
    for (gaps, group) in groups.enumerate() {
        for &system in group {
            lines.push((system, HEAD_HEIGHT + lines.len() * LINE + gaps * GAP));
        }
    }
    lines
}

fn column(rows: &[&Row], lines: &[(System, usize)]) -> String {
    let workload = rows[0].cell.workload;
    let fastest = rows.iter().map(|row| row.spread()[1]).fold(1.0, f64::max);
    let length = |speed: f64| speed / fastest * BAR_LENGTH;
    let mut svg = format!(
        "<text y='62' font-weight='bold'>{}</text><text y='76'>{}</text>\n",
        name_of(&workload),
        workload.description()
    );
    for (row, (system, y)) in rows.iter().zip(lines) {
        let median = row.median().cycles_per_s;
        let [low, high] = row.spread().map(length);
        let colour = match system.is_mylock() {
            true => "#4a94cc",
            false => "#b5b5b5",
        };
        svg += &format!(
            "<g transform='translate(0 {y})'>\
             <rect width='{:.1}' height='12' fill='{colour}'/>\
             <path d='M{low:.1} 6H{high:.1}' stroke='black'/>\
             <text x='{:.1}' y='10'>{}</text></g>\n",
            length(median),
            high + 4.0,
            rounded(median)
        );
    }
    svg
}
