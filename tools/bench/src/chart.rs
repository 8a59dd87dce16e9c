//! The chart: a panel of bars for each workload.

use crate::args::name_of;
use crate::figure::rounded;
use crate::system::System;
use crate::table::Row;

const PANEL_WIDTH: usize = 440;
const LINE: usize = 20;
/// Where in a panel the bars start, and the length of the longest.
const BAR_START: f64 = 130.0;
const BAR_LENGTH: f64 = 235.0;

/// The durable systems only: beside the others their bars would be too short to compare.
pub fn svg(rows: &[Row]) -> String {
    let shown = |row: &&Row| row.cell.system.is_durable() && !row.cell.system.is_extra();
    let rows: Vec<_> = rows.iter().filter(shown).collect();
    let panels: Vec<_> = rows
        .chunk_by(|a, b| a.cell.workload == b.cell.workload)
        .collect();
    let panel_height = (panels.iter().map(|rows| rows.len()).max().unwrap_or(0) + 2) * LINE;
    let place = |(index, rows): (usize, &&[&Row])| {
        let (x, y) = (index % 2 * PANEL_WIDTH, 2 * LINE + index / 2 * panel_height);
        format!("<g transform='translate({x} {y})'>\n{}</g>\n", panel(rows))
    };
    let body: String = panels.iter().enumerate().map(place).collect();
    let (width, height) = (
        2 * PANEL_WIDTH,
        2 * LINE + panels.len().div_ceil(2) * panel_height,
    );
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         viewBox='0 0 {width} {height}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='12' y='22'>Lock and release cycles per second: the median run, with a line from \
         the slowest to the fastest. Each panel has its own scale.</text>\n{body}</svg>\n"
    )
}

fn panel(rows: &[&Row]) -> String {
    let workload = rows[0].cell.workload;
    let fastest = rows.iter().map(|row| row.spread()[1]).fold(0.0, f64::max);
    let length = |speed: f64| speed / fastest * BAR_LENGTH;
    let mut svg = format!(
        "<text x='12' y='12' font-weight='bold'>{}: {}</text>\n",
        name_of(&workload),
        workload.description()
    );
    for (index, row) in rows.iter().enumerate() {
        let median = row.median().cycles_per_s;
        let [low, high] = row.spread().map(length);
        let colour = match row.cell.system {
            System::Mylock(_) => "#2b7bba",
            System::Handoff(_) => "#89bedc",
            _ => "#b5b5b5",
        };
        svg += &format!(
            "<g transform='translate({BAR_START} {})'>\
             <text x='-8' y='11' text-anchor='end'>{}</text>\
             <rect width='{:.1}' height='14' fill='{colour}'/>\
             <path d='M{low:.1} 7H{high:.1}' stroke='black'/>\
             <text x='{:.1}' y='11'>{}</text></g>\n",
            (index + 1) * LINE,
            row.cell.system.name(),
            length(median),
            high + 6.0,
            rounded(median)
        );
    }
    svg
}
