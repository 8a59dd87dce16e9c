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
    pub keep_history: Option<Duration>,
    pub compat: bool,
    pub replace: bool,
    pub restored: bool,
    pub skip_pause: bool,
}

impl Plan {
    pub(super) fn configure(&self) -> String {
        let keep = |keep| sql("keep_history").replace("{micros}", &micros(keep).to_string());
        format!(
            "CALL mylock_internal_configure({}, {}, {});\n{}",
            Nullable(self.max_ttl.map(micros)),
            self.restored,
            self.skip_pause,
            self.keep_history.map(keep).unwrap_or_default()
        )
        .trim_end()
        .to_owned()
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
