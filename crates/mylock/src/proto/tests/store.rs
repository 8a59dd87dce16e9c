//! The embedded store in memory, on the test's clock, with the fences that it lacks.

use pollster::block_on;
use sqlx::{Connection, Executor, SqliteConnection, query};

use super::TTL;
use crate::error::Breakage;
use crate::proto::call::{Call, News, Reply, State, Target};
use crate::proto::{LeaseId, Time, Token};
use crate::store::sqlite::{Tables, news};
use crate::store::{Breaking, Claim, Row, Selection};

/// An open fenced transaction keeps its claim where it is, even once that claim's lease has ended.
const FENCES: &str = "
    CREATE TABLE pin (token INTEGER);
    CREATE TRIGGER no_delete BEFORE DELETE ON mylock_claim WHEN old.ticket IN pin
    BEGIN SELECT RAISE(IGNORE); END;
    CREATE TRIGGER no_move BEFORE UPDATE OF lease_id ON mylock_claim WHEN old.ticket IN pin
    BEGIN SELECT RAISE(IGNORE); END;
    CREATE TRIGGER only_expire BEFORE DELETE ON mylock_lease WHEN old.id IN (SELECT lease_id FROM mylock_claim)
    BEGIN UPDATE mylock_lease SET expires_at = 0 WHERE id = old.id; SELECT RAISE(IGNORE); END;";

pub struct Store {
    connection: SqliteConnection,
    /// By name, and then by token.
    pub claims: Vec<Row>,
    pub pinned: Vec<Token>,
}

impl Default for Store {
    fn default() -> Self {
        let mut connection = block_on(SqliteConnection::connect("sqlite::memory:")).unwrap();
        block_on(Tables::new(&mut connection).install()).unwrap();
        block_on(connection.execute(FENCES)).unwrap();
        Self {
            connection,
            claims: Vec::new(),
            pinned: Vec::new(),
        }
    }
}

impl Store {
    fn at<T>(
        &mut self,
        now: Time,
        work: impl AsyncFnOnce(&mut Tables<'_>) -> sqlx::Result<T>,
    ) -> T {
        let (connection, now) = (&mut self.connection, now.as_micros() as i64);
        let mut tables = Tables { connection, now };
        let value = block_on(work(&mut tables)).unwrap();
        self.claims = block_on(tables.list(&Selection::prefix(""))).unwrap();
        value
    }

    pub fn apply(&mut self, call: &Call, now: Time) -> Reply {
        match call {
            Call::Open => return self.at(now, async |it| it.open_lease("test", TTL).await),
            Call::Sync(batch) => {
                let mut reply = self.at(now, async |it| it.sync(batch, "test").await);
                assert!(!matches!(reply, Reply::Forgotten), "a call skips a seq");
                if let Reply::Synced(synced) = &mut reply {
                    let pinned = batch
                        .leaves
                        .iter()
                        .filter(|it| self.pinned.contains(&it.token));
                    synced
                        .rows
                        .extend(pinned.map(|it| news(it.claim, State::Pinned)));
                }
                return reply;
            }
            Call::Close(lease) => _ = self.at(now, async |it| it.end_lease(*lease as i64).await),
            Call::Show | Call::Ping => {}
        }
        Reply::Done { more: false }
    }

    /// The rows at the end of `mylock_wait`.
    pub fn wait(&mut self, (lease, target): &(LeaseId, Target), now: Time) -> Vec<News> {
        let mut rows = Vec::new();
        self.at(now, async |it| {
            it.report(*lease as i64, target, &mut rows).await
        });
        rows
    }

    pub fn break_claim(&mut self, index: usize, now: Time) {
        if let Some(Claim { name, token, .. }) = self.claims.get(index).map(|it| it.claim.clone()) {
            let plain = Breaking {
                now: false,
                breakage: Breakage {
                    by: "test".into(),
                    reason: None,
                },
            };
            self.at(now, async |it| {
                it.break_claim(&name, token as i64, &plain).await
            });
        }
    }

    pub fn pin(&mut self, token: Token) {
        let pin = query("INSERT INTO pin VALUES (?)").bind(token as i64);
        block_on(self.connection.execute(pin)).unwrap();
        self.pinned.push(token);
    }

    pub fn end_transactions(&mut self) {
        if self.pinned.drain(..).count() > 0 {
            block_on(self.connection.execute("DELETE FROM pin")).unwrap();
        }
    }

    pub fn claim(&self, token: Token) -> Option<&Row> {
        self.claims.iter().find(|it| it.claim.token == token)
    }
}
