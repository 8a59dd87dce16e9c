//! Whether a long queue makes passing a lock on dearer.

use anyhow::Result;

use super::job::Job;
use crate::figure::Figure;
use crate::lockers::library::{Style, connect, run_on};
use crate::stats::median;
use crate::workload::Plan;

const CLIENTS: usize = 16;

pub async fn measure(job: &Job) -> Result<Vec<Figure>> {
    let clients = connect(&job.url, Style::Defaults, CLIENTS).await?;
    let pass_ms = async |tasks| {
        let plan = Plan {
            clients: CLIENTS,
            tasks,
            names: 1,
            first_order: None,
            timing: job.timing,
        };
        anyhow::Ok(run_on(&clients, Style::Defaults, plan).await?.cycle_ms())
    };
    let (mut few, mut many) = (Vec::new(), Vec::new());
    for _ in 0..job.runs {
        few.push(pass_ms(100).await?);
        many.push(pass_ms(1000).await?);
    }
    let what = "Passing a lock on over 16 clients: 1,000 waiters against 100";
    let figure = Figure::time_ratio(what, median(many), median(few));
    Ok(vec![figure])
}
