//! What the guarantees rest on, and where a run's faults took that away.

use crate::history::{Attempt, Fault, History, Kind, Micros, SECOND, Spell};

/// How long a run waits, once its faults are over, for what must happen at some point.
pub const PATIENCE: Micros = 30 * SECOND;

pub(super) struct Premises<'a> {
    history: &'a History,
    steps: Vec<(&'a Spell, Micros)>,
    /// Steps that, with those in the TTL before them, took the clock forward by more than the margin.
    leaps: Vec<&'a Spell>,
    losses_of_commits: Vec<&'a Spell>,
}

impl<'a> Premises<'a> {
    pub(super) fn of(history: &'a History) -> Self {
        let mut premises = Self {
            history,
            steps: Vec::new(),
            leaps: Vec::new(),
            losses_of_commits: Vec::new(),
        };
        for spell in &history.faults {
            match spell.fault {
                Fault::ClockStep(by) => premises.steps.push((spell, by)),
                Fault::LostCommits(_) => premises.losses_of_commits.push(spell),
                _ => {}
            }
        }
        for &(spell, by) in &premises.steps {
            let gained: Micros = premises
                .steps(spell.from - history.ttl, spell.to)
                .map(|by| by.max(0))
                .sum();
            if by > 0 && gained > history.margin() {
                premises.leaps.push(spell);
            }
        }
        premises
    }

    /// Until when nobody else may be granted what `attempt` holds. `None` if that is not promised.
    pub(super) fn held_until(&self, attempt: &Attempt) -> Option<Micros> {
        let proven = attempt.held_until();
        let survives = |until| !self.may_have_lost_commits(attempt.asked, until);
        let until = match attempt.request.kind {
            Kind::Advisory => return Some(proven),
            Kind::Lease => proven,
            Kind::MinHold(period) => {
                let kept = attempt.asked + period - self.history.margin();
                if survives(kept) {
                    proven.max(kept)
                } else {
                    proven
                }
            }
            // Nothing tells such a holder that its claim was lost.
            Kind::Detached | Kind::Transaction => survives(proven).then_some(proven)?,
        };
        // A leap shortens every lease that was last renewed before it.
        let leapt = |leap: &&Spell| leap.touches(attempt.asked - self.history.ttl, until);
        (!self.leaps.iter().any(leapt)).then_some(until)
    }

    pub(super) fn may_have_lost_commits(&self, from: Micros, to: Micros) -> bool {
        self.losses_of_commits
            .iter()
            .any(|spell| spell.touches(from, to))
    }

    /// The end of the last loss of commits that had begun by `moment`.
    pub(super) fn last_loss_of_commits(&self, moment: Micros) -> Option<Micros> {
        let begun = self
            .losses_of_commits
            .iter()
            .filter(|spell| spell.from <= moment);
        begun.map(|spell| spell.to).max()
    }

    /// By how much steps backward from `from` to `to` can have put off an expiry.
    pub(super) fn setback(&self, from: Micros, to: Micros) -> Micros {
        self.steps(from, to).map(|by| (-by).max(0)).sum()
    }

    fn steps(&self, from: Micros, to: Micros) -> impl Iterator<Item = Micros> {
        let within = self
            .steps
            .iter()
            .filter(move |(spell, _)| spell.touches(from, to));
        within.map(|(_, by)| *by)
    }
}
