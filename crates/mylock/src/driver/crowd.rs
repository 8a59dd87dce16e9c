//! Leaves the server's connections to those who need them: a waiter that is far back gives up its
//! own, and on a crowded server any waiter does.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use super::Link;
use super::link::jitter;
use super::wait_connections::WaitConnections;
use crate::error::Result;
use crate::proto::absence::{Ahead, Standing};
use crate::proto::rule::Limit;
use crate::proto::{Engine, Time};
use crate::store::Selection;
use crate::store::mysql::Server;

/// How often a connected waiter asks how crowded the server is.
const ASK_EVERY: Duration = Duration::from_secs(2);
/// How often it considers whether that is worth asking.
const CONSIDER_EVERY: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Crowd {
    survey_at: Time,
}

/// What a survey has found.
#[derive(Default)]
pub(super) struct Advice {
    crowded: bool,
    absence: Option<Duration>,
}

impl Crowd {
    /// The queries that tell whether to give up connections, if they are due.
    pub fn next_survey<'a>(
        &mut self,
        link: &'a Link,
        engine: &Engine,
        waits: &WaitConnections,
        now: Time,
    ) -> Option<LocalBoxFuture<'a, Advice>> {
        let is_due = now >= self.survey_at && engine.is_between_polls() && !engine.is_offline(now);
        if !is_due || link.profile.database.is_none() {
            return None;
        }
        let standings = engine
            .standings()
            .filter(|all| all.iter().all(|standing| standing.may_leave(true)));
        if standings.is_none() && !waits.are_settled(now) {
            self.survey_at = now + CONSIDER_EVERY;
            return None;
        }
        self.survey_at = Time::MAX;
        Some(survey(link, standings.unwrap_or_default()).boxed_local())
    }

    pub fn follow(
        &mut self,
        advice: Advice,
        engine: &mut Engine,
        waits: &mut WaitConnections,
        now: Time,
    ) {
        self.survey_at = now + jitter(ASK_EVERY);
        let absence = advice.absence.unwrap_or_default();
        if advice.crowded {
            engine.poll_gently();
            waits.give_way(now + absence + ASK_EVERY);
        }
        if advice.absence.is_some() {
            engine.go_offline(absence, jitter, now);
        }
        if engine.is_offline(now) {
            // After its next call.
            self.survey_at = now;
        }
    }
}

async fn survey(link: &Link, standings: Vec<Standing>) -> Advice {
    let _turn = link.turn.lock().await;
    let advice = link.attempt(async |store| {
        let (mut advice, login) = (Advice::default(), link.login_time.get());
        if let Some(server) = store.as_mysql() {
            advice.absence = shortest_absence(server, &standings, false, login).await?;
            advice.crowded = advice.absence.is_none() && server.is_crowded().await?;
            if advice.crowded {
                advice.absence = shortest_absence(server, &standings, true, login).await?;
            }
        }
        Ok(advice)
    });
    advice.await.unwrap_or_default()
}

async fn shortest_absence(
    server: &mut Server,
    standings: &[Standing],
    crowded: bool,
    login: Duration,
) -> Result<Option<Duration>> {
    if !standings.iter().all(|standing| standing.may_leave(crowded)) {
        return Ok(None);
    }
    let mut absences = Vec::new();
    for standing in standings {
        let first = Selection {
            most: standing.claims_to_read().into(),
            ..Selection::name(&standing.name)
        };
        let rows = server.list(&first).await?;
        let ahead = rows.iter().filter(|row| row.claim.token < standing.token());
        let ahead = ahead.map(|row| Ahead {
            limit: Limit::new(row.claim.limit),
            micros_left: row.micros_left,
        });
        absences.push(standing.absence(&ahead.collect::<Vec<_>>(), crowded, login));
    }
    // `None` is the least.
    Ok(absences.into_iter().min().flatten())
}
