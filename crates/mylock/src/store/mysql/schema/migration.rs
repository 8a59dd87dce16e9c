//! The script as a file for a migration tool.

use super::script::Outdated;
use super::{Plan, REVISION};
use crate::error::Result;
use crate::input::require;

const ALEMBIC: &str = include_str!("alembic_revision.py");

/// A tool that [`Install::migration`](crate::admin::Install::migration) can write a file for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Migration {
    /// An SQL migration, which the `mysql` client can run too.
    Flyway,
    /// A changelog in formatted SQL, with one changeset.
    Liquibase,
    /// A revision, in Python.
    Alembic {
        /// The revision that it follows, unless it is the project's first.
        down_revision: Option<String>,
    },
}

impl Migration {
    pub(crate) fn file(&self, plan: &Plan) -> Result<String> {
        let statements = || plan.statements(Outdated::Recreate);
        Ok(match self {
            Self::Flyway => plan.script_for_client(Outdated::Recreate),
            // Some comments are code to one vendor's server, so none may be stripped.
            Self::Liquibase => format!(
                "--liquibase formatted sql\n\n\
                 --changeset mylock:revision-{REVISION} runOnChange:true stripComments:false endDelimiter://\n\
                 {}--rollback not required\n",
                statements()
            ),
            Self::Alembic { down_revision } => ALEMBIC
                .replace("{revision}", &REVISION.to_string())
                .replace("{statements}", &statements())
                .replace(
                    r#""{down_revision}""#,
                    &python_id(down_revision.as_deref())?,
                ),
        })
    }
}

fn python_id(id: Option<&str>) -> Result<String> {
    let Some(id) = id else {
        return Ok("None".into());
    };
    let is_plain = |letter: char| letter.is_alphanumeric() || "_.".contains(letter);
    require(!id.is_empty() && id.chars().all(is_plain), || {
        "down_revision must be one revision's id, of letters, digits, dots and underscores; `alembic heads` shows it".into()
    })?;
    Ok(format!("\"{id}\""))
}
