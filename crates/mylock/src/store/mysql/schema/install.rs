//! Creates what is missing and replaces what differs, while clients run. Every step can be
//! repeated, so an interrupted run is simply run again.

use std::collections::BTreeMap;

use super::catalog::{Catalog, State};
use super::definitions::{
    self, HISTORY_TABLES, HISTORY_VIEW, LOCK_TABLES, LOCKS_VIEW, Procedure, SESSION, TABLES, View,
};
use super::online::{ALREADY_THERE, Online, Replacing};
use super::{Plan, REVISION, quote_identifier, raise_revision, sql};
use crate::config::MySqlConfig;
use crate::error::{Error, ErrorKind, Result};
use crate::store::SCHEMA_VERSION;
use crate::store::mysql::Session;
use crate::store::mysql::row::text;

impl Session {
    /// Returns whether the database had to be created.
    pub async fn create_database(&mut self, name: &str) -> Result<bool> {
        let exists = sql("database_exists").replace("{name}", &hex::encode(name));
        let is_new = self.value(exists).await? == 0;
        if is_new {
            self.require_usable()?;
            self.require_procedures().await?;
            let create = sql("create_database").replace("{name}", &quote_identifier(name));
            self.run(create).await?;
        }
        Ok(is_new)
    }

    pub async fn install(&mut self, config: &MySqlConfig, plan: &Plan) -> Result<()> {
        self.require_usable()?;
        self.require_procedures().await?;
        self.run_each(SESSION).await?;
        let is_percona = self.is_percona_cluster().await?;
        if !is_percona && self.value(sql("install_lock")).await? != 1 {
            return Err(Error::unavailable(
                "another `mylock init` has been running for a minute; try again when it has ended",
            ));
        }
        let catalog = Catalog::read(self).await?;
        let revision = self.installed_revision(&catalog).await?;
        // Programs install at every start, and the older of two must undo nothing.
        if revision.is_some_and(|revision| revision > REVISION) {
            return self.run_each(&plan.configure()).await.map(drop);
        }
        self.refuse_foreign(&catalog, plan)?;

        let online = Online {
            main: self,
            config,
            replacing: match (catalog.mariadb, is_percona) {
                (true, _) => Replacing::AtOnce,
                (false, false) => Replacing::ByQueueing,
                (false, true) => Replacing::InTwoSteps,
            },
            workers: Vec::new(),
        };
        let outcome = online.install(&catalog, plan, revision).await;
        if catalog.is_empty() && outcome.as_ref().is_err_and(|error| !error.is_transient()) {
            // The first failure is the one to report.
            _ = self.undo_first_install().await;
        }
        outcome
    }

    /// A script takes no lock, so it may finish at any moment, and locks be granted. The tables go
    /// only if a table lock keeps that from happening, which on Galera it does not.
    async fn undo_first_install(&mut self) -> Result<()> {
        let catalog = Catalog::read(self).await?;
        if catalog.has("mylock_settings") {
            if !self.run(sql("galera_provider")).await?.is_empty() {
                return Ok(());
            }
            self.run(sql("lock_tables")).await?;
            if self.read_settings().await?.is_some() {
                return Ok(());
            }
            self.run_each(sql("drop_tables")).await?;
        }
        self.drop_procedures(&catalog).await
    }

    /// `None` until an installation has been finished.
    async fn installed_revision(&mut self, catalog: &Catalog) -> Result<Option<i64>> {
        if !catalog.has("mylock_settings") {
            return Ok(None);
        }
        let Some(settings) = self.read_settings().await? else {
            return Ok(None);
        };
        let message = if settings.version > SCHEMA_VERSION {
            format!(
                "the schema has version {}, too new for this mylock to install over; upgrade mylock",
                settings.version
            )
        } else if let Some(table) = LOCK_TABLES.iter().find(|table| !catalog.has(table)) {
            format!(
                "{table} has been dropped, so held locks are unknown; stop their holders, then run `mylock uninstall` and `mylock init`"
            )
        } else {
            return Ok(Some(settings.revision));
        };
        Err(Error::schema(message))
    }

    fn refuse_foreign(&self, catalog: &Catalog, plan: &Plan) -> Result<()> {
        let foreign: Vec<_> = catalog.compat(false).map(|it| it.name).collect();
        if foreign.is_empty() || !plan.compat || plan.replace {
            return Ok(());
        }
        Err(Error::schema(format!(
            "database {:?} already has {}, which mylock did not install; drain the old lock table first, then add --replace",
            self.database,
            foreign.join(" and "),
        )))
    }
}

