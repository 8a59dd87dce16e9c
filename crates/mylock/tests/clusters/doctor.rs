//! `doctor` names each topology.

use mylock::admin::{Level, doctor};
use mylock_testkit::{Store, Topology, both_vendors, on_stores};

use crate::deployment::Deployment;

both_vendors!(
    doctor_names_asynchronous_replication,
    doctor_names_semisynchronous_replication
);
on_stores!([mariadb] doctor_names_galera);
on_stores!([mysql9, mysql80] doctor_names_group_replication);

async fn assert_names(topology: Topology, name: &str) -> Deployment {
    let site = Deployment::start(topology).await;
    let report = doctor(&site.url()).await.unwrap();
    let finding = report
        .findings
        .iter()
        .find(|finding| finding.check == "topology");
    assert!(finding.unwrap().detail.contains(name), "{report:#?}");
    assert!(report.is_safe(), "{report:#?}");
    site
}

async fn doctor_names_asynchronous_replication(store: Store) {
    let site = assert_names(Topology::Async(store), "asynchronous").await;
    let report = doctor(&site.on(1).url()).await.unwrap();
    let mut flagged = report
        .findings
        .iter()
        .filter(|finding| finding.level != Level::Ok);
    assert!(
        flagged.any(|finding| finding.detail.contains("read-only")),
        "{report:#?}"
    );
}

async fn doctor_names_semisynchronous_replication(store: Store) {
    assert_names(Topology::Semisync(store), "semisynchronous").await;
}

async fn doctor_names_galera(_: Store) {
    assert_names(Topology::Galera, "Galera").await;
}

async fn doctor_names_group_replication(store: Store) {
    assert_names(Topology::Group(store), "Group Replication").await;
}
