//! `GET_LOCK`, on a connection that does nothing else.

use super::row::{number, number_or_null};
use super::{Server, sql};
use crate::error::{Error, Result};

impl Server {
    pub async fn prepare_for_advisory(&mut self) -> Result<()> {
        if self.standing.galera {
            let message = "every Galera node grants GET_LOCK on its own, so an advisory lock would exclude nobody; use a mutex";
            return Err(Error::unsupported(message));
        }
        self.session.run(sql("advisory_session")).await.map(drop)
    }

    /// Waits for whole seconds, which is all that MySQL can.
    pub async fn advisory_take(&mut self, name: &str, seconds: u32) -> Result<bool> {
        let row = self
            .session
            .bound(sql("advisory_take"), (name, seconds))
            .await?;
        if number(&row, 1)? == 0 {
            return Err(self.session.refuse_read_only());
        }
        let taken = number_or_null(&row, 0)?;
        let place = &self.session.place;
        let interrupted = || Error::unavailable(format!("{place} interrupted the wait; try again"));
        Ok(taken.ok_or_else(interrupted)? == 1)
    }

    pub async fn advisory_is_held(&mut self, name: &str) -> Result<bool> {
        let row = self.session.bound(sql("advisory_check"), (name,)).await?;
        Ok(number(&row, 0)? == 1)
    }

    pub async fn advisory_release(&mut self, name: &str) -> Result<bool> {
        let row = self.session.bound(sql("advisory_release"), (name,)).await?;
        Ok(number(&row, 0)? == 1)
    }
}
