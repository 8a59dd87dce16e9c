//! What every kind of lock does to get its guard.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::sync::oneshot;

use super::owner::Holdings;
use crate::application::wake;
use crate::client::Client;
use crate::clock;
use crate::driver::{Grant, Link};
use crate::error::{Error, ErrorKind, Loss, Result};
use crate::guard::Guard;
use crate::input::{MAX_NAMES, require, validate_name, validate_span, validate_value};
use crate::proto::rule::Limit;
use crate::proto::{Name, Request, Ticket, Wait};
use crate::store::Amendment;

#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    pub client: Client,
    /// A bad name is reported by the call that locks.
    names: Result<Arc<[Name]>>,
    pub limit: Limit,
    pub value: Option<Arc<str>>,
    pub min_hold: Option<Duration>,
    /// For a detached lock, its TTL if it has one.
    pub detach: Option<Option<Duration>>,
    pub(super) owner: Option<Arc<Holdings>>,
}

impl Recipe {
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
            min_hold: None,
            detach: None,
            owner: None,
        }
    }

    pub fn with_limit(&self, limit: Limit) -> Self {
        Self {
            limit,
            ..self.clone()
        }
    }

    pub fn is_owned(&self) -> bool {
        self.owner.is_some()
    }

    pub async fn wait(&self) -> Result<Guard> {
        self.acquire(Wait::Forever).await?.ok_or_else(Error::closed)
    }

    pub async fn wait_for(&self, wait: Duration) -> Result<Option<Guard>> {
        self.acquire(wait_for(wait)).await
    }

    /// Runs `work` under the lock, and cancels it on loss.
    pub async fn run<T>(&self, work: impl AsyncFnOnce(&Guard) -> T) -> Result<T> {
        let guard = self.wait().await?;
        let value = match select(pin!(guard.lost()), pin!(work(&guard))).await {
            Either::Left((loss, _)) => {
                return Err(Error::lost(loss).with_cause(guard.last_failure()));
            }
            Either::Right((value, _)) => value,
        };
        match guard.release().await {
            Err(error) if error.kind() == ErrorKind::Lost => Err(error),
            // The work was done under the lock, and the release goes on in the background.
            _ => Ok(value),
        }
    }

    async fn acquire(&self, wait: Wait) -> Result<Option<Guard>> {
        let names = self.names.clone()?;
        require(self.limit.get() != Some(0), || {
            "a limit of 0 would admit nobody; give 1 or more".into()
        })?;
        self.value.as_deref().map_or(Ok(()), validate_value)?;
        self.min_hold
            .map_or(Ok(()), |hold| validate_span("a minimum hold", hold))?;
        self.detach
            .flatten()
            .map_or(Ok(()), |ttl| validate_span("a detached lock's TTL", ttl))?;
        if let Some(owner) = &self.owner {
            return owner.acquire(self, &names, wait).await;
        }
        Ok(self.grant(names, wait).await?.map(|grant| Guard {
            claims: grant
                .claims()
                .map(|(name, ticket)| (name.clone(), ticket))
                .collect(),
            grants: vec![grant],
            client: self.client.clone(),
        }))
    }

    /// A grant of `names` that is trusted as it is returned.
    pub(super) async fn grant(&self, names: Arc<[Name]>, wait: Wait) -> Result<Option<Arc<Grant>>> {
        let lingering = match (self.detach, self.min_hold) {
            (Some(ttl), _) => Some((Amendment::Detach(ttl), Amendment::Release)),
            (None, hold) => {
                hold.map(|hold| (Amendment::Keep(hold), Amendment::Keep(Duration::ZERO)))
            }
        };
        let owner = self.owner.as_ref().map(|owner| owner.id.clone());
        let request = Request {
            names,
            limit: self.limit,
            owner,
            value: self.value.clone(),
            lingers: lingering.is_some(),
        };
        loop {
            let Some(grant) = self.client.driver.request(request.clone(), wait).await? else {
                return Ok(None);
            };
            let ready = match lingering {
                Some((change, undo)) => self.make_linger(grant, change, undo).await,
                None => grant.check().map(|_| grant),
            };
            let can_wait = !matches!(wait, Wait::Never)
                && !matches!(wait, Wait::Until(end) if end <= clock::now());
            match ready {
                Ok(grant) => return Ok(Some(grant)),
                Err(error) if error.loss() == Some(Loss::Closed) => return Err(Error::closed()),
                // Lost before its caller had it: that is an outage, so queue again.
                Err(error) if matches!(error.loss(), Some(Loss::Expired | Loss::Forgotten)) => {}
                Err(error) if error.is_transient() && can_wait => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Applies `change` to the grant's claims. Unless the caller then gets the grant, `undo` takes
    /// that back before they are released (G7).
    async fn make_linger(
        &self,
        grant: Arc<Grant>,
        change: Amendment,
        undo: Amendment,
    ) -> Result<Arc<Grant>> {
        if self.client.driver.profile.handoff {
            grant.settle().await;
        }
        let claims: Vec<_> = grant
            .claims()
            .map(|(name, ticket)| (name.clone(), ticket))
            .collect();
        let (report, changed) = wake::channel();
        let (abandon, mut abandoned) = oneshot::channel();
        let mut unclaimed = Unclaimed(Some((grant, abandon)));
        drop(self.client.driver.inbox.run(async move |link| {
            _ = report.send(amend_all(link, &claims, change).await);
            let grant = link
                .until_closed(&mut abandoned)
                .await
                .map_or_else(|_| abandoned.try_recv().ok(), Result::ok);
            while grant.is_some()
                && amend_all(link, &claims, undo)
                    .await
                    .is_err_and(|error| error.is_transient())
            {
                link.until_closed(std::future::ready(())).await?;
            }
            Ok(())
        }));
        let changed = changed
            .await
            .unwrap_or_else(|_| Err(Error::closed()))
            .map_err(may_have_lingered)?;
        let Some((grant, _)) = &unclaimed.0 else {
            return Err(Error::closed());
        };
        grant.check()?;
        unclaimed
            .0
            .take_if(|_| changed)
            .map(|(grant, _)| grant)
            .ok_or_else(|| Error::lost(Loss::Broken))
    }
}

/// Hands its grant back to the background thread if it is dropped with it.
struct Unclaimed(Option<(Arc<Grant>, oneshot::Sender<Arc<Grant>>)>);

impl Drop for Unclaimed {
    fn drop(&mut self) {
        if let Some((grant, abandon)) = self.0.take() {
            _ = abandon.send(grant);
        }
    }
}

/// The undo needs the database, and the caller may end before that is back.
fn may_have_lingered(error: Error) -> Error {
    if !error.is_transient() {
        return error;
    }
    Error::unavailable(format!(
        "{error}. The lock may have been taken all the same: `mylock show` tells, and `mylock break --now` removes it"
    ))
}

async fn amend_all(link: &Link, claims: &[(Name, Ticket)], amendment: Amendment) -> Result<bool> {
    let mut all = true;
    for (name, ticket) in claims {
        all &= link
            .persist(async |store| store.amend(name, *ticket, amendment).await)
            .await?;
    }
    Ok(all)
}

pub(crate) fn wait_for(wait: Duration) -> Wait {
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
