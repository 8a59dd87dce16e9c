//! The history in SQLite.

use std::collections::HashMap;
use std::time::Duration;

use sqlx::{Result, Row};

use super::tables::{Tables, sql, text};
use crate::proto::call::{Batch, Progress, Record, Reply, State};
use crate::store::{Job, Page, Run, Selection, micros};

impl Tables<'_> {
    /// Records the joins that `reply` grants, and the batch's records.
    pub async fn record(&mut self, batch: &Batch, holder: &str, reply: &Reply) -> Result<()> {
        let (lease, starts) = (batch.lease.cast_signed(), starts(batch, reply));
        for record in starts.iter().chain(&batch.records) {
            let (claim, name) = (record.claim.0.cast_signed(), record.name.as_bytes());
            let Some(it) = record.progress else {
                self.aside(sql!("record_unused", lease, claim, name))
                    .await?;
                continue;
            };
            let token = it.token.cast_signed();
            let run = sql!("record_run", lease, claim, name, token, holder)
                .bind(micros(it.waited))
                .bind(micros(it.held))
                .bind(it.outcome)
                .bind(it.exit_code)
                .bind(self.now);
            self.aside(run).await?;
            self.aside(sql!("record_job", name, token, self.now))
                .await?;
        }
        match starts.len() + batch.records.len() {
            0 => Ok(()),
            added => self.trim(100 + added as i64).await.map(drop),
        }
    }

    pub async fn runs(&mut self, page: &Page) -> Result<Vec<Run>> {
        let (name, (time, below_name, below_token)) = (page.name.as_deref(), &page.below);
        let runs = sql!(
            "runs",
            name.map(str::as_bytes),
            page.token,
            page.since.map(micros)
        )
        .bind(time)
        .bind(below_name.as_bytes())
        .bind(below_token)
        .bind(page.most)
        .bind(self.now);
        let rows = runs.fetch_all(&mut *self.connection).await?;
        let decode = |row| Run::decode(|at| Row::try_get_unchecked(row, at), |at| text(row, at));
        rows.iter().map(decode).collect()
    }

    pub async fn jobs(&mut self, of: &Selection) -> Result<Vec<Job>> {
        let jobs = sql!("jobs", &of.first, &of.last, of.most, self.now);
        let rows = jobs.fetch_all(&mut *self.connection).await?;
        let decode = |row| Job::decode(|at| Row::try_get_unchecked(row, at), |at| text(row, at));
        rows.iter().map(decode).collect()
    }
}

fn starts(batch: &Batch, reply: &Reply) -> Vec<Record> {
    let mut joins = batch
        .joins
        .iter()
        .filter(|it| it.request.records)
        .peekable();
    let (Reply::Synced(synced), Some(_)) = (reply, joins.peek()) else {
        return Vec::new();
    };
    let held = synced.rows.iter().filter(|row| row.state == State::Held);
    let tokens: HashMap<_, _> = held.filter_map(|it| Some((it.claim, it.token?))).collect();
    let granted = joins.filter(|it| it.claims().all(|(claim, _)| tokens.contains_key(&claim)));
    let claims = granted.flat_map(|join| join.claims());
    claims
        .map(|(claim, name)| Record {
            claim,
            name: name.clone(),
            progress: tokens.get(&claim).map(|&token| Progress {
                token,
                waited: Duration::ZERO,
                held: Duration::ZERO,
                outcome: None,
                exit_code: None,
            }),
        })
        .collect()
}
