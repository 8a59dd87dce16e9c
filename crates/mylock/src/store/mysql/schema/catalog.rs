//! What a database has installed, and how that differs from this version's schema.

use std::collections::HashMap;

use super::definitions::{
    self, COMPAT_COMMENT, HISTORY_TABLES, HISTORY_VIEW, LOCKS_VIEW, Procedure, TABLES, View,
};
use super::sql;
use crate::error::Result;
use crate::store::mysql::Session;
use crate::store::mysql::row::{number, text};

const SLOTS: i64 = 16384;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Missing,
    Changed,
    /// This account may not read its text, and nothing else shows a change.
    Unreadable,
    Same,
}

struct Stored {
    comment: String,
    /// Empty for an account that may not read it.
    text: String,
    has_our_mode: bool,
}

pub(super) struct Catalog {
    pub mariadb: bool,
    procedures: HashMap<String, Stored>,
    parts: HashMap<String, String>,
    pub has_every_slot: bool,
}

/// The names of what is not as this version would install it.
#[derive(Debug, Default)]
pub(crate) struct Differences {
    /// Or not granted to this account.
    pub missing: Vec<String>,
    pub changed: Vec<String>,
    pub off_innodb: Vec<String>,
    /// Whether this account was kept from reading some procedure's text.
    pub unread: bool,
}

impl Catalog {
    pub async fn read(session: &mut Session) -> Result<Self> {
        let (mut procedures, mut parts) = (HashMap::new(), HashMap::new());
        for row in session.run(sql("procedures")).await? {
            let stored = Stored {
                comment: text(&row, 1)?,
                text: String::new(),
                has_our_mode: number(&row, 2)? != 0,
            };
            procedures.insert(text(&row, 0)?, stored);
        }
        for name in definitions::procedures().map(|it| it.name) {
            if let Some(stored) = procedures.get_mut(name) {
                stored.text = session.procedure_text(name).await?;
            }
        }
        for row in session.run_each(sql("parts")).await? {
            parts.insert(text(&row, 0)?, text(&row, 1)?.to_lowercase());
        }
        Ok(Self {
            mariadb: session.value(sql("flavour")).await? != 0,
            has_every_slot: parts.contains_key("mylock_counter")
                && session.value(sql("count_slots")).await? >= SLOTS,
            procedures,
            parts,
        })
    }

    /// Whether it has this table, column or key.
    pub fn has(&self, part: &str) -> bool {
        self.parts.contains_key(part)
    }

    /// Whether none of mylock's tables is there, and none of its procedures.
    pub fn is_empty(&self) -> bool {
        let mut own = definitions::procedures().filter(|it| !it.is_compat());
        !definitions::parts(TABLES)
            .iter()
            .any(|part| self.has(&part.name))
            && !own.any(|it| self.procedures.contains_key(it.name))
    }

    pub fn procedure_names(&self) -> impl Iterator<Item = &str> {
        self.procedures.keys().map(String::as_str)
    }

    /// The `compat` procedures that are there, and are mylock's or someone else's.
    pub fn compat(&self, ours: bool) -> impl Iterator<Item = &'static Procedure> {
        definitions::compat().filter(move |it| {
            let stored = self.procedures.get(it.name);
            stored.is_some_and(|stored| (stored.comment == COMPAT_COMMENT) == ours)
        })
    }

    pub fn procedure(&self, procedure: &Procedure) -> State {
        match self.procedures.get(procedure.name) {
            None => State::Missing,
            Some(stored) if stored.comment != procedure.comment() || !stored.has_our_mode => {
                State::Changed
            }
            Some(stored) if stored.text.is_empty() => State::Unreadable,
            Some(stored) if procedure.is_stored_as(&stored.text, self.mariadb) => State::Same,
            Some(_) => State::Changed,
        }
    }

    /// What has no mark that this account can read goes with the public procedures, which come last.
    pub fn is_outdated(&self) -> bool {
        definitions::public().any(|it| self.procedure(it) == State::Changed)
    }

    pub fn view(&self, view: &View) -> State {
        match self.parts.get(view.name) {
            None => State::Missing,
            Some(text) if text.is_empty() => State::Unreadable,
            Some(text) if text.contains(&view.mark()) => State::Same,
            Some(_) => State::Changed,
        }
    }

    fn differences(&self) -> Differences {
        let mut differences = Differences::default();
        let compat = self.compat(true);
        for procedure in definitions::public()
            .chain(compat)
            .chain(definitions::internal())
        {
            differences.note(procedure.name, self.procedure(procedure));
        }
        self.compare(&LOCKS_VIEW, TABLES, &mut differences);
        if self.has("mylock_counter") && !self.has_every_slot {
            differences.note("rows of mylock_counter", State::Missing);
        }
        differences.changed.sort();
        differences
    }

    fn compare(&self, view: &View, tables: &'static str, differences: &mut Differences) {
        differences.note(view.name, self.view(view));
        for part in definitions::parts(tables) {
            let table = part.name.split_once('.').map(|(table, _)| table);
            match self.parts.get(&part.name) {
                None if table.is_some_and(|table| !self.has(table)) => {}
                None => differences.note(&part.name, State::Missing),
                Some(shape) if *shape == part.shape => {}
                Some(_) if table.is_none() => differences.off_innodb.push(part.name),
                Some(shape) => differences.note(
                    &format!("{} ({shape}, not {})", part.name, part.shape),
                    State::Changed,
                ),
            }
        }
    }
}

impl Differences {
    fn note(&mut self, name: &str, state: State) {
        match state {
            State::Missing => self.missing.push(name.to_owned()),
            State::Changed => self.changed.push(name.to_owned()),
            State::Unreadable => self.unread = true,
            State::Same => {}
        }
    }
}

impl Session {
    /// Empty for an account that may not read it.
    pub(super) async fn procedure_text(&mut self, name: &str) -> Result<String> {
        let show = format!("SHOW CREATE PROCEDURE {name}");
        text(&self.call_for_row(show).await?, 2)
    }

    /// Those of what locks need, and those of the history.
    pub async fn differences(&mut self) -> Result<(Differences, Differences)> {
        let catalog = Catalog::read(self).await?;
        let (mut differences, mut history) = (catalog.differences(), Differences::default());
        catalog.compare(&HISTORY_VIEW, HISTORY_TABLES, &mut history);
        for row in self.run(sql("triggers")).await? {
            differences.changed.push(text(&row, 0)?);
        }
        Ok((differences, history))
    }

    /// A table in the database that is not mylock's, if this account can see one.
    pub async fn other_table(&mut self) -> Result<Option<String>> {
        let rows = self.run(sql("other_tables")).await?;
        rows.first().map(|row| text(row, 0)).transpose()
    }
}
