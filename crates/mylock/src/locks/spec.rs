//! What a lock asks for: names and a limit, and what becomes of the grant.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::client::Client;
use crate::clock;
use crate::driver::Grant;
use crate::error::{Error, Loss, Result};
use crate::input::{MAX_NAMES, require, validate_name};
use crate::proto::rule::Limit;
use crate::proto::{Keep, Name, Request, Token, Wait};

#[derive(Clone, Debug)]
pub(super) struct LockSpec {
    pub client: Client,
    /// A bad name is reported by the call that locks.
    pub names: Result<Arc<[Name]>>,
    pub limit: Limit,
    pub value: Option<Arc<str>>,
    pub keep: Option<Keep>,
    pub records: bool,
    pub owner: Option<Arc<Holdings>>,
}

/// An owner, and what it holds.
pub(super) struct Holdings {
    pub id: Arc<str>,
    /// Locked throughout a request: an owner waits for one thing at a time.
    pub held: tokio::sync::Mutex<HashMap<Name, (Weak<Grant>, Token)>>,
}

/// Without the tokens, which only a guard may give out.
impl fmt::Debug for Holdings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

impl LockSpec {
    pub fn new(
        client: &Client,
        names: impl IntoIterator<Item = impl Into<String>>,
        limit: Limit,
    ) -> Self {
        let names = distinct(names.into_iter().map(Into::into));
        Self {
            client: client.clone(),
            names,
            limit,
            value: None,
            keep: None,
            records: false,
            owner: None,
        }
    }

    pub fn with_limit(mut self, limit: Limit) -> Self {
        self.limit = limit;
        self
    }

    /// A grant of `names` that is trusted as it is returned.
    pub(super) async fn grant(&self, names: Arc<[Name]>, wait: Wait) -> Result<Option<Arc<Grant>>> {
        let request = Request {
            names,
            limit: self.limit,
            owner: self.owner.as_ref().map(|owner| owner.id.clone()),
            value: self.value.clone(),
            keep: self.keep,
            records: self.records,
        };
        while let Some(grant) = self.client.driver.request(request.clone(), wait).await? {
            match grant.check_arrival() {
                Ok(()) => return Ok(Some(grant)),
                Err(error) if error.loss() == Some(Loss::Closed) => return Err(Error::closed()),
                // Lost before its caller had it: that is an outage, so queue again.
                Err(error) if matches!(error.loss(), Some(Loss::Expired | Loss::Forgotten)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }
}

pub(super) fn wait_for(wait: Duration) -> Wait {
    if wait.is_zero() {
        Wait::Never
    } else {
        clock::now()
            .checked_add(wait)
            .map_or(Wait::Forever, Wait::Until)
    }
}

/// Merges duplicates, and stops reading at the limit.
fn distinct(names: impl Iterator<Item = String>) -> Result<Arc<[Name]>> {
    let (mut seen, mut distinct) = (HashSet::new(), Vec::new());
    for name in names {
        validate_name(&name)?;
        let name = Name::from(name);
        if seen.insert(name.clone()) {
            distinct.push(name);
        }
        require(distinct.len() <= MAX_NAMES, || {
            format!(
                "one request can lock at most {MAX_NAMES} names; split it, or lock a coarser name"
            )
        })?;
    }
    require(!distinct.is_empty(), || {
        "there is no name to lock; give at least one".into()
    })?;
    Ok(distinct.into())
}
