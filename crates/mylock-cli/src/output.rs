//! Tables and JSON, on stdout.

use std::io::{self, BufWriter, Write};
use std::time::SystemTime;

use console::{Style, style};
use jiff::{Timestamp, ZonedDateTime};
use mylock::{Claim, ClaimKind, ClaimState};
use serde::Serialize;
use tabwriter::TabWriter;

use crate::duration;
use crate::failure::{Failure, Result};
use crate::sanitize::printable;

pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out)
        .and_then(|()| out.flush())
        .map_err(|cause| match cause.kind() {
            io::ErrorKind::BrokenPipe => Failure::OutputClosed,
            _ => Failure::os("cannot write to stdout")(cause),
        })
}

pub fn print_text(text: &str) -> Result {
    print(|out| writeln!(out, "{}", text.trim_end()))
}

pub fn print_json(value: &impl Serialize) -> Result {
    print(|out| {
        serde_json::to_writer(&mut *out, value)?;
        writeln!(out)
    })
}

/// Aligns the cells that `write` separates with tabs.
pub fn print_table(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result {
    print(|out| align(out, write))
}

fn align(
    out: &mut dyn Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut table = TabWriter::new(out).ansi(console::colors_enabled());
    write(&mut table)?;
    table.flush()
}

pub fn write_claims(out: &mut dyn Write, claims: &[Claim]) -> io::Result<()> {
    write_columns(out, claims, &[0, 1, 2, 3, 4, 5, 6])
}

/// For a screen that cuts its lines: what changes comes first, and the token last.
pub fn write_live_claims(out: &mut dyn Write, claims: &[Claim]) -> io::Result<()> {
    write_columns(out, claims, &[1, 5, 6, 0, 3, 2, 4])
}

fn write_columns(out: &mut dyn Write, claims: &[Claim], order: &[usize; 7]) -> io::Result<()> {
    let headings = [
        "NAME",
        "STATE",
        "MODE",
        "HOLDER",
        "TOKEN",
        "AGE",
        "EXPIRES IN",
    ];
    let headings = headings.map(|text| style(text).bold().to_string());
    align(out, |table| {
        let mut rows = std::iter::once(headings).chain(claims.iter().map(cells));
        rows.try_for_each(|row| writeln!(table, "{}", order.map(|at| row[at].as_str()).join("\t")))
    })
}

fn cells(claim: &Claim) -> [String; 7] {
    let colour = match claim.state {
        ClaimState::Held => Style::new().green(),
        ClaimState::Waiting => Style::new().yellow(),
        _ => Style::new().red(),
    };
    let broken = if claim.broken { ", broken" } else { "" };
    let mut mode = match claim.limit {
        None => "shared".to_owned(),
        Some(1) => "exclusive".to_owned(),
        Some(limit) => format!("limit {limit}"),
    };
    if !matches!(claim.kind, ClaimKind::Lease) {
        mode.extend([", ", claim.kind.as_str()]);
    }
    let expiry = match (&claim.state, claim.expires_at, claim.expires_in) {
        (ClaimState::Expired, ..) => "-".to_owned(),
        (_, None, _) => "never".to_owned(),
        (_, _, left) => duration::show(left.unwrap_or_default()),
    };
    [
        printable(&claim.name).to_string(),
        format!("{}{broken}", colour.apply_to(claim.state.as_str())),
        mode,
        printable(&claim.holder).to_string(),
        claim.token.to_string(),
        duration::show(claim.age),
        expiry,
    ]
}

#[derive(Debug, Serialize)]
pub struct JsonClaim<'a> {
    name: &'a str,
    token: u64,
    state: &'a str,
    holder: &'a str,
    limit: Option<u32>,
    since: Option<String>,
    expires_at: Option<String>,
    kind: &'a str,
    broken: bool,
    owner: Option<&'a str>,
    value: Option<&'a str>,
}

impl<'a> From<&'a Claim> for JsonClaim<'a> {
    fn from(claim: &'a Claim) -> Self {
        Self {
            name: &claim.name,
            token: claim.token,
            state: claim.state.as_str(),
            holder: &claim.holder,
            limit: claim.limit,
            since: rfc3339(claim.since),
            expires_at: claim.expires_at.and_then(rfc3339),
            kind: claim.kind.as_str(),
            broken: claim.broken,
            owner: claim.owner.as_deref(),
            value: claim.value.as_deref(),
        }
    }
}

/// With a fixed number of digits, so that times sort as text.
pub fn rfc3339(time: SystemTime) -> Option<String> {
    Timestamp::try_from(time)
        .ok()
        .map(|time| format!("{time:.6}"))
}

/// In this machine's time zone. `format` is as for `strftime`.
pub fn local_time(time: SystemTime, format: &str) -> String {
    ZonedDateTime::try_from(time).map_or("?".into(), |time| time.strftime(format).to_string())
}
