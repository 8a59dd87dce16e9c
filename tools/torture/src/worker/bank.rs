//! Moves money by reading a balance and writing it back, which only the locks make safe.

use std::slice::from_ref;

use anyhow::{Context, Result};
use mylock::LockedTransaction;
use mylock_conformance::adapter::{self, Spec};
use mylock_torture::history::{Event, Kind, Micros, now};
use sqlx::{Executor, MySql, MySqlConnection, MySqlPool, Transaction};
use tokio::time::sleep;

use super::Worker;
use super::adapter::AdapterGuard;
use super::dice::{Dice, Wait};
use super::kinds::{Token, sql_release};
use super::session::{PATIENCE, Session, number};
use crate::held::Held;
use crate::journal::{Entry, Lock, exclusive};

pub const AUDIT: &str = "SELECT SUM(checking + savings) FROM account";
const ACCOUNTS: usize = 12;

fn name_of(account: usize) -> String {
    format!("account/{account}")
}

fn fence_by_token(account: usize, token: u64) -> String {
    format!("CALL mylock_fence('{}', {token})", name_of(account))
}

impl Lock for LockedTransaction<Transaction<'static, MySql>> {
    fn tokens(&self) -> Vec<u64> {
        vec![self.token()]
    }

    /// Only its commit proves anything.
    fn deadline(&self, _: Micros) -> Micros {
        0
    }
}

impl Worker {
    pub(super) async fn transfer(&self, dice: &mut Dice, session: &mut Session<'_>) {
        let accounts = dice.pair(ACCOUNTS);
        // `mylock_fence` takes one name.
        let most = 1 + usize::from(self.adapter.can("multi") && self.adapter.can("fence-sql"));
        let (one, both) = (accounts[0], &accounts[..dice.usize(1..=most)]);
        session
            .with_pool(async |pool| match dice.u8(..8) {
                _ if !self.orders.fenced => self.unfenced(pool, both, dice).await,
                0 | 1 => self.under_guard(pool, both, dice).await,
                2 => self.after_release(pool, one, dice).await,
                3 => self.under_transaction_lock(pool, one, dice).await,
                4 => self.under_sql_transaction_lock(pool, one, dice).await,
                5 => self.ahead_of_own_waiter(pool, one, dice).await,
                _ => self.under_sql_lock(pool, one, dice).await,
            })
            .await;
    }

