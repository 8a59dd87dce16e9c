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
use sqlx::Row;

use super::{check_version, from_micros};
use crate::config::MySqlConfig;
use crate::error::{Error, ErrorKind, Result};

/// That of a database whose settings have no such column.
const FIRST_REVISION: i64 = 1;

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
    /// On Galera, the node that all clients are to use, unless it is this one. Empty if none is chosen yet.
    pub other_node: Option<String>,
    /// Whether the last reply gave reason to expect that `mylock_v1_quick` would refuse.
    eventful: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub version: i64,
    pub revision: i64,
    pub installation: String,
    pub max_ttl: Duration,
    /// Rises with every failover.
    pub ticket_floor: i64,
    pub pause_left: Duration,
}

impl Session {
    pub async fn settings(&mut self) -> Result<Settings> {
        let settings = self.read_settings().await?;
        settings.ok_or_else(|| errors::no_schema(&self.database))
    }

    /// `None` if an installation was interrupted.
    async fn read_settings(&mut self) -> Result<Option<Settings>> {
        let Some(row) = self.run(sql("settings")).await?.pop() else {
            return Ok(None);
        };
        check_version(number(&row, 0)?, number(&row, 1)?)?;
        Ok(Some(Settings {
            version: number(&row, 0)?,
            revision: row.try_get_unchecked("revision").unwrap_or(FIRST_REVISION),
            installation: text(&row, 2)?,
            max_ttl: from_micros(number(&row, 3)?),
            ticket_floor: number(&row, 4)?,
            pause_left: from_micros(number(&row, 5)?),
        }))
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

    /// A dump from before an upgrade can bring back procedures that notice no dump.
    async fn refuse_older_dump(&mut self) -> Result<()> {
        // An upgrade raises the revision first, so read that last.
        if number(&self.one(sql("has_later_procedures")).await?, 0)? == 0
            || self.settings().await?.revision > FIRST_REVISION
        {
            return Ok(());
        }
        let message = format!(
            "a dump from before an upgrade has been loaded into {:?}; run `mylock init`",
            self.database
        );
        Err(Error::new(ErrorKind::Schema, message))
    }

    /// Fails unless locks can be granted here. It writes nothing.
    pub async fn admit(mut self, settings: Settings) -> Result<Server> {
        self.require_usable()?;
        if settings.revision == FIRST_REVISION {
            self.refuse_older_dump().await?;
        }
        let row = self.one(sql("inspect")).await?;
        let (moved, identity) = (number(&row, 0)? != 0, text(&row, 1)?);
        if moved {
            self.call(sql("refuse_replica")).await?;
        }
        let mut server = Server {
            session: self,
            settings,
            identity,
            moved,
            other_node: None,
            eventful: false,
        };
        server.read_chosen_node().await?;
        Ok(server)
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

    async fn read_chosen_node(&mut self) -> Result<()> {
        if self.is_galera() && self.settings.revision > FIRST_REVISION {
            let row = self.session.one(sql("galera_node")).await?;
            self.other_node = (number(&row, 1)? == 0).then_some(text(&row, 0)?);
        }
        Ok(())
    }

    /// Makes this the Galera node for all clients, unless someone has just chosen another.
    async fn become_chosen_node(&mut self) -> Result<()> {
        let Some(seen) = &self.other_node else {
            return Ok(());
        };
        let choose = sql("choose_galera_node").replace("{seen}", &hex::encode(seen));
        self.session.run_unless(choose, &[1205, 1213]).await?;
        self.read_chosen_node().await
    }

    /// Whether over two thirds of the server's connections are taken, or of the account's. That
    /// leaves a quarter free even while some waiters look in.
    pub async fn is_crowded(&mut self) -> Result<bool> {
        let rows = self.session.run(sql("connections")).await?;
        let [used, limits] = rows.as_slice() else {
            return Ok(false);
        };
        let is_over =
            |used: i64, most: i64| most > 0 && used.saturating_mul(3) > most.saturating_mul(2);
        Ok(is_over(number(used, 1)?, number(limits, 0)?)
            || is_over(number(limits, 1)?, number(limits, 2)?))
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
