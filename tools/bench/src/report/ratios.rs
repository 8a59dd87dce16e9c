//! mylock's speed over that of the systems which it is most often weighed against.

use clap::ValueEnum;

use super::grid::Grid;
use crate::name::name_of;
use crate::profile::Profile;
use crate::system::{Service, System, Vendor, Way};
use crate::table::{Row, Table};
use crate::workload::Workload;

#[derive(Clone, Copy)]
enum Rival {
    /// On the same server.
    Sql(Way),
    DurableRedis,
    EtcdOrZookeeper,
}

impl Rival {
    fn title(self) -> String {
        match self {
            Self::Sql(way) => title(way),
            Self::DurableRedis => "`redis-durable`".to_owned(),
            Self::EtcdOrZookeeper => "the faster of `etcd` and `zookeeper`".to_owned(),
        }
    }

    fn systems(self, vendor: Vendor) -> Vec<System> {
        match self {
            Self::Sql(way) => vec![System::On(vendor, way)],
            Self::DurableRedis => vec![System::Peer(Service::RedisDurable)],
            Self::EtcdOrZookeeper => [Service::Etcd, Service::Zookeeper].map(System::Peer).into(),
        }
    }
}

fn comparisons() -> Vec<(Way, Rival, Workload)> {
    use Workload::{Fresh, HotLocal, HotRemote, Solo, Spread};
    let mut all = Vec::new();
    let mut compare = |way, rival, workloads: &[Workload]| {
        all.extend(workloads.iter().map(|&workload| (way, rival, workload)));
    };
    let (every, crowded) = (
        Workload::value_variants(),
        [Spread, Fresh, HotLocal, HotRemote],
    );
    compare(Way::Mylock, Rival::Sql(Way::HandMade), &[Solo]);
    compare(Way::Sql, Rival::Sql(Way::HandMade), &[Solo]);
    compare(Way::Mylock, Rival::EtcdOrZookeeper, &crowded);
    compare(Way::Handoff, Rival::DurableRedis, &[HotLocal]);
    compare(Way::Java, Rival::Sql(Way::Mylock), every);
    compare(Way::JavaLock, Rival::Sql(Way::Handoff), every);
    compare(
        Way::JavaLock,
        Rival::Sql(Way::JdbcRegistry),
        &[Spread, HotRemote],
    );
    all
}

/// Has only the ratios of which both sides were measured.
pub fn grid(tables: &[Table]) -> Grid {
    let column = |vendor: Vendor, profile| format!("{}, {}", vendor.title(), name_of(&profile));
    let profiles = Profile::value_variants().iter();
    let columns = profiles.flat_map(|&profile| Vendor::ALL.map(|vendor| column(vendor, profile)));
    let mut grid = Grid::new(&["Cycles/s of", "Over those of", "Workload"], columns);
    for (way, rival, workload) in comparisons() {
        let (ours, theirs) = (title(way), rival.title());
        let key: [&str; 3] = [&ours, &theirs, &format!("`{}`", name_of(&workload))];
        for table in tables {
            for vendor in Vendor::ALL {
                let (ours, rivals) = (System::On(vendor, way), rival.systems(vendor));
                if let Some(ratio) = ratio(&table.rows, workload, ours, &rivals) {
                    grid.set(&key, &column(vendor, table.profile), ratio);
                }
            }
        }
    }
    grid
}

fn ratio(rows: &[Row], workload: Workload, ours: System, rivals: &[System]) -> Option<String> {
    let find = |&system: &System| {
        let mut rows = rows.iter();
        rows.find(|row| row.cell.system == system && row.cell.workload == workload)
    };
    let speed = |row: &Row| row.median().cycles_per_s;
    let rivals: Vec<_> = rivals.iter().map(find).collect::<Option<_>>()?;
    let best = (rivals.into_iter()).max_by(|a, b| speed(a).total_cmp(&speed(b)))?;
    let ours = find(&ours)?;
    let steady = ours.is_steady() && best.is_steady();
    let mark = if steady { "" } else { "†" };
    Some(format!("{:.2}{mark}", speed(ours) / speed(best)))
}

fn title(way: Way) -> String {
    format!("`{}-…`", name_of(&way))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::args::Cell;
    use crate::race::Outcome;

    const OURS: System = System::On(Vendor::Mysql, Way::Mylock);

    fn against_etcd_and_zookeeper(speeds: &[[f64; 3]]) -> Option<String> {
        let rivals = Rival::EtcdOrZookeeper.systems(Vendor::Mysql);
        let workload = Workload::Solo;
        let run = |cycles_per_s| Outcome {
            cycles_per_s,
            ..Outcome::default()
        };
        let row = |(&system, speeds): (&System, &[f64; 3])| Row {
            cell: Cell { system, workload },
            runs: speeds.map(run).into(),
        };
        let systems = [OURS].iter().chain(&rivals);
        let rows: Vec<_> = systems.zip(speeds).map(row).collect();
        ratio(&rows, workload, OURS, &rivals)
    }

    #[test]
    fn the_faster_rival_counts_and_both_must_be_measured() {
        let speeds = [[30.0; 3], [10.0; 3], [20.0; 3]];
        assert_eq!(against_etcd_and_zookeeper(&speeds).unwrap(), "1.50");
        assert_eq!(against_etcd_and_zookeeper(&speeds[..2]), None);
    }

    #[test]
    fn a_run_more_than_a_fifth_from_its_median_is_marked() {
        let with = |ours| against_etcd_and_zookeeper(&[ours, [100.0; 3], [1.0; 3]]).unwrap();
        assert_eq!(with([81.0, 100.0, 119.0]), "1.00");
        assert_eq!(with([79.0, 100.0, 100.0]), "1.00†");
        assert_eq!(with([100.0, 100.0, 121.0]), "1.00†");
    }
}