    async fn lock_accounts(
        &self,
        accounts: &[usize],
        dice: &mut Dice,
    ) -> Option<Held<'_, AdapterGuard>> {
        let names = accounts.iter().copied().map(name_of);
        let wait = match dice.wait() {
            Wait::Forever => Wait::Cancel(PATIENCE),
            wait => wait,
        };
        self.take(Spec::new(adapter::Kind::Multi(Some(1)), names), wait)
            .await
    }

    /// The client's own statement, if it has one.
    async fn fence_sql(&self, guard: &AdapterGuard, account: usize) -> Result<String> {
        if self.adapter.can("fence-sql") {
            return Ok(guard.lock.fence_sql().await?);
        }
        Ok(fence_by_token(account, guard.lock.token()))
    }

    /// The mistake that fences are for: it trusts a guard that it has just checked.
    async fn unfenced(&self, pool: &MySqlPool, accounts: &[usize], dice: &mut Dice) -> Result<()> {
        let Some(held) = self.lock_accounts(accounts, dice).await else {
            return Ok(());
        };
        let mut transaction = pool.begin().await?;
        if held.check().await {
            move_money(&mut transaction, accounts, dice).await?;
            commit(&held.entry, transaction.commit()).await?;
        }
        Ok(())
    }

    async fn under_guard(
        &self,
        pool: &MySqlPool,
        accounts: &[usize],
        dice: &mut Dice,
    ) -> Result<()> {
        let Some(held) = self.lock_accounts(accounts, dice).await else {
            return Ok(());
        };
        let entry = held.entry;
        let mut transaction = pool.begin().await?;
        let statement = self.fence_sql(&held.guard, accounts[0]).await?;
        fence(&entry, number(&mut transaction, statement)).await?;
        // From here on, the fence alone must keep the next holder waiting.
        if dice.one_in(3) {
            drop(held);
        }
        move_money(&mut transaction, accounts, dice).await?;
        if dice.one_in(10) {
            transaction.rollback().await?;
            entry.note(|id| Event::Rollback { id });
            return Ok(());
        }
        commit(&entry, transaction.commit()).await
    }

    /// The client is not told of this fence, and must still not hand the lock to its own waiter.
    async fn ahead_of_own_waiter(
        &self,
        pool: &MySqlPool,
        account: usize,
        dice: &mut Dice,
    ) -> Result<()> {
        let Some(held) = self.lock_accounts(&[account], dice).await else {
            return Ok(());
        };
        let (entry, statement) = (held.entry, fence_by_token(account, held.guard.lock.token()));
        let next = Spec::new(adapter::Kind::Mutex, [name_of(account)]);
        let wait = Wait::For(dice.millis(100..300));
        let transfer = async {
            let mut transaction = pool.begin().await?;
            fence(&entry, number(&mut transaction, statement)).await?;
            // Time for the waiter to join.
            sleep(dice.millis(0..30)).await;
            drop(held);
            move_money(&mut transaction, &[account], dice).await?;
            commit(&entry, transaction.commit()).await
        };
        tokio::join!(transfer, async { drop(self.take(next, wait).await) }).0
    }

    /// A former holder tries its fence, with a snapshot from when it still held the lock.
    async fn after_release(&self, pool: &MySqlPool, account: usize, dice: &mut Dice) -> Result<()> {
        let Some(held) = self.lock_accounts(&[account], dice).await else {
            return Ok(());
        };
        let entry = held.entry;
        let statement = self.fence_sql(&held.guard, account).await?;
        let mut transaction = pool.begin().await?;
        number(&mut transaction, AUDIT.to_owned()).await?;
        drop(held);
        sleep(dice.millis(0..100)).await;
        if fence(&entry, number(&mut transaction, statement))
            .await
            .is_err()
        {
            transaction.rollback().await?;
            entry.note(|id| Event::Rollback { id });
            return Ok(());
        }
        move_money(&mut transaction, &[account], dice).await?;
        commit(&entry, transaction.commit()).await
    }

    async fn under_transaction_lock(
        &self,
        pool: &MySqlPool,
        account: usize,
        dice: &mut Dice,
    ) -> Result<()> {
        let name = name_of(account);
        let (request, sent) = (exclusive(from_ref(&name), Kind::Transaction), now());
        let answer = async { self.client.mutex(name).begin(pool).await.map(Some) };
        let (entry, mut transaction) = self
            .journal
            .ask(request, PATIENCE, answer)
            .await
            .context("no lock")?;
        entry.note(|id| Event::Fence { id, sent });
        move_money(&mut transaction, &[account], dice).await?;
        commit(&entry, transaction.commit()).await
    }

    async fn under_sql_transaction_lock(
        &self,
        pool: &MySqlPool,
        account: usize,
        dice: &mut Dice,
    ) -> Result<()> {
        let (connection, sent) = (&mut *pool.acquire().await?, now());
        connection.execute("SET autocommit = 0").await?;
        if let Some((entry, _)) = self
            .sql_lock(connection, &name_of(account), Kind::Transaction, dice)
            .await?
        {
            entry.note(|id| Event::Fence { id, sent });
            move_money(connection, &[account], dice).await?;
            commit(&entry, connection.execute("COMMIT")).await?;
        }
        connection.execute("SET autocommit = 1").await?;
        Ok(())
    }

    async fn under_sql_lock(
        &self,
        pool: &MySqlPool,
        account: usize,
        dice: &mut Dice,
    ) -> Result<()> {
        let (connection, name) = (&mut *pool.acquire().await?, name_of(account));
        let Some((entry, Token(token))) = self
            .sql_lock(connection, &name, Kind::Detached, dice)
            .await?
        else {
            return Ok(());
        };
        connection.execute("START TRANSACTION").await?;
        fence(&entry, number(connection, fence_by_token(account, token))).await?;
        move_money(connection, &[account], dice).await?;
        commit(&entry, connection.execute("COMMIT")).await?;
        sql_release(connection, &entry, &name, token).await
    }
}

async fn fence<T, E>(entry: &Entry<'_>, fence: impl Future<Output = Result<T, E>>) -> Result<T, E> {
    entry.note(|id| Event::Pin { id });
    let sent = now();
    fence
        .await
        .inspect(|_| entry.note(|id| Event::Fence { id, sent }))
}

async fn commit<T, E>(entry: &Entry<'_>, commit: impl Future<Output = Result<T, E>>) -> Result<()>
where
    anyhow::Error: From<E>,
{
    let sent = now();
    commit.await?;
    entry.note(|id| Event::Commit { id, sent });
    Ok(())
}

/// Pays from the first account into the savings of the last, which may be the same one.
///
/// The debit overwrites the balance that was read, so a second holder's debit would be lost.
async fn move_money(
    connection: &mut MySqlConnection,
    accounts: &[usize],
    dice: &mut Dice,
) -> Result<()> {
    let (payer, payee) = (accounts[0], accounts[accounts.len() - 1]);
    let balance = number(
        connection,
        format!("SELECT checking FROM account WHERE id = {payer}"),
    )
    .await?;
    let amount = dice.i64(1..1000);
    let left = balance.context("no such account")? - amount;
    sleep(dice.millis(0..150)).await;
    number(
        connection,
        format!("UPDATE account SET checking = {left} WHERE id = {payer}"),
    )
    .await?;
    number(
        connection,
        format!("UPDATE account SET savings = savings + {amount} WHERE id = {payee}"),
    )
    .await?;
    Ok(())
}
