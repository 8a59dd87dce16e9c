//! `GET_LOCK`, on a connection that does nothing else.

use sqlx::Row;
use sqlx::mysql::{MySql, MySqlArguments, MySqlRow};
use sqlx::query::Query;

use super::errors::malformed;
use super::session::{last_row, number};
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
        let query = sqlx::query(sql("advisory_take")).bind(name).bind(seconds);
        let row = self.fetch(query).await?;
        if number(&row, 1)? == 0 {
            return Err(self.session.refuse_read_only());
        }
        let taken: Option<i64> = row.try_get_unchecked(0).map_err(malformed)?;
        let place = &self.session.place;
        let interrupted = || Error::unavailable(format!("{place} interrupted the wait; try again"));
        Ok(taken.ok_or_else(interrupted)? == 1)
    }

    pub async fn advisory_is_held(&mut self, name: &str) -> Result<bool> {
        let query = sqlx::query(sql("advisory_check")).bind(name);
        Ok(number(&self.fetch(query).await?, 0)? == 1)
    }

    pub async fn advisory_release(&mut self, name: &str) -> Result<bool> {
        let query = sqlx::query(sql("advisory_release")).bind(name);
        Ok(number(&self.fetch(query).await?, 0)? == 1)
    }

    async fn fetch(&mut self, query: Query<'_, MySql, MySqlArguments>) -> Result<MySqlRow> {
        let rows = query.fetch_all(&mut self.session.connection).await;
        last_row(rows.map_err(|error| self.session.explain(&error))?)
    }
}
