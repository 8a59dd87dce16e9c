//! Remembers which of a URL's hosts offer no TLS.
//!
//! The driver finds that out only by breaking off a login. A server logs each of those, and blocks
//! a machine that makes `max_connect_errors` of them with no whole login in between.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// For each such host, whether a login has worked since it was last asked.
#[derive(Clone, Debug, Default)]
pub(crate) struct PlainHosts(Arc<Mutex<HashMap<usize, bool>>>);

impl PlainHosts {
    pub fn contains(&self, host: usize) -> bool {
        self.lock().contains_key(&host)
    }

    pub fn insert(&self, host: usize) {
        self.lock().insert(host, false);
    }

    pub fn remove(&self, host: usize) {
        self.lock().remove(&host);
    }

    pub fn note_login(&self, host: usize) {
        self.lock().insert(host, true);
    }

    /// The server may have begun to require TLS. It is asked again once, not for every refusal.
    pub fn note_refusal(&self, host: usize) {
        self.lock().retain(|it, worked| *it != host || !*worked);
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<usize, bool>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
