//! Reads the history.

use super::Server;
use super::row::{Row, number_or_null, text_or_null};
use super::statements::{Hex, Nullable};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Job, Page, Run, Selection, Status, micros};

impl Server {
    pub async fn runs(&mut self, page: &Page) -> Result<Vec<Run>> {
        let (time, name, token) = &page.below;
        let call = format!(
            "CALL mylock_internal_runs({},{},{},{time},{},{token},{})",
            Nullable(page.name.as_ref().map(Hex)),
            Nullable(page.token),
            Nullable(page.since.map(micros)),
            Hex(name),
            page.most
        );
        let rows = self.read_history(call).await?;
        let decode = |row| Run::decode(|at| number_or_null(row, at), |at| text_or_null(row, at));
        rows.iter().map(decode).collect()
    }

    pub async fn jobs(&mut self, of: &Selection) -> Result<Vec<Job>> {
        let (first, last, most) = (Hex(&of.first), Hex(&of.last), of.most);
        let call = format!("CALL mylock_internal_jobs({first},{last},{most})");
        let rows = self.read_history(call).await?;
        let decode = |row| Job::decode(|at| number_or_null(row, at), |at| text_or_null(row, at));
        rows.iter().map(decode).collect()
    }

    pub async fn status(&mut self) -> Result<Status> {
        let (settings, _) = self.session.describe().await?;
        Ok(Status {
            pause_left: settings.pause_left,
            keep_history: settings.keep_history,
        })
    }

    async fn read_history(&mut self, call: String) -> Result<Vec<Row>> {
        self.session.call(call).await.map_err(|error| match error.kind() {
            kind @ ErrorKind::AccessDenied => Error::new(
                kind,
                "this account may not read the history, which needs SELECT on mylock_run and mylock_job; \
                 run the statements of `mylock init --print-grants USER`",
            ),
            _ => error,
        })
    }
}
