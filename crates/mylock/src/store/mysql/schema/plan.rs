//! What an installation is asked for, and the steps that `init` and its script share.

use std::time::Duration;

use super::REVISION;
use crate::error::Result;
use crate::store::micros;
use crate::store::mysql::Session;
use crate::store::mysql::statements::Nullable;

pub(super) fn sql(name: &str) -> &'static str {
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
    pub(super) fn configure(&self) -> String {
        format!(
            "CALL mylock_internal_configure({}, {}, {});",
            Nullable(self.max_ttl.map(micros)),
            self.restored,
            self.skip_pause
        )
    }
}

impl Session {
    /// Galera under a MySQL version, which forbids `GET_LOCK` and `LOCK TABLES`.
    pub(super) async fn is_percona_cluster(&mut self) -> Result<bool> {
        Ok(!self.is_mariadb() && !self.run(sql("galera_provider")).await?.is_empty())
    }
}

pub(super) fn raise_revision() -> String {
    sql("raise_revision").replace("{revision}", &REVISION.to_string())
}

pub(super) fn drop_procedure(name: &str) -> String {
    format!("DROP PROCEDURE IF EXISTS {name};\n")
}
