//! The same steps as scripts for the `mysql` client, for a DBA to review and run.

use super::definitions::{self, Procedure, SESSION, TABLES};
use super::{Plan, REVISION, drop_procedure, quote_identifier, raise_revision, sql};
use crate::store::SCHEMA_VERSION;

const GRANTS: &str = include_str!("../../../../sql/mysql/grants.sql");

impl Plan {
    pub fn script(&self) -> String {
        let own = || definitions::internal().chain(definitions::public());
        let list = |text: fn(&Procedure) -> String| {
            let quoted: Vec<_> = own().map(|it| format!("'{}'", text(it))).collect();
            quoted.join(", ")
        };
        let refuse_changed = sql("script_refuse_changed")
            .replace("{names}", &list(|it| it.name.to_owned()))
            .replace("{marks}", &list(Procedure::comment));
        let mut steps = vec![
            format!(
                "-- The mylock schema, version {SCHEMA_VERSION}, revision {REVISION}. Run this in the database that is to keep the locks."
            ),
            SESSION.to_owned(),
            run_chosen(&refuse_changed),
            TABLES.to_owned(),
        ];
        for [table, name, definition] in definitions::parts().iter().filter_map(|it| it.addable) {
            let add = sql("script_add_column")
                .replace("{table}", table)
                .replace("{name}", name)
                .replace("{definition}", &definition.replace('\'', "''"));
            steps.push(run_chosen(&add));
        }
        steps.extend([
            run_chosen(&sql("script_refuse_newer").replace("{revision}", &REVISION.to_string())),
            raise_revision(),
            definitions::create_view(),
            create_all(own()),
        ]);
        if self.compat {
            steps.push(if self.replace {
                definitions::compat()
                    .map(|it| drop_procedure(it.name))
                    .collect()
            } else {
                run_chosen(sql("script_refuse_foreign"))
            });
            steps.push(create_all(definitions::compat()));
        }
        steps.extend([self.configure(), raise_revision()]);
        steps
            .iter()
            .flat_map(|it| [it.trim_end(), "\n\n"])
            .collect()
    }
}

/// A script has no IF, so `choice` puts the statement to run in a variable.
fn run_chosen(choice: &str) -> String {
    format!("{choice}\n{}", sql("script_run"))
}

/// The `mysql` client needs another delimiter around a procedure.
fn create_all<'a>(procedures: impl Iterator<Item = &'a Procedure>) -> String {
    let guarded = "CREATE /*M! OR REPLACE */ PROCEDURE /*!80029 IF NOT EXISTS */";
    let creates: String = procedures
        .map(|it| it.create().replacen("CREATE PROCEDURE", guarded, 1))
        .map(|create| format!("\n{create}//\n"))
        .collect();
    format!("DELIMITER //\n{creates}\nDELIMITER ;")
}

/// It leaves the `compat` pair, since a script cannot tell whose they are.
pub(crate) fn uninstall_script() -> String {
    let procedures = definitions::public().chain(definitions::internal());
    let drops: String = procedures.map(|it| drop_procedure(it.name)).collect();
    format!("{}\n{drops}", sql("drop_tables"))
}

pub(crate) fn grants(database: &str, user: &str, host: &str) -> String {
    let account = format!("{}@{}", quote_identifier(user), quote_identifier(host));
    let statements = GRANTS.lines().filter(|line| !line.starts_with("--"));
    let template: String = statements.flat_map(|line| [line, "\n"]).collect();
    // Piece by piece, so that neither name is searched for the other's placeholder.
    let pieces = template.split("{database}");
    let pieces: Vec<_> = pieces.map(|it| it.replace("{account}", &account)).collect();
    pieces.join(&quote_identifier(database))
}
