//! Creates what is missing and replaces what differs, while clients run. Every step can be
//! repeated, so an interrupted run is simply run again.

use super::catalog::{Catalog, State};
use super::definitions::{self, COMPAT, INTERNAL, LOCK_TABLES, PUBLIC, Procedure, SESSION, TABLES};
use super::online::{ALREADY_THERE, Online, Replacing};
use super::{Plan, REVISION, quote_identifier, raise_revision, sql};
use crate::config::MySqlConfig;
use crate::error::{Error, ErrorKind, Result};
use crate::proto::PATIENCE;
use crate::store::SCHEMA_VERSION;
use crate::store::mysql::session::number;
use crate::store::mysql::{FIRST_REVISION, Session, find_any};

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
        self.run(SESSION).await?;
        let is_percona = self.is_percona_cluster().await?;
        if !is_percona && number(&self.one(sql("install_lock")).await?, 0)? != 1 {
            return Err(Error::unavailable(
                "another `mylock init` has been running for a minute; try again when it has ended",
            ));
        }
        let mut catalog = Catalog::read(self).await?;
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
        // The first revision's waiters keep the settings in use without a gap, so change them first.
        if revision == Some(FIRST_REVISION) {
            let waiting = ["mylock_v1_secure_look", "mylock_v1_wait"];
            for procedure in INTERNAL.iter().filter(|it| waiting.contains(&it.name)) {
                self.install_procedure(procedure, catalog.procedure(procedure), &mut online)
                    .await?;
            }
            catalog = Catalog::read(self).await?;
        }
        self.install_tables(&catalog, &mut online).await?;
        // Before the procedures, so that an older program leaves an interrupted upgrade alone.
        self.run(raise_revision()).await?;
        self.install_code(&catalog, plan, &mut online).await?;
        online.close().await;
        self.run(plan.configure() + &raise_revision())
            .await
            .map(drop)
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
            self.run(TABLES).await?;
        }
        let columns = missing.iter().filter_map(|part| part.addable);
        let columns: Vec<_> = columns
            .map(|(_, column)| format!("ADD COLUMN {column}"))
            .collect();
        if catalog.has("mylock_settings") && !columns.is_empty() {
            let alter = format!("ALTER TABLE mylock_settings {}", columns.join(", "));
            online.change(self, "mylock_settings", &alter).await?;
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
        let is_wanted = |it: &&Procedure| plan.compat || catalog.is_ours(it) == Some(true);
        for procedure in INTERNAL
            .iter()
            .chain(COMPAT.iter().filter(is_wanted))
            .chain(PUBLIC)
        {
            let state = match catalog.procedure(procedure) {
                State::Unreadable if is_upgrade && procedure.is_compat() => State::Changed,
                state => state,
            };
            self.install_procedure(procedure, state, online).await?;
        }
        Ok(())
    }

    async fn install_procedure(
        &mut self,
        procedure: &Procedure,
        state: State,
        online: &mut Online<'_>,
    ) -> Result<()> {
        match state {
            State::Missing => self
                .run_unless(procedure.create(), ALREADY_THERE)
                .await
                .map(drop),
            State::Changed => online.replace(self, procedure).await,
            State::Same | State::Unreadable => Ok(()),
        }
    }
}
