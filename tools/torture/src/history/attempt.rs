//! Everything that is known about one request.

use std::fmt;

use super::{Event, Kind, Micros, Miss, Request};

/// One request, from the asking to the release.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub process: String,
    pub id: u64,
    pub request: Request,
    pub asked: Micros,
    pub granted: Option<Micros>,
    /// One for each name once granted; none for an advisory lock, or if they were not read.
    pub tokens: Vec<u64>,
    pub missed: Option<(Micros, Miss)>,
    /// The latest deadline that its holder was given.
    pub trusted_until: Micros,
    pub lost: Option<Micros>,
    /// When it was trusted again after its loss.
    pub revived: Option<Micros>,
    pub released: Option<Micros>,
    /// Whether a transaction may have pinned its claims.
    pub pinned: bool,
    /// When the fence that passed was sent.
    pub fence_sent: Option<Micros>,
    /// When the commit that succeeded was sent.
    pub commit_sent: Option<Micros>,
    /// When its transaction was known to be over.
    pub unpinned: Option<Micros>,
}

impl Attempt {
    pub(super) fn new(process: &str, id: u64, asked: Micros, request: Request) -> Self {
        Self {
            process: process.to_owned(),
            id,
            pinned: request.kind == Kind::Transaction,
            request,
            asked,
            granted: None,
            tokens: Vec::new(),
            missed: None,
            trusted_until: 0,
            lost: None,
            revived: None,
            released: None,
            fence_sent: None,
            commit_sent: None,
            unpinned: None,
        }
    }

    pub(super) fn apply(&mut self, at: Micros, event: Event) {
        match event {
            Event::Grant { tokens, until, .. } => {
                (self.granted, self.tokens, self.trusted_until) = (Some(at), tokens, until);
            }
            Event::Miss { why, .. } => self.missed = Some((at, why)),
            Event::Trust { .. } if self.lost.is_some() => self.revived = Some(at),
            Event::Trust { until, .. } => self.trusted_until = self.trusted_until.max(until),
            Event::Lose { .. } => self.lost = Some(at),
            Event::Release { .. } => self.released = Some(at),
            Event::Pin { .. } => self.pinned = true,
            Event::Fence { sent, .. } => self.fence_sent = Some(sent),
            Event::Commit { sent, .. } => {
                (self.commit_sent, self.unpinned) = (Some(sent), Some(at))
            }
            Event::Rollback { .. } => self.unpinned = Some(at),
            _ => {}
        }
    }

    /// When it was granted, refused or given up.
    pub fn answered(&self) -> Option<Micros> {
        self.granted.or(self.missed.as_ref().map(|(at, _)| *at))
    }

    /// The end of the time for which its holder had proof of holding it.
    pub fn held_until(&self) -> Micros {
        if self.request.kind == Kind::Transaction {
            return self.commit_sent.unwrap_or(0);
        }
        self.trusted_until.min(self.released.unwrap_or(Micros::MAX))
    }
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} #{}", self.process, self.id)
    }
}
