//! A history is a folder with one file of JSON lines for each process of a run.

mod attempt;
mod event;
mod recorder;

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use attempt::Attempt;
pub use event::{
    Event, Fault, HandOffs, Kind, Micros, Miss, RELAY, Record, Request, SECOND, Sighted,
};
pub use recorder::{Recorder, now};

const EXTENSION: &str = "jsonl";

/// The records of all processes, gathered by request.
#[derive(Debug, Default)]
pub struct History {
    pub start: Micros,
    pub ttl: Micros,
    pub money: i64,
    pub attempts: Vec<Attempt>,
    pub sights: Vec<Sight>,
    /// When the accounts were added up, and to what.
    pub audits: Vec<(Micros, i64)>,
    pub hand_offs: Vec<HandOffs>,
    pub faults: Vec<Spell>,
    pub calm: Option<Micros>,
    pub end: Option<Micros>,
}

/// A listing of the unexpired claims, as they were at some moment from `sent` to `answered`.
#[derive(Debug)]
pub struct Sight {
    pub sent: Micros,
    pub answered: Micros,
    pub claims: Vec<Sighted>,
}

/// A fault, and the time that it lasted.
#[derive(Debug)]
pub struct Spell {
    pub from: Micros,
    pub to: Micros,
    pub fault: Fault,
}

impl Spell {
    /// Whether it lasted into the time from `from` to `to`.
    pub fn touches(&self, from: Micros, to: Micros) -> bool {
        self.from <= to && from <= self.to
    }
}

impl History {
    /// Reads the files in `folder`.
    pub fn read(folder: &Path) -> Result<Self> {
        let mut history = Self::default();
        let entries = fs::read_dir(folder).with_context(|| format!("cannot read {folder:?}"))?;
        for entry in entries {
            let path = entry?.path();
            if path.extension().is_some_and(|ending| ending == EXTENSION) {
                history
                    .read_file(&path)
                    .with_context(|| format!("cannot read {path:?}"))?;
            }
        }
        ensure!(
            history.ttl > 0,
            "{folder:?} is no history: nothing in it records the start of a run"
        );
        Ok(history)
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        let bytes = fs::read(path)?;
        // A kill can cut the last line short. What it announced was then never done.
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
        let records: Vec<Record> = serde_json::Deserializer::from_slice(&bytes[..whole])
            .into_iter()
            .collect::<Result<_, _>>()?;
        self.add(
            &path.file_stem().unwrap_or_default().to_string_lossy(),
            records,
        )
    }

    /// Adds all the records of one process.
    pub fn add(&mut self, process: &str, records: Vec<Record>) -> Result<()> {
        let mut places = HashMap::new();
        for Record(at, event) in records {
            match event {
                Event::Start { ttl, money } => {
                    (self.start, self.ttl, self.money) = (at, ttl, money)
                }
                Event::Ask { id, request } => {
                    places.insert(id, self.attempts.len());
                    self.attempts.push(Attempt::new(process, id, at, request));
                }
                Event::Grant { id, .. }
                | Event::Miss { id, .. }
                | Event::Trust { id, .. }
                | Event::Lose { id, .. }
                | Event::Release { id }
                | Event::Pin { id }
                | Event::Fence { id, .. }
                | Event::Commit { id, .. }
                | Event::Rollback { id } => {
                    let place = places
                        .get(&id)
                        .with_context(|| format!("request {id} was never asked"))?;
                    self.attempts[*place].apply(at, event);
                }
                Event::Sight { sent, claims } => self.sights.push(Sight {
                    sent,
                    answered: at,
                    claims,
                }),
                Event::Audit { money } => self.audits.push((at, money)),
                Event::Fault { from, fault } => self.faults.push(Spell {
                    from,
                    to: at,
                    fault,
                }),
                Event::HandOffs(seen) => self.hand_offs.push(seen),
                Event::Calm => self.calm = Some(at),
                Event::End => self.end = Some(at),
            }
        }
        Ok(())
    }

    /// The part of a TTL that holders leave unused, as room for error in the clocks.
    pub fn margin(&self) -> Micros {
        self.ttl / 10
    }

    /// When each process that was killed was known to be dead.
    pub fn deaths(&self) -> HashMap<&str, Micros> {
        let deaths = self.faults.iter().filter_map(|spell| match &spell.fault {
            Fault::Kill(process) => Some((process.as_str(), spell.to)),
            _ => None,
        });
        deaths.collect()
    }

    /// A moment as seconds into the run.
    pub fn seconds(&self, at: Micros) -> f64 {
        seconds(at - self.start)
    }
}

/// A span in seconds.
pub fn seconds(span: Micros) -> f64 {
    span as f64 / SECOND as f64
}
