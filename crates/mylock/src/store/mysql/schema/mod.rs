//! Installs, upgrades and removes the schema.
//!
//! Every step only adds, and can be repeated. Nothing that exists is dropped or replaced, so
//! running clients and the grants on it notice nothing, and an interrupted run is simply run again.

use std::collections::HashMap;
use std::time::Duration;

use super::calls::{Nullable, SLOTS};
use super::session::{number, text};
use super::{Session, sql};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{SCHEMA_VERSION, micros, refuse_if_claimed};

macro_rules! procedures {
    ($prefix:literal, $folder:literal: $($name:literal)*) => {
        &[$((concat!($prefix, $name), include_str!(concat!("../../../../sql/mysql/", $folder, "/", $name, ".sql")))),*]
    };
}

type Procedures = &'static [(&'static str, &'static str)];

const INTERNAL: Procedures = procedures!("mylock_v1_", "v1":
    "fail" "identify" "inspect" "refuse_replica" "pause" "start" "configure" "new_lease" "look" "drop"
    "end_lease" "clear" "admit" "sweep" "tidy" "open" "release_claims" "add_claims" "find_claims"
    "answer_asks" "tell_breaks" "call" "quick" "wait" "retire" "amend" "list" "fence" "enter"
    "check_claim" "check_request" "take_step" "take");
const PUBLIC: Procedures =
    procedures!("mylock_", "public": "acquire" "renew" "release" "begin" "fence" "sweep");
const COMPAT: Procedures = procedures!("", "compat": "acquire_lock" "release_lock");
/// Marks the [`COMPAT`] procedures as ours.
const COMPAT_COMMENT: &str = "mylock";

const TABLE_NAMES: [&str; 5] = [
    "mylock_settings",
    "mylock_lease",
    "mylock_claim",
    "mylock_break",
    "mylock_counter",
];

/// The tables that say who holds what. An empty one cannot stand in for a lost one.
const LOCK_TABLES: [&str; 2] = ["mylock_lease", "mylock_claim"];

const SESSION: &str = include_str!("../../../../sql/mysql/session.sql");
const TABLES: &str = include_str!("../../../../sql/mysql/tables.sql");
const VIEW: &str = include_str!("../../../../sql/mysql/view.sql");
const REFUSE_FOREIGN: &str = include_str!("../../../../sql/mysql/compat/refuse_foreign.sql");
const GRANTS: &str = include_str!("../../../../sql/mysql/grants.sql");

/// A step from one schema version to the next. Its statements must be safe to repeat, and end by
/// setting `schema_version` and `serves_older`.
pub(crate) struct Migration {
    pub to: i64,
    pub statements: &'static str,
}

pub(crate) const MIGRATIONS: &[Migration] = &[];

#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    pub max_ttl: Option<Duration>,
    pub compat: bool,
    pub replace: bool,
    pub restored: bool,
    pub skip_pause: bool,
}

impl Plan {
    fn procedures(&self) -> impl Iterator<Item = &'static (&'static str, &'static str)> {
        INTERNAL
            .iter()
            .chain(PUBLIC)
            .chain(if self.compat { COMPAT } else { &[] })
    }

    fn configure(&self) -> String {
        format!(
            "CALL mylock_v1_configure({}, {}, {});",
            Nullable(self.max_ttl.map(micros)),
            self.restored,
            self.skip_pause
        )
    }

    /// The same steps as a script for the `mysql` client.
    pub fn script(&self) -> String {
        let mut script = format!(
            "-- The mylock schema, version {SCHEMA_VERSION}. Run this in the database that is to keep the locks.\n\n{SESSION}\n{TABLES}\n{VIEW}\n"
        );
        script += &create_if_missing(INTERNAL.iter().chain(PUBLIC));
        if self.compat {
            if self.replace {
                script.extend(COMPAT.iter().map(|(name, _)| drop_procedure(name)));
            } else {
                script += REFUSE_FOREIGN;
            }
            script += &create_if_missing(COMPAT);
        }
        script + &self.configure() + "\n"
    }
}

/// For the `mysql` client, which needs another delimiter around a procedure.
fn create_if_missing<'a>(procedures: impl IntoIterator<Item = &'a (&'a str, &'a str)>) -> String {
    let guarded = "CREATE PROCEDURE /*!80029 IF NOT EXISTS */ /*M! IF NOT EXISTS */";
    let mut script = "DELIMITER //\n".to_owned();
    for (_, body) in procedures {
        let body = body.replacen("CREATE PROCEDURE", guarded, 1);
        script.extend(["\n", body.trim_end(), "//\n"]);
    }
    script + "\nDELIMITER ;\n\n"
}

