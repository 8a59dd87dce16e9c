//! A session on a server that has the schema and takes writes.

use std::time::Duration;

use super::errors::no_schema;
use super::row::{Row, last_row, number, text};
use super::schema::REVISION;
use super::session::Session;
use super::sql;
use crate::config::MySqlConfig;
use crate::error::{Error, Result};
use crate::store::{check_version, from_micros};

pub(crate) struct Server {
    pub session: Session,
    pub settings: Settings,
    pub standing: Standing,
}

/// Where a server that can grant stands among a URL's hosts.
pub(crate) struct Standing {
    pub galera: bool,
    /// Whether the settings named another server when this session began.
    pub moved: bool,
    /// On Galera, the node that all clients are to use, unless it is this one. Empty if none is chosen yet.
    pub other_node: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub version: i64,
    pub revision: i64,
    pub installation: String,
    pub max_ttl: Duration,
    pub keep_history: Duration,
    /// Rises with every failover.
    pub lowest_token: i64,
    pub pause_left: Duration,
}

/// The settings are known even of a server that cannot grant.
pub(super) type Description = Result<(Settings, Result<Standing>)>;

impl Settings {
    fn decode(row: &Row) -> Result<Self> {
        check_version(number(row, "schema_version")?, number(row, "serves_older")?)?;
        Ok(Self {
            version: number(row, "schema_version")?,
            // The first had neither of these columns.
            revision: number(row, "revision").unwrap_or(1),
            keep_history: from_micros(number(row, "keep_history").unwrap_or(0)),
            installation: text(row, "installation")?,
            max_ttl: from_micros(number(row, "max_ttl")?),
            lowest_token: number(row, "ticket_floor")?,
            pause_left: from_micros(number(row, "pause_left")?),
        })
    }
}

fn outdated(database: &str) -> Error {
    Error::schema(format!(
        "the mylock schema in {database:?} is of an earlier release, or from a dump made before an upgrade; run `mylock init`"
    ))
}

impl Session {
    pub async fn settings(&mut self) -> Result<Settings> {
        let settings = self.read_settings().await?;
        settings.ok_or_else(|| no_schema(&self.database))
    }

    /// `None` if an installation was interrupted.
    pub(super) async fn read_settings(&mut self) -> Result<Option<Settings>> {
        let rows = self.run(sql("settings")).await?;
        rows.first().map(Settings::decode).transpose()
    }

    /// By a `CALL`, since a proxy may send a bare `SELECT` to a replica. Those only explain a failure.
    pub(super) async fn describe(&mut self) -> Description {
        let row = match self.run(sql("describe")).await.and_then(last_row) {
            Ok(row) => row,
            Err(error) => {
                let row = last_row(self.run(sql("server")).await?)?;
                self.learn(&row)?;
                if error.is_transient() {
                    return Err(error);
                }
                let settings = self.settings().await?;
                let described = match settings.revision {
                    ..REVISION => Err(outdated(&self.database)),
                    _ => self.call_for_row(sql("describe")).await,
                };
                match described {
                    Ok(row) => row,
                    Err(error) => return Ok((settings, Err(error))),
                }
            }
        };
        self.learn(&row)?;
        let (refusal, galera) = (text(&row, "refusal")?, number(&row, "galera")? != 0);
        let chosen = galera.then(|| text(&row, "galera_node")).transpose()?;
        let this_node = text(&row, "this_node")?;
        let settings = Settings::decode(&row)?;
        let standing = match refusal.strip_prefix("mylock: ") {
            Some(refusal) => Err(Error::unavailable(format!("{}: {refusal}", self.place))),
            None if settings.revision < REVISION => Err(outdated(&self.database)),
            None => Ok(Standing {
                galera,
                moved: number(&row, "moved")? != 0,
                other_node: chosen.filter(|node| *node != this_node),
            }),
        };
        Ok((settings, standing))
    }
}

impl Server {
    /// Fails unless locks can be granted here, and by `installation` if one is given.
    pub(super) fn admit(
        session: Session,
        description: Description,
        installation: Option<&str>,
    ) -> Result<Self> {
        if !session.version.is_empty() {
            session.require_usable()?;
        }
        let (settings, standing) = description?;
        if installation.is_some_and(|it| it != settings.installation) {
            return Err(Error::schema(format!(
                "{} has another installation of mylock than the one this client began with; check the URL, and connect again",
                session.place
            )));
        }
        Ok(Self {
            session,
            settings,
            standing: standing?,
        })
    }

    /// Another session on host number `host`, which must serve `installation`.
    pub async fn connect(config: &MySqlConfig, host: usize, installation: &str) -> Result<Self> {
        let mut session = Session::open(config, host).await?;
        let description = session.describe().await;
        Self::admit(session, description, Some(installation))
    }

    pub fn max_ttl(&self) -> Duration {
        self.settings.max_ttl
    }

    /// Makes this the Galera node for all clients, unless someone has just chosen another.
    pub(super) async fn become_chosen_node(&mut self) -> Result<()> {
        let seen = hex::encode(self.standing.other_node.as_deref().unwrap_or_default());
        let choose = sql("choose_galera_node").replace("{seen}", &seen);
        self.session.run_unless(choose, &[1205, 1213]).await?;
        self.standing = self.session.describe().await?.1?;
        Ok(())
    }

    /// Whether over two thirds of the server's connections are taken, or of the account's. That
    /// leaves a quarter free even while some waiters poll.
    pub async fn is_crowded(&mut self) -> Result<bool> {
        let rows = self.session.run_each(sql("connections")).await?;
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
