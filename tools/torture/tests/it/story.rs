//! Writes small histories. Times are in milliseconds; the TTL is 2,000 and so the margin 200.

use std::collections::BTreeMap;

use mylock_torture::check::{Guarantee, check};
use mylock_torture::history::{Event, Fault, History, Kind, Miss, Record, Request, Sighted};

pub const MS: i64 = 1000;
pub const MONEY: i64 = 100;

pub struct Story {
    processes: BTreeMap<&'static str, Vec<Record>>,
}

/// A request that is being written.
pub struct Asked<'a> {
    records: &'a mut Vec<Record>,
    id: u64,
}

impl Story {
    pub fn new() -> Self {
        let start = Record(
            0,
            Event::Start {
                ttl: 2000 * MS,
                money: MONEY,
            },
        );
        Self {
            processes: [("witness", vec![start])].into(),
        }
    }

    /// Asks for the mutex `a`.
    pub fn ask(&mut self, process: &'static str, at: i64) -> Asked<'_> {
        self.ask_for(process, at, "a", Kind::Lease, Some(1))
    }

    pub fn ask_for(
        &mut self,
        process: &'static str,
        at: i64,
        name: &str,
        kind: Kind,
        limit: Option<u32>,
    ) -> Asked<'_> {
        let records = self.processes.entry(process).or_default();
        let id = records.len() as u64;
        let request = Request {
            names: vec![name.to_owned()],
            kind,
            limit,
        };
        Asked { records, id }.then(at, |id| Event::Ask { id, request })
    }

    pub fn note(&mut self, at: i64, event: Event) {
        self.processes
            .entry("witness")
            .or_default()
            .push(Record(at * MS, event));
    }

    pub fn fault(&mut self, from: i64, to: i64, fault: Fault) {
        self.note(
            to,
            Event::Fault {
                from: from * MS,
                fault,
            },
        );
    }

    /// A listing shows a claim on `a`.
    pub fn sight(&mut self, at: i64, holder: &str, token: u64) {
        let claims = vec![Sighted {
            name: "a".to_owned(),
            token,
            holder: holder.to_owned(),
        }];
        self.note(
            at + 1,
            Event::Sight {
                sent: at * MS,
                claims,
            },
        );
    }

    pub fn history(&self) -> History {
        let mut history = History::default();
        for (process, records) in &self.processes {
            history.add(process, records.clone()).unwrap();
        }
        history
    }

    pub fn broken(&self) -> Vec<Guarantee> {
        let breaches = check(&self.history()).breaches;
        breaches.iter().map(|breach| breach.guarantee).collect()
    }
}

impl Asked<'_> {
    pub fn then(self, at: i64, event: impl FnOnce(u64) -> Event) -> Self {
        self.records.push(Record(at * MS, event(self.id)));
        self
    }

    /// It is granted, and trusted for 1,800 ms.
    pub fn grant(self, at: i64, token: u64) -> Self {
        self.grant_until(at, token, at + 1800)
    }

    pub fn grant_until(self, at: i64, token: u64, until: i64) -> Self {
        self.then(at, |id| Event::Grant {
            id,
            tokens: vec![token],
            until: until * MS,
        })
    }

    pub fn grant_without_token(self, at: i64) -> Self {
        self.then(at, |id| Event::Grant {
            id,
            tokens: Vec::new(),
            until: (at + 1800) * MS,
        })
    }

    pub fn miss(self, at: i64, why: Miss) -> Self {
        self.then(at, |id| Event::Miss { id, why })
    }

    pub fn trust(self, at: i64, until: i64) -> Self {
        self.then(at, |id| Event::Trust {
            id,
            until: until * MS,
        })
    }

    pub fn lose(self, at: i64) -> Self {
        self.then(at, |id| Event::Lose {
            id,
            reason: "expired".to_owned(),
        })
    }

    pub fn release(self, at: i64) -> Self {
        self.then(at, |id| Event::Release { id })
    }

    pub fn fence(self, sent: i64) -> Self {
        self.then(sent, |id| Event::Pin { id })
            .then(sent + 1, |id| Event::Fence {
                id,
                sent: sent * MS,
            })
    }

    pub fn commit(self, sent: i64) -> Self {
        self.then(sent + 1, |id| Event::Commit {
            id,
            sent: sent * MS,
        })
    }
}
