//! What ran, and how it ended.

use std::time::Duration;

use crate::client::Client;
use crate::error::Result;
use crate::input::{require, validate_name};
use crate::store::{Job, Page, Run, Selection, Status};

/// A long history is read in pieces, between which the client's renewals go out.
const PAGE: usize = 2048;
const MOST_JOBS: usize = 10_000;

/// A question to the history, which has the [recorded](crate::Mutex::recorded) runs and all breaks.
///
/// ```
/// # #[tokio::main] async fn main() -> mylock::Result<()> {
/// # let client = mylock::Client::connect("sqlite::memory:").await?;
/// let guard = client.mutex("report").recorded().lock().await?;
/// guard.set_ending(mylock::Ending::Failed);
/// guard.release().await?;
///
/// let runs = client.history().name("report").limit(10).read().await?;
/// assert_eq!(runs[0].outcome, mylock::Outcome::Failed);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "this reads nothing until it is asked to"]
pub struct History {
    client: Client,
    page: Page,
    limit: usize,
}

impl Client {
    /// Prepares to read the whole history.
    pub fn history(&self) -> History {
        History {
            client: self.clone(),
            page: Page {
                name: None,
                token: None,
                since: None,
                below: (i64::MAX, String::new(), 0),
                most: 0,
            },
            limit: usize::MAX,
        }
    }

    /// The last success and the last run of `name`, if the history knows of any run.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> mylock::Result<()> {
    /// # let client = mylock::Client::connect("sqlite::memory:").await?;
    /// client.mutex("report").recorded().run(async |_| ()).await?;
    /// let since = client.job("report").await?.and_then(|job| job.since_success);
    /// assert!(since.is_some_and(|since| since.as_secs() < 3600));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`History::read`].
    ///
    /// # Cancel safety
    ///
    /// It only reads.
    pub async fn job(&self, name: &str) -> Result<Option<Job>> {
        validate_name(name)?;
        Ok(self.read_jobs(Selection::name(name), 1).await?.pop())
    }

    /// As [`job`](Self::job), for up to `limit` names that start with `prefix`; at most 10,000. Those that have
    /// run more than once come first, so that one-off names cannot crowd them out, and then the most recently used.
    ///
    /// # Errors
    ///
    /// As for [`History::read`].
    ///
    /// # Cancel safety
    ///
    /// It only reads.
    pub async fn jobs(&self, prefix: &str, limit: usize) -> Result<Vec<Job>> {
        if !prefix.is_empty() {
            validate_name(prefix)?;
        }
        require(limit <= MOST_JOBS, || {
            format!("at most {MOST_JOBS} names can be read at once, not {limit}; give a prefix")
        })?;
        self.read_jobs(Selection::prefix(prefix), limit).await
    }

    /// Whether new locks are paused, and for how long history is kept.
    ///
    /// # Errors
    ///
    /// [`Unavailable`](crate::ErrorKind::Unavailable) if the database cannot be reached.
    ///
    /// # Cancel safety
    ///
    /// It only reads.
    pub async fn status(&self) -> Result<Status> {
        self.on_store(async |store| store.status().await).await
    }

    async fn read_jobs(&self, mut selection: Selection, limit: usize) -> Result<Vec<Job>> {
        selection.most = limit as i64;
        let reading = self.on_store(async move |store| store.jobs(&selection).await);
        reading.await
    }
}

impl History {
    /// Only the runs under this name.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.page.name = Some(name.into());
        self
    }

    /// Only the run of [`name`](Self::name) that had this token.
    pub fn token(mut self, token: u64) -> Self {
        self.page.token = Some(token.try_into().unwrap_or(i64::MAX));
        self
    }

    /// Only the runs that were granted within this time, by the database's clock.
    pub fn since(mut self, span: Duration) -> Self {
        self.page.since = Some(span);
        self
    }

    /// At most this many.
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = limit;
        self
    }

    /// The runs, newest first.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) for a bad name, or a token without one.
    /// [`AccessDenied`](crate::ErrorKind::AccessDenied) for an account without the history's grants.
    /// [`Unavailable`](crate::ErrorKind::Unavailable) if the database cannot be reached.
    ///
    /// # Cancel safety
    ///
    /// It only reads.
    pub async fn read(&self) -> Result<Vec<Run>> {
        match &self.page.name {
            Some(name) => validate_name(name)?,
            None => require(self.page.token.is_none(), || {
                "a token tells a run only with its name; give that too".into()
            })?,
        }
        let mut runs: Vec<Run> = Vec::new();
        while runs.len() < self.limit {
            let (mut page, most) = (self.page.clone(), PAGE.min(self.limit - runs.len()));
            page.most = most as i64;
            page.below = runs.last().map_or(page.below, Run::position);
            let reading = self
                .client
                .on_store(async move |store| store.runs(&page).await);
            let found = reading.await?;
            let is_last = found.len() < most;
            runs.extend(found);
            if is_last {
                break;
            }
        }
        Ok(runs)
    }
}
