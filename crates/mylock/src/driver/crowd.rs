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
use crate::store::mysql::Server;
use crate::store::{Selection, Store};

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
        (engine, waits): (&Engine, &WaitConnections),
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
        let surveying = async move {
            let standings = standings.unwrap_or_default();
            let advice = link
                .attempt_in_turn(async |store| survey(store, &standings, link.login_time()).await);
            advice.await.unwrap_or_default()
        };
        Some(surveying.boxed_local())
    }

    pub fn follow(
        &mut self,
        advice: Advice,
        (engine, waits): (&mut Engine, &mut WaitConnections),
        now: Time,
    ) {
        self.survey_at = now + jitter(ASK_EVERY);
        let absence = advice.absence.unwrap_or_default();
        if advice.crowded {
            engine.poll_gently(true);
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

async fn survey(store: &mut Store, standings: &[Standing], login: Duration) -> Result<Advice> {
    let Some(server) = store.as_mysql() else {
        return Ok(Advice::default());
    };
    let mut absence = shortest_absence(server, standings, false, login).await?;
    let crowded = absence.is_none() && server.is_crowded().await?;
    if crowded {
        absence = shortest_absence(server, standings, true, login).await?;
    }
    Ok(Advice { crowded, absence })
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
