//! The interleaved runs behind a profile's table.

use anyhow::{Context, Result, ensure};

use crate::args::{Args, Cell};
use crate::name::name_of;
use crate::profile::{Conditions, Delays, Profile};
use crate::race::Outcome;
use crate::servers::Servers;
use crate::stats::quantile;
use crate::workload::Workload;

pub struct Table {
    pub profile: Profile,
    pub delays: Delays,
    /// Those of the servers and the clients.
    pub versions: String,
    pub rows: Vec<Row>,
}

impl Table {
    pub fn by_workload(&self) -> impl Iterator<Item = &[Row]> {
        self.rows
            .chunk_by(|a, b| a.cell.workload == b.cell.workload)
    }
}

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

    /// Whether every run is within a fifth of the median.
    pub fn is_steady(&self) -> bool {
        let median = self.median().cycles_per_s;
        let is_near = |speed: f64| (speed - median).abs() <= median / 5.0;
        self.spread().into_iter().all(is_near)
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
/// The delays are measured between the runs, for the same reason.
pub async fn measure(
    servers: &mut Servers,
    conditions: &Conditions,
    args: &Args,
) -> Result<(Vec<Row>, Delays)> {
    let runs = Vec::new;
    let mut rows: Vec<_> = args
        .cells()
        .into_iter()
        .map(|cell| Row { cell, runs: runs() })
        .collect();
    let mut probes = Vec::new();
    for round in 1..=args.runs {
        for rivals in rows.chunk_by_mut(|a, b| a.cell.workload == b.cell.workload) {
            let delays = conditions.measure()?;
            eprintln!("{delays}");
            probes.push(delays);
            // A server is still tidying up after its run: no system may always come next.
            let mut order: Vec<_> = rivals.iter_mut().collect();
            fastrand::Rng::with_seed(round.into()).shuffle(&mut order);
            for row in order {
                let Cell { system, workload } = row.cell;
                let title = format!("{} on {}", name_of(&workload), system.name());
                let run = run_once(servers, conditions, row.cell, args).await;
                let run = run.with_context(|| title.clone())?;
                eprintln!("{round}/{} {title}: {:.0}/s", args.runs, run.cycles_per_s);
                row.runs.push(run);
            }
        }
    }
    Ok((rows, Delays::median(&probes)))
}

async fn run_once(
    servers: &mut Servers,
    conditions: &Conditions,
    cell: Cell,
    args: &Args,
) -> Result<Outcome> {
    let plan = cell.workload.plan(args.timing());
    let before = conditions.delayed_flushes();
    let outcome = servers.run(cell.system, plan).await?;
    // A lone task shares no flush. With fewer, its server has a way to the disk that is not delayed.
    if cell.workload == Workload::Solo
        && cell.system.is_durable()
        && let Some((before, after)) = before.zip(conditions.delayed_flushes())
    {
        let (flushes, cycles) = (
            after - before,
            outcome.cycles_per_s * plan.timing.window.as_secs_f64(),
        );
        ensure!(
            flushes as f64 >= cycles,
            "only {flushes} flushes were delayed in {cycles:.0} cycles"
        );
    }
    Ok(outcome)
}
