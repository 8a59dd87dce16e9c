//! The objects that this version installs, read from their SQL files.

// `REVISION` and `PROCEDURES`, from sql/mysql/manifest.txt.
include!(concat!(env!("OUT_DIR"), "/manifest.rs"));

pub(super) const SESSION: &str = include_str!("../../../../sql/mysql/session.sql");
pub(super) const TABLES: &str = include_str!("../../../../sql/mysql/tables.sql");
pub(super) const HISTORY_TABLES: &str = include_str!("../../../../sql/mysql/history/tables.sql");

pub(super) struct View {
    pub name: &'static str,
    source: &'static str,
}

pub(super) const LOCKS_VIEW: View = View {
    name: "mylock_locks",
    source: include_str!("../../../../sql/mysql/view.sql"),
};
pub(super) const HISTORY_VIEW: View = View {
    name: "mylock_history",
    source: include_str!("../../../../sql/mysql/history/view.sql"),
};

/// The tables that say who holds what. An empty one cannot stand in for a lost one.
pub(super) const LOCK_TABLES: [&str; 2] = ["mylock_lease", "mylock_claim"];

pub(super) struct Procedure {
    pub name: &'static str,
    source: &'static str,
}

/// Those of this release's internal procedures, and of the first's.
pub(super) const INTERNAL_PREFIXES: [&str; 2] = ["mylock_internal_", "mylock_v1_"];
/// Marks the [`compat`] procedures as ours, to every release.
pub(super) const COMPAT_COMMENT: &str = "mylock";

/// Those that some release has installed with another text, which a migration must drop on MySQL.
const CHANGED_SINCE_A_RELEASE: [&str; 8] = [
    "acquire_lock",
    "release_lock",
    "mylock_acquire",
    "mylock_renew",
    "mylock_release",
    "mylock_begin",
    "mylock_fence",
    "mylock_sweep",
];

const END_OF_HEADER: &str = "SQL SECURITY INVOKER";

/// In the order in which they are installed.
pub(super) fn procedures() -> impl Iterator<Item = &'static Procedure> {
    PROCEDURES.iter()
}

/// `mylock_internal_fail`, which needs no table, and so can show whether the server runs procedures.
pub(super) fn first() -> &'static Procedure {
    const { &PROCEDURES[0] }
}

pub(super) fn internal() -> impl Iterator<Item = &'static Procedure> {
    procedures().filter(|it| it.is_internal())
}

pub(super) fn public() -> impl Iterator<Item = &'static Procedure> {
    procedures().filter(|it| !it.is_internal() && !it.is_compat())
}

pub(super) fn compat() -> impl Iterator<Item = &'static Procedure> {
    procedures().filter(|it| it.is_compat())
}

impl Procedure {
    fn is_internal(&self) -> bool {
        self.name.starts_with(INTERNAL_PREFIXES[0])
    }

    pub fn is_compat(&self) -> bool {
        !self.name.starts_with("mylock_")
    }

    pub fn has_changed_since_a_release(&self) -> bool {
        CHANGED_SINCE_A_RELEASE.contains(&self.name)
    }

    /// Tells which text is installed, even to an account that may not read it.
    pub fn comment(&self) -> String {
        if self.is_compat() {
            COMPAT_COMMENT.to_owned()
        } else {
            mark(self.source)
        }
    }

    pub fn create(&self) -> String {
        let header = format!("{END_OF_HEADER} COMMENT '{}'", self.comment());
        self.source.trim_end().replacen(END_OF_HEADER, &header, 1)
    }

    /// Whether `SHOW CREATE PROCEDURE` would give `stored`.
    pub fn is_stored_as(&self, stored: &str, mariadb: bool) -> bool {
        let create = self.create();
        let (_, ours) = create
            .split_once(&format!("PROCEDURE {}(", self.name))
            .unwrap_or_default();
        let (_, stored) = stored.split_once("`(").unwrap_or_default();
        let own = if mariadb { "/*M!" } else { "/*!80000" };
        let resolve = |sql: &str| -> String {
            let pieces = sql.split("*/").map(|piece| piece.replace(own, ""));
            let code = |piece: String| piece.split("/*").next().map(str::to_owned);
            pieces.filter_map(code).collect()
        };
        essence(&resolve(ours)) == essence(&resolve(stored))
    }
}