impl Online<'_> {
    async fn install(
        mut self,
        catalog: &Catalog,
        plan: &Plan,
        revision: Option<i64>,
    ) -> Result<()> {
        if catalog.procedure(definitions::first()) == State::Missing {
            self.main.try_first_procedure().await?;
        }
        if revision == Some(1) {
            self.patch_first_revision(catalog).await?;
        }
        self.install_tables(catalog).await?;
        match self.install_history(catalog).await {
            // An account without the history's grants cannot see that it is there.
            Err(it) if it.kind() == ErrorKind::AccessDenied && revision == Some(REVISION) => {}
            outcome => outcome?,
        }
        // Before the procedures, so that an older program leaves an interrupted upgrade alone.
        if revision.is_some_and(|revision| revision < REVISION) {
            self.main.run_each(&raise_revision()).await?;
        }
        self.install_code(catalog, plan).await?;
        self.close_workers().await;
        self.main.run_each(&plan.configure()).await?;
        if revision.is_none() {
            self.main.run_each(&raise_revision()).await?;
        }
        Ok(())
    }

    async fn patch_first_revision(&mut self, catalog: &Catalog) -> Result<()> {
        for patch in self.main.run(sql("first_revision_patches")).await? {
            let (name, added, before) = (text(&patch, 0)?, text(&patch, 1)?, text(&patch, 2)?);
            if catalog.procedure_names().any(|it| it == name)
                && let Some((_, rest)) = self.main.procedure_text(&name).await?.split_once("`(")
                && !rest.contains(&added)
            {
                let rest = rest.replacen(&before, &format!("{added}; {before}"), 1);
                let create = format!("CREATE PROCEDURE {name}({rest}");
                self.replace(&name, &create).await?;
            }
        }
        Ok(())
    }

    async fn install_tables(&mut self, catalog: &Catalog) -> Result<()> {
        let mut missing = definitions::parts(TABLES);
        missing.retain(|part| !catalog.has(&part.name));
        if !catalog.has_every_slot || missing.iter().any(|part| !part.name.contains('.')) {
            self.main.run_each(TABLES).await?;
        }
        let mut additions = BTreeMap::<_, Vec<_>>::new();
        for [table, _, definition] in missing.iter().filter_map(|part| part.addable) {
            let add = format!("ADD COLUMN {definition}");
            additions.entry(table).or_default().push(add);
        }
        for (table, adds) in additions.iter().filter(|(table, _)| catalog.has(table)) {
            let alter = format!("ALTER TABLE {table} {}", adds.join(", "));
            self.change(table, &alter).await?;
        }
        Ok(())
    }

    async fn install_history(&mut self, catalog: &Catalog) -> Result<()> {
        let parts = definitions::parts(HISTORY_TABLES);
        if !parts.iter().all(|part| catalog.has(&part.name)) {
            self.main.run_each(HISTORY_TABLES).await?;
        }
        self.install_view(catalog, &HISTORY_VIEW).await
    }

    async fn install_view(&mut self, catalog: &Catalog, view: &View) -> Result<()> {
        match catalog.view(view) {
            State::Missing => self.main.run(view.create()).await.map(drop),
            State::Same => Ok(()),
            State::Unreadable if !catalog.is_outdated() => Ok(()),
            _ => self.change(view.name, &view.create()).await,
        }
    }

    async fn install_code(&mut self, catalog: &Catalog, plan: &Plan) -> Result<()> {
        let is_upgrade = catalog.is_outdated();
        self.install_view(catalog, &LOCKS_VIEW).await?;
        let ours: Vec<_> = catalog.compat(true).map(|it| it.name).collect();
        let is_wanted = |it: &&Procedure| !it.is_compat() || plan.compat || ours.contains(&it.name);
        for procedure in definitions::procedures().filter(is_wanted) {
            let create = procedure.create();
            match catalog.procedure(procedure) {
                State::Missing => drop(self.main.run_unless(create, ALREADY_THERE).await?),
                State::Same => {}
                State::Unreadable if !(is_upgrade && procedure.is_compat()) => {}
                _ => self.replace(procedure.name, &create).await?,
            }
        }
        Ok(())
    }
}
