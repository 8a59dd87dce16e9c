//! Finds out by trying what a server and an account can do.

use super::online::ALREADY_THERE;
use super::{definitions, sql};
use crate::error::{Error, Result};
use crate::store::mysql::{Session, statements};

/// Bad syntax, the general refusals of Vitess and TiDB, and "not supported".
const NOT_IMPLEMENTED: &[u16] = &[1064, 1105, 1235, 8108];
/// MariaDB's `mysql.proc` is missing, or is not of this server's version.
const NO_SYSTEM_TABLE: &[u16] = &[1146, 1457, 1547, 1548, 1558, 1728, 1805];
/// What `try_procedure` raises where it runs.
const TRIAL: u16 = 30000;
const NOT_GRANTED: &[u16] = &[1142, 1143];

impl Session {
    /// It changes nothing, and needs no database.
    pub(super) async fn require_procedures(&mut self) -> Result<()> {
        self.run_or_refuse(sql("find_procedure"), &[]).await
    }

    /// Creates and calls a procedure, before there are tables that would have to be taken back.
    pub(super) async fn try_first_procedure(&mut self) -> Result<()> {
        let create = definitions::first().create();
        self.run_or_refuse(&create, ALREADY_THERE).await?;
        self.run_or_refuse(sql("try_procedure"), &[TRIAL]).await
    }

    async fn run_or_refuse(&mut self, statement: &str, harmless: &[u16]) -> Result<()> {
        let expected = [NOT_IMPLEMENTED, NO_SYSTEM_TABLE, harmless].concat();
        let refusal = self.run_unless(statement, &expected).await?;
        let Some(number) = refusal.filter(|number| !harmless.contains(number)) else {
            return Ok(());
        };
        let remedy = if NO_SYSTEM_TABLE.contains(&number) {
            "its table mysql.proc is missing or damaged, so run mariadb-upgrade"
        } else {
            "use MySQL or MariaDB, with no proxy that refuses them"
        };
        Err(Error::unsupported(format!(
            "{} cannot run stored procedures (error {number}), which mylock needs; {remedy}",
            self.place
        )))
    }

    /// Whether the account may read the locks, and has none of the grants that change them.
    pub async fn is_monitor(&mut self) -> bool {
        for statement in statements::sql("privileges").split(";\n") {
            let must_be_refused = !statement.starts_with("SELECT");
            let outcome = self.run_unless(statement, NOT_GRANTED).await;
            if !outcome.is_ok_and(|refusal| refusal.is_some() == must_be_refused) {
                return false;
            }
        }
        true
    }
}
