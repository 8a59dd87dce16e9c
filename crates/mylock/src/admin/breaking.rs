//! Taking claims away: those that someone breaks, and those that have expired.

use std::time::Duration;

use crate::application::telemetry::event;
use crate::client::Client;
use crate::error::{Breakage, Error, Result};
use crate::input::validate_reason;
use crate::proto::rule::{Front, Limit};
use crate::store::{Breaking, Claim, ClaimKind, ClaimState};

const POLL_EVERY: Duration = Duration::from_millis(50);

/// Takes a lock away from its holder, without there ever being a second one.
///
/// The holder is told at its next renewal, and its guard reports [`Loss::Broken`](crate::Loss). The
/// claim goes when the holder lets go, or when its lease would have run out. A detached lock can
/// no longer be renewed, and runs out. A minimum hold is cut short. The holder and the
/// [history](Client::history) learn this client's label, and the [reason](Self::reason).
///
/// ```
/// # #[tokio::main] async fn main() -> mylock::Result<()> {
/// # let client = mylock::Client::connect("sqlite::memory:").await?;
/// let stuck = client.detached("migration", None).lock().await?;
/// let broken = client.break_lock("migration").now().run().await?;
/// assert_eq!(broken[0].token, stuck.token());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "this breaks nothing until it is run"]
pub struct Break {
    client: Client,
    name: String,
    token: Option<u64>,
    now: bool,
    reason: Option<String>,
}

impl Client {
    /// Prepares to break every current holder of `name`.
    pub fn break_lock(&self, name: impl Into<String>) -> Break {
        Break {
            client: self.clone(),
            name: name.into(),
            token: None,
            now: false,
            reason: None,
        }
    }

    /// Deletes everything that has expired, and old history, and returns how many claims that was. This is only
    /// tidiness: expired claims block nobody, and ordinary use clears them.
    ///
    /// # Errors
    ///
    /// [`Unavailable`](crate::ErrorKind::Unavailable) if the database cannot be reached.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future stops the sweep part of the way.
    pub async fn sweep(&self) -> Result<u64> {
        let mut total = 0u64;
        loop {
            let (claims, more) = self.on_store(async |store| store.sweep().await).await?;
            total = total.saturating_add(claims);
            if !more {
                return Ok(total);
            }
        }
    }
}

impl Break {
    /// Breaks only the claim with this token, whether it holds or waits.
    pub fn token(mut self, token: u64) -> Self {
        self.token = Some(token);
        self
    }

    /// Deletes the claim at once. **This gives up G1 and G2:** a holder that is still running
    /// believes in its lock until its next renewal, beside the next holder. Tokens and fences still
    /// tell the two apart. A lock with no expiry can only be broken this way.
    pub fn now(mut self) -> Self {
        self.now = true;
        self
    }

    /// Says why, in 1 to 1,000 characters.
    pub fn reason(mut self, reason: impl Into<String>) -> Self {
        self.reason = Some(reason.into());
        self
    }

    /// Breaks the claims, and returns them once they are gone. None may have matched. An open
    /// fenced transaction is waited for, even with [`now`](Self::now).
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) for a bad reason, and for a lock with no
    /// expiry, without `now`.
    /// [`Unavailable`](crate::ErrorKind::Unavailable) if the database cannot be reached.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future stops the waiting. A claim that has been broken stays so.
    pub async fn run(&self) -> Result<Vec<Claim>> {
        self.reason.as_deref().map_or(Ok(()), validate_reason)?;
        let mut front = Front::EMPTY;
        let mut targets = self.client.queue(&self.name).await?;
        targets.retain(|claim| {
            front = front.and(Limit::new(claim.limit));
            self.token.map_or(
                front.is_granted() && claim.state != ClaimState::Waiting,
                |token| token == claim.token,
            )
        });
        let never_ends =
            |claim: &Claim| claim.expires_at.is_none() && claim.kind != ClaimKind::Transaction;
        if !self.now && targets.iter().any(never_ends) {
            let name = &self.name;
            return Err(Error::invalid(format!(
                "{name:?} has no expiry to wait for; make sure that its holder has stopped, then break it with --now"
            )));
        }
        let is_target = |claim: &Claim| {
            let found = targets.binary_search_by_key(&claim.token, |target| target.token);
            found.is_ok()
        };
        let mut due = targets.clone();
        loop {
            for claim in due {
                self.break_claim(claim).await?;
            }
            due = self.client.queue(&self.name).await?;
            due.retain(is_target);
            if due.is_empty() {
                // That tells the history when they had gone. The locks do not depend on it.
                for claim in targets.iter().filter(|_| !self.now) {
                    _ = self.break_claim(claim.clone()).await;
                }
                return Ok(targets);
            }
            // Breaking again deletes a claim whose time is up.
            due.retain(|claim| claim.state == ClaimState::Expired || !claim.broken);
            self.client.driver.inbox.sleep(POLL_EVERY).await?;
        }
    }

    async fn break_claim(&self, Claim { name, token, .. }: Claim) -> Result<()> {
        let how = Breaking {
            now: self.now,
            breakage: Breakage {
                by: self.client.holder().to_owned(),
                reason: self.reason.clone(),
            },
        };
        let breaking = self
            .client
            .on_store(async move |store| store.break_claim(&name, token, &how).await);
        if !breaking.await? {
            event!(
                WARN,
                token,
                "the break is not in the history; `mylock doctor` tells why"
            );
        }
        Ok(())
    }
}
