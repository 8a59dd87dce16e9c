//! For each kind of lock, a released holder with waiters of both versions behind it.

use std::fs::File;

use mylock::Client;
use mylock_testkit::eventually;

use super::site::{Site, Version, Version::*, released};
use super::turns;
use crate::scene::{Process, Scene};

/// The gate of the holders outside the lines. The others' gates are their places in line.
const LAST_GATE: usize = 99;

/// A script that marks `step` as reached, and runs until its gate is dropped. Unlike `hold` it does
/// not poll, which would take much of the machine with this many holders.
fn hold(step: &str, gate: usize) -> String {
    format!("echo $$ >{step}.pid; flock --shared gate-{gate} true")
}

fn close_gate(scene: &Scene, gate: usize) -> File {
    let file = File::create(scene.path(&format!("gate-{gate}"))).unwrap();
    file.lock().unwrap();
    file
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Mutex,
    ReaderFirst,
    WriterFirst,
    Permit,
    SeveralNames,
    MinHold,
    Detached,
    Election,
}

const KINDS: [Kind; 8] = {
    use Kind::*;
    [
        Mutex,
        ReaderFirst,
        WriterFirst,
        Permit,
        SeveralNames,
        MinHold,
        Detached,
        Election,
    ]
};

impl Kind {
    fn name(self) -> String {
        format!("kept-{self:?}")
    }

    fn step(self, place: usize) -> String {
        format!("{self:?}-{place}")
    }

    /// Waits for the lock, and holds it until its gate opens. Fails if the lock is lost.
    fn script(self, place: usize, version: Version) -> String {
        let (mylock, name, step) = (version.command(), self.name(), self.step(place));
        let turn = turns::script(&name, &step, &hold(&step, place));
        let run = |arguments: &str| format!("exec {mylock} run {name} {arguments} -c '{turn}'");
        match (self, version) {
            (Self::ReaderFirst, _) if place.is_multiple_of(2) => run("--shared"),
            (Self::WriterFirst, _) if !place.is_multiple_of(2) => run("--shared"),
            (Self::Permit, _) => run("--limit 2"),
            (Self::SeveralNames, _) => run("kept-second-name"),
            (Self::MinHold, _) => run("--min-hold 100ms --wait 1h"),
            (Self::Detached, _) => format!(
                "set -e; MYLOCK_TOKEN=$({mylock} acquire --ttl 1h {name}); {turn}
                {mylock} renew {name} $MYLOCK_TOKEN; {mylock} release {name} $MYLOCK_TOKEN"
            ),
            (Self::Election, Old) => {
                format!("exec {} lead {name} '{turn}'", released("library_user"))
            }
            _ => run(""),
        }
    }
}

pub struct Lines<'a> {
    site: &'a Site,
    /// For each place in line, its gate and a process of each kind.
    places: Vec<(File, [Process; KINDS.len()])>,
    /// Released holders outside the lines, each with its step.
    others: Vec<(&'static str, Process)>,
    last_gate: File,
}

impl<'a> Lines<'a> {
    pub async fn form(site: &'a Site, versions: [Version; 4]) -> Lines<'a> {
        let old = Old.command();
        let ended = format!("{old} run --min-hold 1h kept-ended-run -- true");
        site.start(&ended).end().await.exits(0);
        let mut others = vec![
            // It leaves one permit of two for the line.
            (
                "permit",
                format!("{old} run --limit 2 {} -c", Kind::Permit.name()),
            ),
            ("period", format!("{old} run --min-hold 1h kept-running -c")),
        ];
        if site.is_server() {
            others.push((
                "advisory",
                format!("{} advise job", released("library_user")),
            ));
        }
        let last_gate = close_gate(&site.scene, LAST_GATE);
        let start = |(step, holder)| {
            let script = format!("exec {holder} '{}'", hold(step, LAST_GATE));
            (step, site.start(&script))
        };
        let others: Vec<_> = others.into_iter().map(start).collect();
        for (step, _) in &others {
            site.scene.reached(step).await;
        }

        let mut lines = Self {
            site,
            places: Vec::new(),
            others,
            last_gate,
        };
        lines.extend(versions).await;
        for kind in KINDS {
            site.scene.reached(&kind.step(0)).await;
        }
        lines
    }

    /// Puts a waiter of each version at the end of each line.
    pub async fn extend(&mut self, versions: impl IntoIterator<Item = Version>) {
        for version in versions {
            let (site, place) = (self.site, self.places.len());
            let gate = close_gate(&site.scene, place);
            let processes = KINDS.map(|kind| site.start(&kind.script(place, version)));
            self.places.push((gate, processes));
            eventually(
                &format!("place {place} of each line is taken"),
                async || {
                    let claims = site.kept_claims(Old).await;
                    KINDS.iter().all(|kind| {
                        let start = format!("{:?} ", kind.name());
                        let length = claims
                            .iter()
                            .filter(|claim| claim.starts_with(&start))
                            .count();
                        length == place + 1 + usize::from(matches!(kind, Kind::Permit))
                    })
                },
            )
            .await;
        }
    }

    pub async fn drain(self) {
        let scene = &self.site.scene;
        let (new_client, length) = (
            Client::connect(&self.site.url).await.unwrap(),
            self.places.len(),
        );
        let election = new_client.election(Kind::Election.name());
        assert_eq!(
            election.leader().await.unwrap().unwrap().value(),
            "released"
        );
        for (place, (gate, processes)) in self.places.into_iter().enumerate() {
            for kind in KINDS {
                scene.reached(&kind.step(place)).await;
            }
            drop(gate);
            for process in processes {
                process.end().await.exits(0);
            }
        }
        for kind in KINDS {
            let in_order: Vec<_> = (0..length).map(|place| kind.step(place)).collect();
            assert_eq!(turns::read(scene, &kind.name()), in_order);
        }

        if self.site.is_server() {
            let advisory = new_client.advisory("job");
            assert!(advisory.try_lock().await.unwrap().is_none());
        }
        drop(self.last_gate);
        for (_, process) in self.others {
            process.end().await.exits(0);
        }
        self.site.assert_busy("kept-ended-run").await;
        self.site.assert_busy("kept-running").await;
    }
}
