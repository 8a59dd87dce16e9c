//! The least that a client of docs/protocol.md needs: a connection, a lease and its `seq`.

use crate::sql::session::Session;
use crate::support::Site;

/// A row of a reply, without the columns that are only hints.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub id: u64,
    pub part: u64,
    pub state: String,
    pub token: Option<u64>,
}

#[derive(Debug)]
pub struct Reply {
    /// The state of the lease.
    pub lease: String,
    pub trust: Option<u64>,
    pub rows: Vec<Row>,
}

impl Reply {
    pub fn states(&self) -> Vec<&str> {
        self.rows.iter().map(|row| row.state.as_str()).collect()
    }

    /// What the last row about a request says.
    pub fn state(&self, id: u64) -> &str {
        let row = self.rows.iter().rfind(|row| row.id == id);
        row.map_or("no row", |row| &row.state)
    }

    pub fn token(&self, id: u64) -> u64 {
        let row = self.rows.iter().find(|row| row.id == id);
        row.and_then(|row| row.token).expect("a token")
    }
}

pub struct Lease {
    pub sql: Session,
    pub id: String,
    pub seq: u64,
    pub installation: String,
}

impl Lease {
    pub async fn open(site: &Site) -> Self {
        Self::open_on(Session::open(site).await).await
    }

    pub async fn open_on(mut sql: Session) -> Self {
        let rows = sql.records("CALL mylock_open('test', 600, NULL)").await;
        Self {
            sql,
            id: rows[0]["lease"].clone(),
            seq: 0,
            installation: rows[0]["installation"].clone(),
        }
    }

    pub fn statement(&self, seq: Option<u64>, ops: Option<&str>, watch: Option<&str>) -> String {
        let seq = seq.map_or("NULL".to_owned(), |seq| seq.to_string());
        let [ops, watch] = [ops, watch].map(|text| text.map_or("NULL".to_owned(), quoted));
        format!("CALL mylock_sync('{}', {seq}, {ops}, {watch})", self.id)
    }

    pub async fn call(
        &mut self,
        seq: Option<u64>,
        ops: Option<&str>,
        watch: Option<&str>,
    ) -> Reply {
        let statement = self.statement(seq, ops, watch);
        let records = self.sql.records(&statement).await;
        let (lease, claims) = records.split_first().expect("the lease's row");
        assert_eq!(lease["id"], "0");
        let rows = claims.iter().map(|row| Row {
            id: row["id"].parse().unwrap(),
            part: row["part"].parse().unwrap(),
            state: row["state"].clone(),
            token: row.get("token").map(|token| token.parse().unwrap()),
        });
        Reply {
            lease: lease["state"].clone(),
            trust: lease.get("ms").map(|ms| ms.parse().unwrap()),
            rows: rows.collect(),
        }
    }

    /// The next call, which must be answered `ok`.
    pub async fn sync(&mut self, ops: &str, watch: Option<&str>) -> Reply {
        self.seq += 1;
        let reply = self.call(Some(self.seq), Some(ops), watch).await;
        assert_eq!(reply.lease, "ok", "{ops}");
        reply
    }

    pub async fn apply(&mut self, op: &str, items: &[String]) -> Reply {
        self.sync(&ops(op, items), None).await
    }

    pub async fn watch(&mut self, items: &[String]) -> Reply {
        self.call(None, None, Some(&list(items))).await
    }

    /// Joins a mutex's queue, expects this state, and returns the token.
    pub async fn join(&mut self, id: u64, name: &str, state: &str) -> u64 {
        let reply = self.apply("join", &[item(id, name, "")]).await;
        assert_eq!(reply.state(id), state, "{name}");
        reply.token(id)
    }

    pub async fn close(&mut self) {
        let call = format!("CALL mylock_close('{}')", self.id);
        while self.sql.number(&call).await == 1 {}
    }
}

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

/// An item in the usual spelling. `more` is further keys, each after a comma.
pub fn item(id: u64, name: &str, more: &str) -> String {
    format!(r#"{{"id":{id},"name":"{}"{more}}}"#, hex::encode(name))
}

/// An item that names a claim.
pub fn claim(id: u64, name: &str, token: u64, more: &str) -> String {
    item(id, name, &format!(r#","token":{token}{more}"#))
}

pub fn list(items: &[String]) -> String {
    format!("[{}]", items.join(","))
}

pub fn ops(op: &str, items: &[String]) -> String {
    format!(r#"{{"{op}":{}}}"#, list(items))
}

/// The tokens and states that `mylock_queue` gives.
pub async fn queue(sql: &mut Session, name: &str) -> Vec<(u64, String)> {
    let call = format!("CALL mylock_queue(UNHEX('{}'))", hex::encode(name));
    let rows = sql.records(&call).await.into_iter();
    rows.map(|row| (row["token"].parse().unwrap(), row["state"].clone()))
        .collect()
}

/// Changes whenever any of mylock's rows does.
pub async fn contents(site: &Site) -> Vec<Vec<String>> {
    let tables = "mylock_settings, mylock_lease, mylock_claim, mylock_break, mylock_counter";
    site.rows(&format!("CHECKSUM TABLE {tables}")).await
}
