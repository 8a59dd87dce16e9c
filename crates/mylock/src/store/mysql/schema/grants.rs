//! The `GRANT` statements for each kind of account.

use super::quote_identifier;
use crate::store::statement;

const GRANTS: &str = include_str!("../../../../sql/mysql/grants.sql");

/// What an account is for, to [`grants_for`](crate::admin::grants_for).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// Takes, lists and breaks locks.
    Application,
    /// Creates the database, and installs, upgrades and removes the schema. It can also lock.
    Installer,
    /// Lists locks, reads the history and runs [`doctor`](crate::admin::doctor), but can neither take nor break one.
    Monitor,
}

pub(crate) fn grants(role: Role, database: &str, user: &str, host: &str) -> String {
    let parts: &[_] = match role {
        Role::Application => &["application", "history", "replication", "last_statement"],
        Role::Installer => &["installer", "replication"],
        Role::Monitor => &["monitor", "replication"],
    };
    fill(
        parts,
        database,
        &format!("{}@{}", quote_identifier(user), quote_identifier(host)),
    )
}

/// What an application needs besides, to record runs.
pub(crate) fn history_grants(database: &str) -> String {
    fill(&["history"], database, "USER")
}

fn fill(parts: &[&str], database: &str, account: &str) -> String {
    let lines = parts
        .iter()
        .flat_map(|part| statement(GRANTS, part).lines());
    let statements = lines.filter(|line| !line.starts_with("--"));
    let template: String = statements.flat_map(|line| [line, "\n"]).collect();
    // Piece by piece, so that neither name is searched for the other's placeholder.
    let pieces = template.split("{database}");
    let pieces: Vec<_> = pieces.map(|it| it.replace("{account}", account)).collect();
    pieces.join(&quote_identifier(database))
}
