//! The interleaved runs behind the main table.

use anyhow::{Context, Result};

use crate::args::{Args, Cell, name_of};
use crate::race::Outcome;
use crate::servers::Servers;
use crate::stats::quantile;

/// All the runs of one cell.
#[derive(Debug)]
pub struct Row {
    pub cell: Cell,
    pub runs: Vec<Outcome>,
}

impl Row {
    /// The median of each figure, taken by itself.
    pub fn median(&self) -> Outcome {
        self.quantile(0.5)
    }

    /// The cycles per second of the slowest run and of the fastest.
    pub fn spread(&self) -> [f64; 2] {
        [0.0, 1.0].map(|share| self.quantile(share).cycles_per_s)
    }

    fn quantile(&self, share: f64) -> Outcome {
        let of = |figure: fn(&Outcome) -> f64| quantile(self.runs.iter().map(figure), share);
        Outcome {
            cycles_per_s: of(|run| run.cycles_per_s),
            p99_ms: of(|run| run.p99_ms),
            max_wait_ms: of(|run| run.max_wait_ms),
            fairness: of(|run| run.fairness),
        }
    }
}

/// Runs every cell once in each round, so that a slow spell of the machine hits all systems alike.
pub async fn measure(servers: &mut Servers, cells: &[Cell], args: &Args) -> Result<Vec<Row>> {
    let runs = Vec::new;
    let mut rows: Vec<_> = cells
        .iter()
        .map(|&cell| Row { cell, runs: runs() })
        .collect();
    for round in 1..=args.runs {
        for rivals in rows.chunk_by_mut(|a, b| a.cell.workload == b.cell.workload) {
            // A server is still tidying up after its run: no system may always come next.
            let mut order: Vec<_> = rivals.iter_mut().collect();
            fastrand::Rng::with_seed(round.into()).shuffle(&mut order);
            for row in order {
                let Cell { system, workload } = row.cell;
                let title = format!("{} on {}", name_of(&workload), system.name());
                let run = servers.run(system, workload.plan(args.timing())).await;
                let run = run.with_context(|| title.clone())?;
                eprintln!("{round}/{} {title}: {:.0}/s", args.runs, run.cycles_per_s);
                row.runs.push(run);
            }
        }
    }
    Ok(rows)
}
