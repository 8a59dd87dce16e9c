//! G4: a fenced transaction comes before the next holder, and so no money is made or lost.

use super::breach::{Breach, Guarantee};
use super::premises::Premises;
use super::queue::Queue;
use crate::history::{History, seconds};

pub(super) fn check(queue: &Queue, premises: &Premises) -> impl Iterator<Item = Breach> {
    queue.with_first_grant_above().filter_map(|(hold, next)| {
        let (attempt, next) = (hold.attempt, next?);
        let fence_sent = attempt.fence_sent.filter(|_| hold.is_exclusive())?;
        let (deed, sent) = match attempt.commit_sent {
            Some(sent) if fence_sent <= next.from => ("committed", sent),
            _ => ("passed its fence", fence_sent),
        };
        // Lost commits can bring a released claim back, and take its successor's work away.
        if sent <= next.from || premises.may_have_lost_commits(attempt.asked, sent) {
            return None;
        }
        let late = seconds(sent - next.from);
        let detail = format!("{hold} {deed} at least {late:.6} s after {next} was granted");
        Some(queue.breach(Guarantee::G4, sent, &[hold, next], detail))
    })
}

/// Lost commits take whole transfers away, so not even they excuse a wrong sum.
pub(super) fn audit(history: &History) -> Option<Breach> {
    let &(at, money) = history
        .audits
        .iter()
        .find(|(_, money)| *money != history.money)?;
    Some(Breach {
        guarantee: Guarantee::G4,
        at,
        name: None,
        culprits: Vec::new(),
        detail: format!(
            "the accounts hold {money} in all, and began with {}",
            history.money
        ),
    })
}
