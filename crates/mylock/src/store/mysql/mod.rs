//! MySQL and MariaDB. The protocol is in the procedures of `sql/mysql`; this side only calls them.

mod advisory;
mod calls;
mod errors;
mod hosts;
pub(crate) mod schema;
mod session;

use std::collections::HashMap;
use std::time::Duration;

pub(crate) use calls::fence_statement;
#[cfg(feature = "sqlx-0_9")]
pub(crate) use errors::classify;
pub(crate) use hosts::{find_any, find_writer};
pub(crate) use session::Session;
use session::{number, text};

use super::{check_version, from_micros};
use crate::config::MySqlConfig;
use crate::error::{Error, ErrorKind, Result};

pub(crate) fn sql(name: &str) -> &'static str {
    super::statement(include_str!("../../../sql/mysql/statements.sql"), name)
}

/// A session on a server that has the schema and takes writes.
pub(crate) struct Server {
    pub session: Session,
    pub settings: Settings,
    /// What `mylock_v1_identify` calls the server, or its cluster.
    pub identity: String,
    /// Whether the settings named another server when this session began.
    pub moved: bool,
    /// Whether the last reply gave reason to expect that `mylock_v1_quick` would refuse.
    eventful: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub version: i64,
    pub installation: String,
    pub max_ttl: Duration,
    /// Rises with every failover.
    pub ticket_floor: i64,
    pub pause_left: Duration,
}

impl Session {
    pub async fn settings(&mut self) -> Result<Settings> {
        let rows = self.run(sql("settings")).await?;
        let row = rows
            .first()
            .ok_or_else(|| errors::no_schema(&self.database))?;
        check_version(number(row, 0)?, number(row, 1)?)?;
        Ok(Settings {
            version: number(row, 0)?,
            installation: text(row, 2)?,
            max_ttl: from_micros(number(row, 3)?),
            ticket_floor: number(row, 4)?,
            pause_left: from_micros(number(row, 5)?),
        })
    }

    /// The server's variables and status, by their names in lower case.
    pub async fn facts(&mut self) -> Result<HashMap<String, String>> {
        let rows = self.run(sql("facts")).await?;
        rows.iter()
            .map(|row| Ok((text(row, 0)?.to_lowercase(), text(row, 1)?)))
            .collect()
    }

    pub async fn check_privileges(&mut self) -> Result<()> {
        self.run(sql("privileges")).await.map(drop)
    }

    /// Fails unless locks can be granted here. It writes nothing.
    pub async fn admit(mut self, settings: Settings) -> Result<Server> {
        self.require_usable()?;
        let row = self.one(sql("inspect")).await?;
        let (moved, identity) = (number(&row, 0)? != 0, text(&row, 1)?);
        if moved {
            self.run(sql("refuse_replica")).await?;
        }
        Ok(Server {
            session: self,
            settings,
            identity,
            moved,
            eventful: false,
        })
    }
}

impl Server {
    /// Another session on host number `host`, which must serve `installation`.
    pub async fn connect(config: &MySqlConfig, host: usize, installation: &str) -> Result<Self> {
        let mut session = Session::open(config, host).await?;
        let settings = session.settings().await?;
        settings.require_installation(installation, &session.place)?;
        session.admit(settings).await
    }

    pub fn max_ttl(&self) -> Duration {
        self.settings.max_ttl
    }

    pub fn is_galera(&self) -> bool {
        self.identity.starts_with("galera:")
    }

    /// Whether three quarters of the server's connections are taken.
    pub async fn is_crowded(&mut self) -> Result<bool> {
        match self.session.run(sql("connections")).await?.as_slice() {
            [used, most] => {
                Ok(number(used, 1)?.saturating_mul(4) > number(most, 1)?.saturating_mul(3))
            }
            _ => Ok(false),
        }
    }

    pub async fn close(self) {
        self.session.close().await;
    }
}

impl Settings {
    fn require_installation(&self, installation: &str, place: &str) -> Result<()> {
        if self.installation == installation {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Schema,
            format!(
                "{place} has another installation of mylock than the one this client began with; check the URL, and connect again"
            ),
        ))
    }
}
