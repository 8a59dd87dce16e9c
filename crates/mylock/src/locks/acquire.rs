//! What every kind of lock does to get its guard.

use std::time::Duration;

use super::spec::{LockSpec, wait_for};
use crate::error::{Error, Result};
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
        let grant = self.grant(names, wait).await?;
        let guard = grant.map(|grant| Guard {
            claims: grant
                .claims()
                .map(|(name, token)| (name.clone(), token))
                .collect(),
            grants: vec![grant],
            client: self.client.clone(),
        });
        // Every observer of an election is told its leader's token.
        if let (Some(guard), Some(_)) = (&guard, &self.value) {
            guard.forbid_handoff();
        }
        Ok(guard)
    }
}
