//! The tables as one JSON array.

use anyhow::Result;
use serde::Serialize;

use crate::name::name_of;
use crate::table::{Row, Table};

#[derive(Serialize)]
struct Entry {
    profile: String,
    system: String,
    workload: String,
    cycles_per_s: f64,
    p99_ms: f64,
    max_wait_ms: f64,
    fairness: f64,
}

pub fn json(tables: &[Table]) -> Result<String> {
    let mut entries = Vec::new();
    for table in tables {
        entries.extend(table.rows.iter().map(|row| entry(table, row)));
    }
    Ok(serde_json::to_string_pretty(&entries)? + "\n")
}

fn entry(table: &Table, row: &Row) -> Entry {
    let median = row.median();
    Entry {
        profile: name_of(&table.profile),
        system: row.cell.system.name(),
        workload: name_of(&row.cell.workload),
        cycles_per_s: median.cycles_per_s,
        p99_ms: median.p99_ms,
        max_wait_ms: median.max_wait_ms,
        fairness: median.fairness,
    }
}
