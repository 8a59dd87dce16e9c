//! Removes the schema.

use super::catalog::{Catalog, State};
use super::definitions::{self, INTERNAL_PREFIXES, LOCK_TABLES, SESSION};
use super::{drop_procedure, quote_identifier, sql};
use crate::error::Result;
use crate::store::mysql::Session;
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
            refuse_if_claimed(self.value(sql("count_claims")).await?)?;
            if !self.is_percona_cluster().await? {
                self.run(sql("lock_tables")).await?;
                refuse_if_claimed(self.value(sql("count_claims")).await?)?;
            }
        }
        self.run_each(sql("drop_tables")).await?;
        self.drop_procedures(&catalog).await
    }

    pub(super) async fn drop_procedures(&mut self, catalog: &Catalog) -> Result<()> {
        let public = definitions::public()
            .filter(|it| catalog.procedure(it) != State::Missing)
            .chain(catalog.compat(true))
            .map(|it| it.name);
        // By prefix, so that those of earlier releases go too.
        let is_internal = |name: &&str| INTERNAL_PREFIXES.iter().any(|it| name.starts_with(it));
        for name in public.chain(catalog.procedure_names().filter(is_internal)) {
            self.run(drop_procedure(&quote_identifier(name))).await?;
        }
        Ok(())
    }
}
