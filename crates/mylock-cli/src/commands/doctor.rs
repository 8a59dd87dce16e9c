//! `doctor`: prints the library's findings.

use console::Style;
use mylock::admin::{self, Finding, Level, Report};
use serde_json::json;

use crate::args::{Database, Format};
use crate::failure::{Failure, Result};
use crate::output;
use crate::sanitize::printable;

pub async fn doctor(database: &Database, format: &Format) -> Result {
    let report = admin::doctor(&database.url()?).await?;
    let printed = if format.json {
        print_json(&report)
    } else {
        print_table(&report.findings)
    };
    // The verdict counts even if nobody read the findings.
    if report.is_safe() {
        printed
    } else {
        Err(Failure::UnsafeServer)
    }
}

fn print_json(report: &Report) -> Result {
    let findings = report.findings.iter().map(|finding| {
        json!({
            "check": finding.check,
            "level": finding.level.as_str(),
            "detail": finding.detail,
            "risk": finding.risk,
            "fix": finding.fix,
        })
    });
    output::print_json(
        &json!({ "safe": report.is_safe(), "findings": findings.collect::<Vec<_>>() }),
    )
}

fn print_table(findings: &[Finding]) -> Result {
    output::print_table(|table| {
        for finding in findings {
            let colour = match finding.level {
                Level::Ok => Style::new().green(),
                Level::Warning => Style::new().yellow(),
                _ => Style::new().red(),
            };
            let level = colour.apply_to(finding.level.as_str());
            writeln!(
                table,
                "{level}\t{}\t{}",
                finding.check,
                printable(&finding.detail)
            )?;
            for (label, text) in [("risk", &finding.risk), ("fix", &finding.fix)] {
                if let Some(text) = text {
                    writeln!(table, "\t\t{label}: {}", printable(text))?;
                }
            }
        }
        Ok(())
    })
}
