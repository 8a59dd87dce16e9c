//! When waiters look at their queues again: at a doorbell, and by polling underneath.
//!
//! A doorbell is only a hint. Waking up is never a grant; only what the store reports is.

use super::{Engine, Phase};
use crate::error::{Error, Result};
use crate::proto::call::{Heard, Listen, Look};
use crate::proto::offline::Progress;
use crate::proto::pace::{NEAR, SLOWEST};
use crate::proto::{Name, RequestId, Ticket, Time};

/// Lines beyond this many, with no spare connection to serve them, just poll.
const MOST_LISTENERS: usize = 64;

impl Engine {
    /// Whether there is a doorbell to wait on. Until a spare connection does, its waiter polls.
    pub fn wants_to_listen(&mut self) -> bool {
        while let Some(name) = self.listeners.front() {
            let watch = self.lines.get(name).and_then(|line| line.watch.as_ref());
            if watch.is_some_and(|watch| watch.blocker.is_some()) {
                return true;
            }
            self.listeners.pop_front();
        }
        false
    }

    /// A doorbell for a spare connection to wait on. [`on_heard`](Self::on_heard) must follow.
    pub fn next_listen(&mut self, now: Time) -> Option<Listen> {
        let lease = self.lease.as_ref()?.id;
        while let Some(name) = self.listeners.pop_front() {
            let Some(line) = self.lines.get_mut(&name) else {
                continue;
            };
            let (Some(ask), Some(watch)) = (line.ask(&name, false), &mut line.watch) else {
                continue;
            };
            let Some(blocker) = watch.blocker.take() else {
                continue;
            };
            watch.listening = Some(blocker);
            if watch.clear && watch.overdue.is_empty() {
                self.set_ask(&name, now + SLOWEST, true);
            }
            return Some(Listen {
                lease,
                ask,
                blocker,
                started: now,
            });
        }
        None
    }

    /// The end of a listen, which has heard nothing if it failed.
    pub fn on_heard(&mut self, listen: &Listen, heard: Option<Heard>, now: Time) {
        self.tick(now);
        let name = &listen.ask.name;
        let is_current = self
            .lease
            .as_ref()
            .is_some_and(|lease| lease.id == listen.lease);
        let Some(line) = self.lines.get_mut(name).filter(|_| is_current) else {
            return;
        };
        if let Some(watch) = line
            .watch
            .as_mut()
            .filter(|watch| watch.listening == Some(listen.blocker))
        {
            watch.listening = None;
        }
        match heard {
            Some((None, Some(look))) => {
                self.on_look(name, listen.ask.ticket, look, now);
                // Nobody holds that doorbell, so waiting on it again at once would spin.
                let watch = self
                    .lines
                    .get_mut(name)
                    .and_then(|line| line.watch.as_mut());
                if let Some(watch) = watch.filter(|_| {
                    look.blocker == Some(listen.blocker) && now < listen.started + SLOWEST
                }) {
                    watch.blocker = None;
                }
                self.deliver(now);
            }
            _ => self.ask_at(name, now, true),
        }
    }

