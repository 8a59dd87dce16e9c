//! What the history is told of the requests that record.

use std::time::Duration;

use super::call::{Progress, Record, Target};
use super::{ClaimId, LeaseId, Name, RequestId, Time};

/// How a [recorded](crate::Mutex::recorded) run has ended, as its holder sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Ending {
    /// The work succeeded.
    Ok,
    /// The work failed.
    Failed,
    /// The work was cut short.
    Stopped,
    /// The work was given up, because the lock could not be kept.
    Lost,
}

/// An ending, and an exit code if there is one.
pub(crate) type Verdict = (Ending, Option<i32>);

/// A granted request that records. It outlasts its lease, since a holder that has lost the lock still lets go.
#[derive(Debug)]
pub(super) struct Run {
    pub lease: LeaseId,
    pub claims: Vec<Target>,
    pub waited: Duration,
    pub granted_at: Time,
    pub broken: bool,
}

impl Run {
    pub fn start(&self) -> Vec<Record> {
        self.records(Duration::ZERO, None, None)
    }

    pub fn end(&self, (ending, exit_code): Verdict, is_trusted: bool, now: Time) -> Vec<Record> {
        let outcome = match ending {
            _ if self.broken => "broken",
            Ending::Ok if is_trusted => "ok",
            Ending::Failed if is_trusted => "failed",
            Ending::Stopped if is_trusted => "stopped",
            _ => "lost",
        };
        let held = now.saturating_sub(self.granted_at);
        self.records(held, Some(outcome), exit_code)
    }

    fn records(
        &self,
        held: Duration,
        outcome: Option<&'static str>,
        exit_code: Option<i32>,
    ) -> Vec<Record> {
        let record = |target: &Target| Record {
            claim: target.claim,
            name: target.name.clone(),
            progress: Some(Progress {
                token: target.token,
                waited: self.waited,
                held,
                outcome,
                exit_code,
            }),
        };
        self.claims.iter().map(record).collect()
    }
}

/// The records that take a request out of the history.
pub(super) fn unused<'a>(id: RequestId, names: impl IntoIterator<Item = &'a Name>) -> Vec<Record> {
    let record = |(part, name): (usize, &Name)| Record {
        claim: ClaimId::new(id, part),
        name: name.clone(),
        progress: None,
    };
    names.into_iter().enumerate().map(record).collect()
}
