//! Installs, upgrades and removes the schema.

mod catalog;
mod definitions;
mod install;
mod online;
mod script;
mod uninstall;

use std::time::Duration;

pub(crate) use definitions::REVISION;
pub(crate) use install::create_database;
pub(crate) use script::{grants, uninstall_script};

use super::Session;
use super::calls::Nullable;
use crate::error::Result;
use crate::store::micros;

fn sql(name: &str) -> &'static str {
    crate::store::statement(include_str!("../../../../sql/mysql/schema.sql"), name)
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    pub max_ttl: Option<Duration>,
    pub compat: bool,
    pub replace: bool,
    pub restored: bool,
    pub skip_pause: bool,
}

impl Plan {
    fn configure(&self) -> String {
        format!(
            "CALL mylock_v1_configure({}, {}, {});",
            Nullable(self.max_ttl.map(micros)),
            self.restored,
            self.skip_pause
        )
    }
}

impl Session {
    /// Galera under a MySQL version, which forbids `GET_LOCK` and `LOCK TABLES`.
    async fn is_percona_cluster(&mut self) -> Result<bool> {
        Ok(!self.is_mariadb() && !self.run(sql("galera_provider")).await?.is_empty())
    }
}

fn raise_revision() -> String {
    sql("raise_revision").replace("{revision}", &REVISION.to_string())
}

fn drop_procedure(name: &str) -> String {
    format!("DROP PROCEDURE IF EXISTS {name};\n")
}

/// Backticks mean the same under every `sql_mode`.
pub(super) fn quote_identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
