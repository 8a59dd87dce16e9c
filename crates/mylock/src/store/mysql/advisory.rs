//! `GET_LOCK`, on a connection that does nothing else.

use sqlx::Row;
use sqlx::mysql::{MySql, MySqlArguments, MySqlRow};
use sqlx::query::Query;

use super::errors::malformed;
use super::session::number;
use super::{Server, sql};
use crate::error::{Error, ErrorKind, Result};

impl Server {
    pub async fn prepare_for_advisory(&mut self) -> Result<()> {
        if self.standing.galera {
            let message = "every Galera node grants GET_LOCK on its own, so an advisory lock would exclude nobody; use a mutex";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.session.run(sql("advisory_session")).await.map(drop)
    }

    /// Waits for whole seconds, which is all that MySQL can.
    pub async fn advisory_take(&mut self, name: &str, seconds: u32) -> Result<bool> {
        let row = self
            .fetch(sqlx::query(sql("advisory_take")).bind(name).bind(seconds))
            .await?;
        let place = &self.session.place;
        match row
            .try_get_unchecked::<Option<i64>, _>(0)
            .map_err(malformed)?
        {
            _ if number(&row, 1)? == 0 => Err(Error::unavailable(format!(
                "{place} is read-only; connect to the primary"
            ))),
            Some(taken) => Ok(taken == 1),
            None => Err(Error::unavailable(format!(
                "{place} interrupted the wait; try again"
            ))),
        }
    }

    pub async fn advisory_is_held(&mut self, name: &str) -> Result<bool> {
        Ok(number(
            &self
                .fetch(sqlx::query(sql("advisory_check")).bind(name))
                .await?,
            0,
        )? == 1)
    }

    pub async fn advisory_release(&mut self, name: &str) -> Result<bool> {
        Ok(number(
            &self
                .fetch(sqlx::query(sql("advisory_release")).bind(name))
                .await?,
            0,
        )? == 1)
    }

    async fn fetch(&mut self, query: Query<'_, MySql, MySqlArguments>) -> Result<MySqlRow> {
        let rows = query.fetch_all(&mut self.session.connection).await;
        rows.map_err(|error| self.session.explain(&error))?
            .pop()
            .ok_or_else(|| malformed("no row"))
    }
}
