//! The installer's steps as a script, for a DBA to review and run.

use std::collections::BTreeMap;

use super::definitions::{
    self, HISTORY_TABLES, HISTORY_VIEW, LOCKS_VIEW, Procedure, SESSION, TABLES,
};
use super::{Plan, REVISION, drop_procedure, raise_revision, sql};
use crate::store::{SCHEMA_VERSION, statement};

const SCRIPT: &str = include_str!("../../../../sql/mysql/script.sql");
const INSTALL: &str = include_str!("../../../../sql/mysql/install.sql");

/// What a script does on MySQL, which cannot replace a procedure, with those of an earlier release.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outdated {
    /// Stops, and so can be repeated without any caller noticing.
    Refuse,
    /// Drops and creates them, whether or not they differ.
    Recreate,
}

impl Plan {
    pub fn script(&self) -> String {
        self.script_for_client(Outdated::Refuse)
    }

    pub(super) fn script_for_client(&self, outdated: Outdated) -> String {
        format!(
            "-- The mylock schema, version {SCHEMA_VERSION}, revision {REVISION}. Run this in the database that is to keep the locks.\n\n\
             DELIMITER //\n\n{}DELIMITER ;\n",
            self.statements(outdated)
        )
    }

    /// Each is followed by a line with only `//`, since procedures have semicolons inside.
    pub(super) fn statements(&self, outdated: Outdated) -> String {
        let mut script = Script::default();
        script.add_chosen(
            &statement(SCRIPT, "read_revision").replace("{version}", &SCHEMA_VERSION.to_string()),
        );
        script.add_chosen(&self.refusals(outdated));
        script.add_each(statement(INSTALL, "save_session"));
        script.add_each(statement(SCRIPT, "save_sync_wait"));
        script.add_each(SESSION);

        // A server or an account that cannot have procedures fails here, before there are tables.
        script.add_procedure(definitions::first(), false);
        script.add_each(TABLES);
        script.add_each(HISTORY_TABLES);
        for choice in column_additions() {
            script.add_chosen(&choice);
        }
        script.add_each(&raise_revision());
        script.add_each(&LOCKS_VIEW.create());
        script.add_each(&HISTORY_VIEW.create());
        let is_wanted = |it: &&Procedure| self.compat || !it.is_compat();
        for procedure in definitions::procedures().skip(1).filter(is_wanted) {
            script.add_procedure(procedure, self.recreates(procedure, outdated));
        }
        script.add_each(&self.configure());
        script.add_each(&raise_revision());

        script.add_chosen(statement(SCRIPT, "restore_sync_wait"));
        script.add_each(statement(INSTALL, "restore_session"));
        script.add_each(statement(SCRIPT, "clear_variables"));
        script.0
    }

    fn recreates(&self, procedure: &Procedure, outdated: Outdated) -> bool {
        outdated == Outdated::Recreate && procedure.has_changed_since_a_release()
            || self.replace && procedure.is_compat()
    }

    fn refusals(&self, outdated: Outdated) -> String {
        let kept = |text: fn(&Procedure) -> String| {
            let own = definitions::procedures().filter(|it| !it.is_compat());
            let kept = own.filter(|it| !self.recreates(it, outdated));
            let quoted: Vec<_> = kept.map(|it| format!("'{}'", text(it))).collect();
            quoted.join(", ")
        };
        let remedy = match outdated {
            Outdated::Refuse => "run mylock init, or print the script with --format flyway",
            Outdated::Recreate => "run mylock init",
        };
        statement(SCRIPT, "refuse")
            .replace("{revision}", &REVISION.to_string())
            .replace(
                "{keeps_foreign}",
                &(self.compat && !self.replace).to_string(),
            )
            .replace("{lacks_compat}", &(!self.compat).to_string())
            .replace("{kept_names}", &kept(|it| it.name.to_owned()))
            .replace("{kept_marks}", &kept(Procedure::comment))
            .replace("{remedy}", remedy)
    }
}

/// One `ALTER` for each table, since callers stand still while it waits.
fn column_additions() -> impl Iterator<Item = String> {
    let mut tables = BTreeMap::<_, Vec<_>>::new();
    for [table, name, definition] in definitions::parts(TABLES)
        .iter()
        .filter_map(|it| it.addable)
    {
        let addition = statement(SCRIPT, "addition")
            .replace("{name}", name)
            .replace("{definition}", &definition.replace('\'', "''"));
        tables
            .entry(table)
            .or_default()
            .push(format!("    {addition}"));
    }
    tables.into_iter().map(|(table, additions)| {
        statement(SCRIPT, "add_columns")
            .replace("{table}", table)
            .replace("{additions}", &additions.join(",\n"))
    })
}

#[derive(Default)]
struct Script(String);

impl Script {
    fn add(&mut self, statement: &str) {
        self.0.extend([statement.trim(), "\n//\n\n"]);
    }

    fn add_each(&mut self, statements: &str) {
        for statement in statements.trim_end().trim_end_matches(';').split(";\n") {
            self.add(statement);
        }
    }

    fn add_chosen(&mut self, choice: &str) {
        self.add_each(choice);
        self.add_each(statement(SCRIPT, "run_chosen"));
    }

    fn add_procedure(&mut self, procedure: &Procedure, must_drop: bool) {
        let drop = if must_drop {
            "drop_on_mysql"
        } else {
            "drop_on_early_mysql"
        };
        self.add_each(&statement(SCRIPT, drop).replace("{name}", procedure.name));
        let create = procedure.create();
        self.add(&create.replacen("CREATE PROCEDURE", statement(SCRIPT, "create"), 1));
    }
}

/// It leaves the `compat` pair, since a script cannot tell whose they are.
pub(crate) fn uninstall_script() -> String {
    let procedures = definitions::public().chain(definitions::internal());
    let drops: String = procedures.map(|it| drop_procedure(it.name)).collect();
    format!("{}\n{drops}", sql("drop_tables"))
}