/// SQL without what servers, clients and dumps each keep in their own way: comments, spaces and quoting.
fn essence(sql: &str) -> String {
    let sql = sql.replace("\\r", "").replace("\\n", "\n");
    let code = sql
        .lines()
        .filter(|line| !line.trim_start().starts_with("--"));
    code.flat_map(str::chars)
        .filter(|letter| !letter.is_whitespace() && *letter != '\'')
        .collect()
}

fn mark(source: &str) -> String {
    format!("mylock {:08x}", crc32fast::hash(essence(source).as_bytes()))
}

impl View {
    pub fn mark(&self) -> String {
        mark(self.source)
    }

    pub fn create(&self) -> String {
        self.source.replace("{mark}", &self.mark())
    }
}

/// A table, column or key.
pub(super) struct Part {
    /// `table`, `table.column` or `table.key`.
    pub name: String,
    /// Its engine, its type or its columns, as `information_schema` has them.
    pub shape: String,
    /// For a column that an upgrade can add, its table, name and definition.
    pub addable: Option<[&'static str; 3]>,
}

/// Those of [`TABLES`] or [`HISTORY_TABLES`].
pub(super) fn parts(tables: &'static str) -> Vec<Part> {
    let mut parts = Vec::new();
    for statement in tables.split("CREATE TABLE IF NOT EXISTS ").skip(1) {
        let (table, rest) = statement.split_once(" (").unwrap_or_default();
        let mut push = |name: String, shape: &str, addable| {
            let shape = shape.to_lowercase();
            parts.push(Part {
                name,
                shape,
                addable,
            });
        };
        push(table.to_owned(), "InnoDB", None);
        for line in rest.lines().take_while(|line| !line.starts_with(')')) {
            let line = line.trim().trim_end_matches(',');
            let columns = line.split(['(', ')']).nth(1).unwrap_or_default();
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["--", ..] => {}
                ["PRIMARY", ..] => push(format!("{table}.PRIMARY"), columns, None),
                ["KEY", key, ..] => push(format!("{table}.{key}"), columns, None),
                [column, kind, ..] => {
                    let listed = format!("enum({})", columns.replace(' ', ""));
                    let kind = if kind.starts_with("ENUM") {
                        &listed
                    } else {
                        kind
                    };
                    let addable = !LOCK_TABLES.contains(&table) && line.contains("DEFAULT");
                    push(
                        format!("{table}.{column}"),
                        kind,
                        addable.then_some([table, column, line]),
                    );
                    if line.ends_with("PRIMARY KEY") {
                        push(format!("{table}.PRIMARY"), column, None);
                    }
                }
                _ => {}
            }
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_procedure_comes_after_those_that_it_calls() {
        let mut created = Vec::new();
        for procedure in procedures() {
            for call in procedure.source.split("CALL ").skip(1) {
                let callee = call.split('(').next().unwrap();
                assert!(
                    created.contains(&callee),
                    "{} calls {callee}",
                    procedure.name
                );
            }
            created.push(procedure.name);
        }
    }

    /// Two releases with one revision would keep replacing each other's procedures.
    #[test]
    fn the_revision_rises_with_the_text() {
        let sources: String = procedures().map(|procedure| procedure.source).collect();
        assert_eq!(
            (
                REVISION,
                mark(
                    &(sources + TABLES + LOCKS_VIEW.source + HISTORY_TABLES + HISTORY_VIEW.source)
                )
                .as_str()
            ),
            (5, "mylock d666bc56"),
            "if this revision has been released, raise it in manifest.txt, and add to CHANGED_SINCE_A_RELEASE; then update this test"
        );
    }
}
