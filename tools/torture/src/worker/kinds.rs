//! The jobs that take detached and advisory locks.

use std::slice::from_ref;

use anyhow::Result;
use mylock::{AdvisoryGuard, DetachedLock};
use mylock_torture::history::{Kind, Micros, now, seconds};
use sqlx::MySqlConnection;
use tokio::time::sleep;

use super::Worker;
use super::dice::{Dice, Wait, answer};
use super::leases::MIXED_NAMES;
use super::session::{self, Session, number};
use crate::journal::{Entry, Lock, TTL, detached_deadline, duration, exclusive};

/// A lock that was taken through a procedure.
#[derive(Clone, Copy)]
pub(super) struct Token(pub(super) u64);

impl Lock for Token {
    fn tokens(&self) -> Vec<u64> {
        vec![self.0]
    }

    fn deadline(&self, asked: Micros) -> Micros {
        detached_deadline(asked)
    }
}

impl Lock for DetachedLock {
    fn tokens(&self) -> Vec<u64> {
        vec![self.token()]
    }

    fn deadline(&self, asked: Micros) -> Micros {
        detached_deadline(asked)
    }
}

impl Lock for AdvisoryGuard {
    fn tokens(&self) -> Vec<u64> {
        Vec::new()
    }

    /// Its connection can end at any moment, so only a release that succeeds proves anything.
    fn deadline(&self, _: Micros) -> Micros {
        0
    }
}

impl Worker {
    pub(super) async fn detached(&self, dice: &mut Dice) {
        let (name, wait) = (dice.name("mixed", MIXED_NAMES), dice.wait());
        let request = exclusive(from_ref(&name), Kind::Detached);
        let answer = answer!(self.client.detached(name, duration(TTL)), wait);
        let Some((entry, lock)) = self.journal.ask(request, wait.patience(), answer).await else {
            return;
        };
        let sent = now();
        if dice.bool() && lock.renew().await.is_ok() {
            entry.trust(detached_deadline(sent));
        }
        sleep(dice.hold()).await;
        // Now and then it is left to expire.
        if !dice.one_in(50) {
            entry.releasing();
            lock.release().await.ok();
        }
    }

    pub(super) async fn sql_detached(&self, dice: &mut Dice, session: &mut Session<'_>) {
        session
            .with_pool(async |pool| {
                let connection = &mut *pool.acquire().await?;
                let name = dice.name("mixed", MIXED_NAMES);
                let Some((entry, Token(token))) = self
                    .sql_lock(connection, &name, Kind::Detached, dice)
                    .await?
                else {
                    return Ok(());
                };
                let (sent, renew) = (
                    now(),
                    format!("CALL mylock_renew('{name}', {token}, {})", seconds(TTL)),
                );
                if dice.bool() && number(connection, renew).await? == Some(1) {
                    entry.trust(detached_deadline(sent));
                }
                sleep(dice.hold()).await;
                sql_release(connection, &entry, &name, token).await
            })
            .await;
    }

    /// Calls `mylock_acquire` or `mylock_begin`. After an error, the connection is of no more use.
    pub(super) async fn sql_lock(
        &self,
        connection: &mut MySqlConnection,
        name: &String,
        kind: Kind,
        dice: &mut Dice,
    ) -> Result<Option<(Entry<'_>, Token)>> {
        let (holder, wait) = (&self.orders.name, dice.u8(..3));
        let call = match kind {
            Kind::Transaction => format!("CALL mylock_begin('{name}', '{holder}', {wait})"),
            _ => format!(
                "CALL mylock_acquire('{name}', '{holder}', {}, {wait})",
                seconds(TTL)
            ),
        };
        let mut answered = false;
        let answer = async {
            let token = number(connection, call).await?;
            answered = true;
            Ok::<_, sqlx::Error>(token.map(|token| Token(token.cast_unsigned())))
        };
        let granted = self
            .journal
            .ask(exclusive(from_ref(name), kind), session::PATIENCE, answer)
            .await;
        anyhow::ensure!(answered, "the call failed");
        Ok(granted)
    }

    pub(super) async fn advisory(&self, dice: &mut Dice) {
        let (name, wait) = (dice.name("advisory", 2), dice.wait());
        let request = exclusive(from_ref(&name), Kind::Advisory);
        let answer = answer!(self.client.advisory(name), wait);
        if let Some((entry, guard)) = self.journal.ask(request, wait.patience(), answer).await {
            sleep(dice.hold()).await;
            let sent = now();
            entry.releasing();
            if guard.release().await.is_ok() {
                entry.trust(sent);
            }
        }
        // Each one costs the server a login.
        sleep(dice.millis(100..500)).await;
    }
}

pub(super) async fn sql_release(
    connection: &mut MySqlConnection,
    entry: &Entry<'_>,
    name: &str,
    token: u64,
) -> Result<()> {
    entry.releasing();
    number(
        connection,
        format!("CALL mylock_release('{name}', {token})"),
    )
    .await?;
    Ok(())
}