impl Session {
    pub async fn install(&mut self, plan: &Plan, migrations: &[Migration]) -> Result<()> {
        self.require_usable()?;
        self.run(SESSION).await?;
        if number(&self.one(sql("install_lock")).await?, 0)? != 1 {
            return Err(Error::unavailable(
                "another `mylock init` has been running for a minute; try again when it has ended",
            ));
        }
        let objects = self.objects().await?;
        let version = if objects.contains_key("mylock_settings") {
            self.installed_version(migrations).await?
        } else {
            None
        };
        let is_foreign = |name: &&str| {
            plan.compat
                && objects
                    .get(*name)
                    .is_some_and(|comment| comment != COMPAT_COMMENT)
        };
        let foreign: Vec<_> = COMPAT
            .iter()
            .map(|(name, _)| *name)
            .filter(is_foreign)
            .collect();
        if !foreign.is_empty() && !plan.replace {
            return Err(Error::new(
                ErrorKind::Schema,
                format!(
                    "database {:?} already has {}, which mylock did not install; drain the old lock table first, then add --replace",
                    self.database,
                    foreign.join(" and "),
                ),
            ));
        }

        let lost = LOCK_TABLES
            .iter()
            .find(|name| !objects.contains_key(**name));
        if let (Some(table), Some(_)) = (lost, version) {
            let message = format!(
                "{table} has been dropped, so held locks are unknown; stop their holders, then run `mylock uninstall` and `mylock init`"
            );
            return Err(Error::new(ErrorKind::Schema, message));
        }
        if version.is_none() || !self.missing_tables(&objects).await?.is_empty() {
            self.run(TABLES).await?;
        }
        if !objects.contains_key("mylock_locks") {
            self.run(VIEW).await?;
        }
        for (name, body) in plan.procedures() {
            if foreign.contains(name) {
                self.run(drop_procedure(name)).await?;
            } else if objects.contains_key(*name) {
                continue;
            }
            self.run(*body).await?;
        }
        self.run(plan.configure()).await?;
        for migration in migrations
            .iter()
            .filter(|migration| migration.to > version.unwrap_or(1))
        {
            self.run(migration.statements).await?;
        }
        Ok(())
    }

    /// `None` if an installation was interrupted.
    async fn installed_version(&mut self, migrations: &[Migration]) -> Result<Option<i64>> {
        let version = self
            .run(sql("settings"))
            .await?
            .first()
            .map(|row| number(row, 0))
            .transpose()?;
        match version {
            Some(version) if version > migrations.last().map_or(1, |migration| migration.to) => {
                let message = format!(
                    "the schema has version {version}, too new for this mylock to install over; upgrade mylock"
                );
                Err(Error::new(ErrorKind::Schema, message))
            }
            _ => Ok(version),
        }
    }

    /// The database's procedures with their comments, and the tables and views that may be ours
    /// with their engines.
    async fn objects(&mut self) -> Result<HashMap<String, String>> {
        self.run(sql("objects"))
            .await?
            .iter()
            .map(|row| Ok((text(row, 0)?.to_lowercase(), text(row, 1)?)))
            .collect()
    }

    async fn missing_tables(
        &mut self,
        objects: &HashMap<String, String>,
    ) -> Result<Vec<&'static str>> {
        let mut missing = TABLE_NAMES.to_vec();
        missing.retain(|name| !objects.contains_key(*name));
        if missing.is_empty() && number(&self.one(sql("count_slots")).await?, 0)? < SLOTS.into() {
            missing.push("rows of mylock_counter");
        }
        Ok(missing)
    }

    /// The tables that someone has moved to an engine other than InnoDB.
    pub async fn tables_off_innodb(&mut self) -> Result<Vec<&'static str>> {
        let objects = self.objects().await?;
        let mut tables = TABLE_NAMES.to_vec();
        tables.retain(|name| objects.get(*name).is_some_and(|engine| engine != "InnoDB"));
        Ok(tables)
    }

    /// The parts of the schema that are missing, or that this account cannot see.
    pub async fn missing_objects(&mut self) -> Result<Vec<&'static str>> {
        let objects = self.objects().await?;
        let names = INTERNAL
            .iter()
            .chain(PUBLIC)
            .map(|(name, _)| *name)
            .chain(["mylock_locks"]);
        let mut missing = self.missing_tables(&objects).await?;
        missing.extend(names.filter(|name| !objects.contains_key(*name)));
        Ok(missing)
    }

    /// Removes whatever part of the schema is there, unless it has claims.
    pub async fn uninstall(&mut self) -> Result<()> {
        self.require_usable()?;
        let objects = self.objects().await?;
        let exists = |name: &str| objects.contains_key(name);
        if exists("mylock_counter") && LOCK_TABLES.into_iter().all(exists) {
            // What has merely expired is no reason to refuse. A schema that is not whole cannot sweep.
            _ = self.run("CALL mylock_sweep()").await;
            // First without the table locks, which an open fenced transaction would hold up.
            refuse_if_claimed(number(&self.one(sql("count_claims")).await?, 0)?)?;
            self.run(sql("lock_tables")).await?;
            refuse_if_claimed(number(&self.one(sql("count_claims")).await?, 0)?)?;
        }
        self.run(uninstall_script()).await?;
        for (name, _) in COMPAT.iter().filter(|(name, _)| {
            objects
                .get(*name)
                .is_some_and(|comment| comment == COMPAT_COMMENT)
        }) {
            self.run(drop_procedure(name)).await?;
        }
        Ok(())
    }
}

/// It leaves the [`COMPAT`] pair, since a script cannot tell whose they are.
pub(crate) fn uninstall_script() -> String {
    let procedures: String = PUBLIC
        .iter()
        .chain(INTERNAL)
        .map(|(name, _)| drop_procedure(name))
        .collect();
    format!("{}\n{procedures}", sql("drop_tables"))
}

pub(crate) fn grants(database: &str, user: &str, host: &str) -> String {
    let account = format!("{}@{}", quote_identifier(user), quote_identifier(host));
    let lines = GRANTS
        .lines()
        .filter_map(|line| line.split_once("{database}"));
    lines
        .map(|(before, after)| {
            format!(
                "{before}{}{}\n",
                quote_identifier(database),
                after.replace("{account}", &account)
            )
        })
        .collect()
}

fn drop_procedure(name: &str) -> String {
    format!("DROP PROCEDURE IF EXISTS {name};\n")
}

/// Backticks mean the same under every `sql_mode`.
pub(super) fn quote_identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

#[cfg(test)]
mod tests;
