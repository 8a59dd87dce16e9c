//! What every kind of lock does to get its guard.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};

use super::spec::{LockSpec, wait_for};
use crate::error::{Error, ErrorKind, Result};
use crate::guard::Guard;
use crate::input::{require, validate_span, validate_value};
use crate::proto::{Keep, Wait};

impl LockSpec {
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
        match self.keep {
            Some(Keep::AtLeast(hold)) => validate_span("a minimum hold", hold)?,
            Some(Keep::Detached(Some(ttl))) => validate_span("a detached lock's TTL", ttl)?,
            _ => {}
        }
        if let Some(owner) = &self.owner {
            return owner.acquire(self, &names, wait).await;
        }
        Ok(self.grant(names, wait).await?.map(|grant| Guard {
            claims: grant
                .claims()
                .map(|(name, token)| (name.clone(), token))
                .collect(),
            grants: vec![grant],
            client: self.client.clone(),
        }))
    }
}
