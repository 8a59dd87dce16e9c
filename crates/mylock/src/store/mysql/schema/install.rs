//! Creates what is missing and replaces what differs, while clients run. Every step can be
//! repeated, so an interrupted run is simply run again.

use super::catalog::{Catalog, State};
use super::definitions::{self, COMPAT, LOCK_TABLES, PUBLIC, Procedure, SESSION, TABLES};
use super::online::{ALREADY_THERE, Online, Replacing};
use super::{Plan, REVISION, quote_identifier, raise_revision, sql};
use crate::config::MySqlConfig;
use crate::error::{Error, ErrorKind, Result};
use crate::proto::PATIENCE;
use crate::store::SCHEMA_VERSION;
use crate::store::mysql::session::number;
use crate::store::mysql::{Session, find_any};

/// Returns whether the database had to be created.
pub(crate) async fn create_database(config: &MySqlConfig) -> Result<bool> {
    let server = MySqlConfig {
        database: String::new(),
        ..config.clone()
    };
    let mut session = find_any(&server, PATIENCE).await?;
    let exists = sql("database_exists").replace("{name}", &hex::encode(&config.database));
    let is_new = number(&session.one(exists).await?, 0)? == 0;
    if is_new {
        session.require_usable()?;
        let name = quote_identifier(&config.database);
        session
            .run(sql("create_database").replace("{name}", &name))
            .await?;
    }
    session.close().await;
    Ok(is_new)
}

impl Session {
    pub async fn install(&mut self, config: &MySqlConfig, plan: &Plan) -> Result<()> {
        self.require_usable()?;
        self.run_each(SESSION).await?;
        let is_percona = self.is_percona_cluster().await?;
        if !is_percona && number(&self.one(sql("install_lock")).await?, 0)? != 1 {
            return Err(Error::unavailable(
                "another `mylock init` has been running for a minute; try again when it has ended",
            ));
        }
        let catalog = Catalog::read(self).await?;
        let revision = self.installed_revision(&catalog).await?;
        // Programs install at every start, and the older of two must undo nothing.
        if revision.is_some_and(|revision| revision > REVISION) {
            return self.run(plan.configure()).await.map(drop);
        }
        self.refuse_foreign(&catalog, plan)?;

        let mut online = Online::new(
            config,
            match (catalog.mariadb, is_percona) {
                (true, _) => Replacing::AtOnce,
                (false, false) => Replacing::ByQueueing,
                (false, true) => Replacing::InTwoSteps,
            },
        );
        if revision == Some(1) {
            self.let_first_revision_wait_outside(&catalog, &mut online)
                .await?;
        }
        self.install_tables(&catalog, &mut online).await?;
        // Before the procedures, so that an older program leaves an interrupted upgrade alone.
        if revision.is_some_and(|revision| revision < REVISION) {
            self.run_each(&raise_revision()).await?;
        }
        self.install_code(&catalog, plan, &mut online).await?;
        online.close().await;
        self.run(plan.configure()).await?;
        if revision.is_none() {
            self.run_each(&raise_revision()).await?;
        }
        Ok(())
    }

    /// Its clients wait inside a transaction that has read the settings, so several of them would
    /// never leave a gap in which to add a column.
    async fn let_first_revision_wait_outside(
        &mut self,
        catalog: &Catalog,
        online: &mut Online<'_>,
    ) -> Result<()> {
        let (name, before, commit) = (
            "mylock_v1_wait",
            "IF v_bell IS NOT NULL",
            "COMMIT AND CHAIN NO RELEASE;",
        );
        if catalog.procedure_names().any(|it| it == name)
            && let Some((_, rest)) = self.procedure_text(name).await?.split_once("`(")
            && !rest.contains(commit)
        {
            let rest = rest.replacen(before, &format!("{commit} {before}"), 1);
            online
                .replace(self, name, &format!("CREATE PROCEDURE {name}({rest}"))
                .await?;
        }
        Ok(())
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
        Err(Error::new(ErrorKind::Schema, message))
    }

    fn refuse_foreign(&self, catalog: &Catalog, plan: &Plan) -> Result<()> {
        let foreign = COMPAT
            .iter()
            .filter(|it| catalog.is_ours(it) == Some(false));
        let foreign: Vec<_> = foreign.map(|it| it.name).collect();
        if foreign.is_empty() || !plan.compat || plan.replace {
            return Ok(());
        }
        let message = format!(
            "database {:?} already has {}, which mylock did not install; drain the old lock table first, then add --replace",
            self.database,
            foreign.join(" and "),
        );
        Err(Error::new(ErrorKind::Schema, message))
    }

    async fn install_tables(&mut self, catalog: &Catalog, online: &mut Online<'_>) -> Result<()> {
        let mut missing = definitions::parts();
        missing.retain(|part| !catalog.has(&part.name));
        if !catalog.has_every_slot || missing.iter().any(|part| !part.name.contains('.')) {
            self.run_each(TABLES).await?;
        }
        let columns: Vec<_> = missing.iter().filter_map(|part| part.addable).collect();
        for columns in columns
            .chunk_by(|a, b| a[0] == b[0])
            .filter(|it| catalog.has(it[0][0]))
        {
            let adds: Vec<_> = columns
                .iter()
                .map(|[.., it]| format!("ADD COLUMN {it}"))
                .collect();
            let table = columns[0][0];
            online
                .change(
                    self,
                    table,
                    &format!("ALTER TABLE {table} {}", adds.join(", ")),
                )
                .await?;
        }
        Ok(())
    }

    async fn install_code(
        &mut self,
        catalog: &Catalog,
        plan: &Plan,
        online: &mut Online<'_>,
    ) -> Result<()> {
        // What has no mark that this account can read goes with the public procedures, which come last.
        let is_upgrade = PUBLIC
            .iter()
            .any(|it| catalog.procedure(it) == State::Changed);
        match catalog.view() {
            State::Missing => drop(self.run(definitions::create_view()).await?),
            State::Same => {}
            State::Unreadable if !is_upgrade => {}
            _ => {
                online
                    .change(self, definitions::VIEW_NAME, &definitions::create_view())
                    .await?
            }
        }
        let is_wanted =
            |it: &&Procedure| !it.is_compat() || plan.compat || catalog.is_ours(it) == Some(true);
        for procedure in definitions::procedures().filter(is_wanted) {
            match catalog.procedure(procedure) {
                State::Missing => drop(self.run_unless(procedure.create(), ALREADY_THERE).await?),
                State::Same => {}
                State::Unreadable if !(is_upgrade && procedure.is_compat()) => {}
                _ => {
                    online
                        .replace(self, procedure.name, &procedure.create())
                        .await?
                }
            }
        }
        Ok(())
    }
}
