//! Removes the schema.

use super::catalog::Catalog;
use super::definitions::{COMPAT, INTERNAL_PREFIXES, LOCK_TABLES, PUBLIC, SESSION};
use super::{drop_procedure, quote_identifier, sql};
use crate::error::Result;
use crate::store::mysql::Session;
use crate::store::mysql::session::number;
use crate::store::refuse_if_claimed;

impl Session {
    /// Removes whatever part of the schema is there, unless it has claims.
    pub async fn uninstall(&mut self) -> Result<()> {
        self.require_usable()?;
        self.run_each(SESSION).await?;
        let catalog = Catalog::read(self).await?;
        if catalog.has("mylock_counter") && LOCK_TABLES.iter().all(|table| catalog.has(table)) {
            // What has merely expired is no reason to refuse. A schema that is not whole cannot sweep.
            _ = self.run("CALL mylock_sweep()").await;
            // First without the table locks, which an open fenced transaction would hold up.
            self.refuse_if_claimed().await?;
            if !self.is_percona_cluster().await? {
                self.run(sql("lock_tables")).await?;
                self.refuse_if_claimed().await?;
            }
        }
        self.run_each(sql("drop_tables")).await?;
        let compat = COMPAT.iter().filter(|it| catalog.is_ours(it) == Some(true));
        // By prefix, so that those of earlier releases go too.
        let internal = catalog
            .procedure_names()
            .filter(|name| INTERNAL_PREFIXES.iter().any(|it| name.starts_with(it)));
        let names = PUBLIC
            .iter()
            .chain(compat)
            .map(|it| it.name)
            .chain(internal);
        let drops: String = names
            .map(|name| drop_procedure(&quote_identifier(name)))
            .collect();
        self.run_each(&drops).await.map(drop)
    }

    async fn refuse_if_claimed(&mut self) -> Result<()> {
        refuse_if_claimed(number(&self.one(sql("count_claims")).await?, 0)?)
    }
}
