use std::fmt;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::{Either, select};
use futures_util::stream::{BoxStream, unfold};
use futures_util::{Stream, StreamExt};

use super::spec::LockSpec;
use crate::client::Client;
use crate::clock;
use crate::error::{Error, ErrorKind, Result};
use crate::guard::Guard;
use crate::proto::Time;
use crate::proto::rule::Limit;

const OBSERVE_EVERY: Duration = Duration::from_millis(100);

/// Leader election: a mutex whose claim carries a value, such as the leader's address.
///
/// The value has up to 4,096 bytes. A leader holds a [`Guard`]. Releasing or dropping it resigns.
///
/// ```
/// # #[tokio::main] async fn main() -> mylock::Result<()> {
/// # let client = mylock::Client::connect("sqlite::memory:").await?;
/// let election = client.election("scheduler");
/// let leading = election.campaign("10.0.0.7:8080").await?;
/// assert_eq!(election.leader().await?.unwrap().value(), "10.0.0.7:8080");
/// leading.release().await?;
/// assert!(election.leader().await?.is_none());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use = "this does not campaign until it is asked to"]
pub struct Election {
    client: Client,
    name: String,
}

/// The leader of an [`Election`], when it was asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leader {
    value: String,
    holder: String,
    token: u64,
}

impl Leader {
    /// What it campaigned with.
    pub fn value(&self) -> &str {
        &self.value
    }

    /// Its client's label.
    pub fn holder(&self) -> &str {
        &self.holder
    }

    /// Its fencing token, which is larger than every earlier leader's.
    pub fn token(&self) -> u64 {
        self.token
    }
}

impl Client {
    /// The election of this name.
    pub fn election(&self, name: impl Into<String>) -> Election {
        Election {
            client: self.clone(),
            name: name.into(),
        }
    }
}

impl Election {
    fn spec(&self, value: impl Into<String>) -> LockSpec {
        let mut spec = LockSpec::new(&self.client, [&self.name], Limit::EXCLUSIVE);
        spec.value = Some(value.into().into());
        spec
    }

    ways_to_lock!(
        "the leadership": campaign, try_campaign, try_campaign_for -> Guard;
        |election, value: impl Into<String>| election.spec(value)
    );

    /// The current leader. One whose lease has expired is never reported.
    ///
    /// # Errors
    ///
    /// [`Unavailable`](ErrorKind::Unavailable) if the database cannot be reached.
    ///
    /// # Cancel safety
    ///
    /// It only reads.
    pub async fn leader(&self) -> Result<Option<Leader>> {
        Ok(self.leader_until().await?.map(|(leader, _)| leader))
    }

    /// The leader, and until when it is sure not to have expired.
    async fn leader_until(&self) -> Result<Option<(Leader, Time)>> {
        loop {
            let asked = clock::now();
            let mut queue = self.client.queue(&self.name).await?.into_iter();
            let Some(claim) = queue.find(|claim| claim.is_current() && claim.value.is_some())
            else {
                return Ok(None);
            };
            let until = asked.saturating_add(claim.expires_in.unwrap_or(Duration::MAX));
            // The answer may have waited, in the network or for this task.
            if clock::now() < until {
                let leader = Leader {
                    value: claim.value.unwrap_or_default(),
                    holder: claim.holder,
                    token: claim.token,
                };
                return Ok(Some((leader, until)));
            }
        }
    }

    /// The current leader, and then each change. It polls the database ten times a second while it is
    /// awaited, so it can miss a leader that came and went in between.
    pub fn observe(&self) -> Observer {
        let watch = Watch {
            election: self.clone(),
            told: Told::Nothing,
        };
        let next = |mut watch: Watch| async { Some((watch.next_change().await?, watch)) };
        Observer(unfold(watch, next).fuse().boxed())
    }
}

/// The changes of an [`Election`]'s leader, as a [`Stream`].
///
/// An item is `Ok(None)` when nobody leads. It is an error when the leader is unknown: the database
/// has stopped answering, and the last leader may have expired. The stream goes on after an outage,
/// and ends when the client is closed or after any other error.
#[must_use = "an observer does nothing unless it is polled"]
pub struct Observer(BoxStream<'static, Result<Option<Leader>>>);

impl Observer {
    /// The next item.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future loses no item.
    pub async fn next(&mut self) -> Option<Result<Option<Leader>>> {
        self.0.next().await
    }
}

impl Stream for Observer {
    type Item = Result<Option<Leader>>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(context)
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").finish_non_exhaustive()
    }
}

struct Watch {
    election: Election,
    told: Told,
}

enum Told {
    Nothing,
    Leader(Option<(Leader, Time)>),
    Outage,
    Failure,
}

impl Watch {
    async fn next_change(&mut self) -> Option<Result<Option<Leader>>> {
        loop {
            let pause = match &self.told {
                Told::Failure => return None,
                Told::Nothing => Duration::ZERO,
                Told::Leader(Some((_, until))) => {
                    OBSERVE_EVERY.min(until.saturating_sub(clock::now()))
                }
                Told::Leader(None) | Told::Outage => OBSERVE_EVERY,
            };
            self.election.client.driver.inbox.sleep(pause).await.ok()?;
            let found = self.poll().await;
            let news = match (&found, &self.told) {
                (Err(error), _) if error.kind() == ErrorKind::Closed => return None,
                (Err(error), Told::Outage) if error.is_transient() => continue,
                (Ok(now), Told::Leader(before))
                    if now.as_ref().map(|it| &it.0) == before.as_ref().map(|it| &it.0) =>
                {
                    None
                }
                _ => Some(found.clone().map(|found| found.map(|(leader, _)| leader))),
            };
            self.told = match found {
                Ok(found) => Told::Leader(found),
                Err(error) if error.is_transient() => Told::Outage,
                Err(_) => Told::Failure,
            };
            if news.is_some() {
                return news;
            }
        }
    }

    /// Silence must not leave a leader standing that may have expired.
    async fn poll(&self) -> Result<Option<(Leader, Time)>> {
        let polling = pin!(self.election.leader_until());
        let Told::Leader(Some((_, until))) = &self.told else {
            return polling.await;
        };
        let patience = until
            .saturating_sub(clock::now())
            .clamp(OBSERVE_EVERY * 3, crate::proto::PATIENCE * 2);
        let silence = pin!(self.election.client.driver.inbox.sleep(patience));
        match select(polling, silence).await {
            Either::Left((found, _)) => found,
            Either::Right((slept, _)) => slept.and(Err(Error::unanswered())),
        }
    }
}