    /// Takes in a look at the whole queue ahead of `ticket`, and plans the next.
    pub(super) fn on_look(&mut self, name: &Name, ticket: Ticket, look: Look, now: Time) {
        let Some(line) = self.lines.get_mut(name) else {
            return;
        };
        let granted = line.see(ticket, look, self.barrier);
        match line.first_waiter().map(|first| (first.ticket, first.limit)) {
            None => self.stop_watching(name),
            Some((first, limit)) if first == ticket => {
                let front = look.ahead.and(limit);
                let behind_own = line.is_behind_exclusive(ticket)
                    && look.blocker.is_none_or(|b| line.get(b).is_some());
                let blocker = look
                    .blocker
                    .filter(|b| front.claims <= NEAR && line.get(*b).is_none());
                let watch = line.watch.get_or_insert_default();
                let mut pause = watch.pace.next(ticket, front, now);
                let progress = Progress::after(watch.progress, ticket, front, now);
                watch.progress = Some(progress);
                if watch.gentle {
                    pause = pause.max(progress.still() / 2).min(SLOWEST);
                }
                if behind_own
                    || self.barrier.is_some()
                    || (blocker.is_some() && blocker == watch.listening)
                {
                    pause = SLOWEST;
                } else if self.listeners.len() < MOST_LISTENERS
                    && std::mem::replace(&mut watch.blocker, blocker).is_none()
                    && blocker.is_some()
                {
                    self.listeners.push_back(name.clone());
                }
                watch.far_back = front.turns() > 2 && pause < SLOWEST / 2;
                self.ask_at(name, now + pause, true);
            }
            // The next waiter is somewhere behind. Behind an exclusive holder of ours, its release asks.
            Some((first, _)) if !granted.is_empty() && !line.is_behind_exclusive(first) => {
                self.ask_at(name, now, false)
            }
            Some(_) => self.keep_watching(name, now),
        }
        self.note_grants(granted);
    }

    /// Makes sure that a line with a waiter has an ask to come.
    pub(super) fn keep_watching(&mut self, name: &Name, now: Time) {
        self.ask_at(name, now + SLOWEST, true);
    }

    /// Asks about the line's first waiter at `at`, unless an ask is due sooner.
    pub(super) fn ask_at(&mut self, name: &Name, at: Time, clear: bool) {
        let Some(line) = self
            .lines
            .get(name)
            .filter(|line| line.first_waiter().is_some())
        else {
            return;
        };
        let planned = line.watch.as_ref().and_then(|watch| watch.ask_at);
        if planned.is_none_or(|planned| at < planned) {
            self.set_ask(name, at, clear);
        }
    }

    pub(super) fn stop_watching(&mut self, name: &Name) {
        if let Some(at) = self
            .lines
            .get_mut(name)
            .and_then(|line| line.watch.take()?.ask_at)
        {
            self.asks.remove(&(at, name.clone()));
        }
    }

    fn set_ask(&mut self, name: &Name, at: Time, clear: bool) {
        let Some(line) = self.lines.get_mut(name) else {
            return;
        };
        let watch = line.watch.get_or_insert_default();
        let at = watch.clear_by.map_or(at, |by| at.min(by));
        if let Some(old) = watch.ask_at.replace(at) {
            self.asks.remove(&(old, name.clone()));
        }
        watch.clear = clear;
        self.asks.insert((at, name.clone()));
    }

    /// A request's wait is over: the next look at its queues decides it.
    pub(super) fn seek_verdict(&mut self, id: RequestId, now: Time) {
        let Some(entry) = self.entries.get(&id) else {
            return;
        };
        for (name, ticket) in entry.claims().collect::<Vec<_>>() {
            let Some(line) = self.lines.get_mut(&name) else {
                continue;
            };
            if line.get(ticket).is_some_and(|claim| !claim.granted) {
                line.watch.get_or_insert_default().overdue.push(id);
                self.ask_at(&name, now, true);
            }
        }
    }

    pub(super) fn on_verdict(&mut self, id: RequestId, name: &Name, now: Time) {
        let Some(entry) = self
            .entries
            .get(&id)
            .filter(|entry| entry.phase == Phase::Waiting)
        else {
            return;
        };
        let claim = entry
            .claims()
            .find(|(own, _)| own == name)
            .and_then(|(_, ticket)| self.lines.get(name)?.get(ticket));
        if claim.is_none_or(|claim| claim.granted) {
            return;
        }
        if self.defer_busy(id, now) {
            self.seek_verdict(id, now);
        } else {
            self.turn_down(id, self.why_not_granted());
        }
    }

    /// `Ok` for busy. A pause is a failure, since nobody need have a claim (G8).
    pub(super) fn why_not_granted(&self) -> Result<()> {
        match self.barrier {
            None => Ok(()),
            Some(_) => Err(Error::paused()),
        }
    }
}
