//! What mylock must reach in the main table, and what it aims for.

use crate::args::name_of;
use crate::figure::Target::{AtLeast, AtMost};
use crate::figure::{Figure, rounded};
use crate::race::Outcome;
use crate::system::System::{self, Etcd, Handoff, Mylock, Recipe, RedisDurable, Zookeeper};
use crate::table::{Cell, Row};
use crate::workload::Workload::{self, HotLocal, HotRemote, Solo, Spread};

/// The floors for which `rows` has all that it takes.
pub fn floors(rows: &[Row]) -> Vec<(System, Figure)> {
    figures(rows, |row| {
        let Cell { system, workload } = row.cell;
        let (Mylock(vendor) | Handoff(vendor)) = system else {
            return Vec::new();
        };
        let recipe = Recipe(vendor);
        let queues = [recipe, Etcd, Zookeeper];
        let lead = |rivals: &[System], times| lead(rows, row, rivals, times);
        let mut floors = match (system, workload) {
            (Mylock(_), Solo) => vec![lead(&[recipe], 0.9)],
            (Mylock(_), Spread) => vec![lead(&[recipe], 3.0), lead(&queues, 3.0)],
            (Mylock(_), HotLocal | HotRemote) => vec![lead(&queues, 1.0)],
            (_, HotLocal) => vec![lead(&[recipe, Etcd, Zookeeper, RedisDurable], 8.0)],
            _ => Vec::new(),
        };
        if workload.is_hot() {
            let (name, ours) = (name_of(&workload), row.median());
            let what = format!("`{name}`: fairness");
            floors.push(Some(Figure::new(what, ours.fairness, "", AtLeast(0.99))));
            floors.push(median_of(rows, recipe, workload).map(|theirs| {
                let what = format!("`{name}`: longest wait, against the recipe's");
                Figure::time_ratio(what, ours.max_wait_ms, theirs.max_wait_ms, AtMost(0.1))
            }));
        }
        floors
    })
}

/// The goal: to lead every durable peer.
pub fn goals(rows: &[Row]) -> Vec<(System, Figure)> {
    figures(rows, |row| match (row.cell.system, row.cell.workload) {
        (Mylock(vendor), _) | (Handoff(vendor), HotLocal) => {
            let durable = [Recipe(vendor), Etcd, Zookeeper, RedisDurable];
            vec![lead(rows, row, &durable, 1.0)]
        }
        _ => Vec::new(),
    })
}

fn figures(rows: &[Row], of: impl Fn(&Row) -> Vec<Option<Figure>>) -> Vec<(System, Figure)> {
    let of_row = |row: &Row| {
        let system = row.cell.system;
        of(row)
            .into_iter()
            .flatten()
            .map(move |figure| (system, figure))
    };
    rows.iter().flat_map(of_row).collect()
}

/// Cycles per second against the best of `rivals`, unless one of them was not measured.
fn lead(rows: &[Row], ours: &Row, rivals: &[System], times: f64) -> Option<Figure> {
    let workload = ours.cell.workload;
    let speed = |&rival: &System| Some((rival, median_of(rows, rival, workload)?.cycles_per_s));
    let speeds: Vec<_> = rivals.iter().map(speed).collect::<Option<_>>()?;
    let (best, speed) = speeds.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let against = match rivals {
        [_] => "the recipe",
        _ if rivals.contains(&RedisDurable) => "the best durable peer",
        _ => "the best of etcd, ZooKeeper and the recipe",
    };
    let what = format!("`{}`: cycles, against {against}", name_of(&workload));
    let figure = Figure::new(
        what,
        ours.median().cycles_per_s / speed,
        "×",
        AtLeast(times),
    );
    Some(figure.based_on(format!("`{}`: {}/s", best.name(), rounded(speed))))
}

pub fn median_of(rows: &[Row], system: System, workload: Workload) -> Option<Outcome> {
    let cell = Cell { system, workload };
    rows.iter().find(|row| row.cell == cell).map(Row::median)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::Vendor::Mysql;

    /// The value and the verdict of each floor, given the systems' speeds on `spread`.
    fn verdicts(speeds: &[(System, f64)]) -> Vec<String> {
        let row = |&(system, cycles_per_s)| Row {
            cell: Cell {
                system,
                workload: Spread,
            },
            runs: vec![Outcome {
                cycles_per_s,
                p99_ms: 1.0,
                max_wait_ms: 1.0,
                fairness: 1.0,
            }],
        };
        let rows: Vec<_> = speeds.iter().map(row).collect();
        let cells = floors(&rows).into_iter().map(|(_, floor)| floor.cells(""));
        cells
            .map(|[_, _, value, _, met, _]| format!("{value} {met}"))
            .collect()
    }

    #[test]
    fn a_floor_is_judged_against_the_best_rival_and_only_if_all_were_measured() {
        let speeds = [
            (Mylock(Mysql), 400.0),
            (Recipe(Mysql), 100.0),
            (Zookeeper, 50.0),
            (Etcd, 200.0),
        ];
        assert_eq!(verdicts(&speeds), ["4 × yes", "2 × **no**"]);
        assert_eq!(verdicts(&speeds[..3]), ["4 × yes"]);
    }
}
