//! Writes the protocol's calls as SQL text, and reads their replies.
//!
//! Users' text travels in hex, which means the same under every character set and `sql_mode`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::{self, Display, Write};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use sqlx::Row as _;

use super::errors::malformed;
use super::session::number;
use super::{Server, sql};
use crate::error::Result;
use crate::proto::call::{Add, After, Applied, Ask, Batch, Heard, Look, Placed, Reply};
use crate::proto::rule::{Front, Limit};
use crate::proto::{ClaimId, LeaseId, RequestId, Ticket};
use crate::store::{Amendment, Row, Selection, micros};

pub(super) const SLOTS: u32 = 16384;

/// What `mylock_v1_look` writes: count, smallest limit, first ticket and blocker.
#[derive(Clone, Copy, Deserialize)]
struct Summary(u64, Option<u32>, Option<Ticket>, Option<Ticket>);

impl From<Summary> for Look {
    fn from(Summary(claims, room, first, blocker): Summary) -> Self {
        Self {
            ahead: Front {
                claims,
                room: Limit::new(room),
            },
            first,
            blocker,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum CallReply {
    Late,
    Expired,
    Forgotten,
    Applied(Box<Report>),
}

#[derive(Deserialize)]
struct Report {
    base: Option<Ticket>,
    barrier: Option<Ticket>,
    plain: bool,
    eventful: bool,
    more_to_sweep: bool,
    present: Option<HashSet<ClaimId>>,
    pinned: Vec<ClaimId>,
    refused: Vec<RequestId>,
    found: Vec<(ClaimId, Ticket)>,
    looks: Vec<(ClaimId, Option<Summary>)>,
    broken: Vec<ClaimId>,
}

impl Server {
    async fn json<T: DeserializeOwned>(&mut self, call: String) -> Result<T> {
        let row = self.session.one(call).await?;
        serde_json::from_slice(row.try_get_unchecked(0).map_err(malformed)?).map_err(malformed)
    }

    pub async fn open_lease(&mut self, holder: &str, ttl: Duration) -> Result<Reply> {
        let (lease, granted, untidy) = self
            .json(format!(
                "CALL mylock_v1_open(X'{}',{})",
                hex::encode(holder),
                micros(ttl)
            ))
            .await?;
        Ok(Reply::Opened {
            lease,
            ttl: Duration::from_micros(granted).min(ttl),
            untidy,
        })
    }

    pub async fn retire(&mut self, lease: LeaseId) -> Result<Reply> {
        Ok(Reply::Retired {
            more: self.json(format!("CALL mylock_v1_retire({lease})")).await?,
        })
    }

    pub async fn batch(&mut self, batch: &Batch) -> Result<Reply> {
        if let (None, [ask @ Ask { clear: false, .. }], []) =
            (batch.seq, &batch.asks[..], &batch.hang[..])
        {
            let (barrier, look) = self.wait(ask, None).await?;
            return Ok(Reply::Applied(Applied {
                barrier,
                answers: vec![look],
                ..Applied::default()
            }));
        }
        if let Some(applied) = self.quick(batch).await? {
            return Ok(Reply::Applied(applied));
        }
        let mut slots = BTreeMap::new();
        for (n, add) in (1_u32..).zip(&batch.adds) {
            let (after, last) = slots.entry(slot(add)).or_insert((Ticket::MAX, 0));
            (*after, *last) = (add.after.ticket().min(*after), n);
        }
        let call = format!(
            "CALL mylock_v1_call({},{},{},{},{},{},{},{},{},{},{})",
            batch.lease,
            Nullable(batch.seq),
            batch.repeat,
            batch.renew,
            batch.sweep,
            list(&batch.releases, |out, it| write!(
                out,
                r#"[{},"{}",{}]"#,
                it.claim.0,
                hex::encode(&*it.name),
                it.ticket
            )),
            list(&batch.adds, write_add),
            list(slots, |out, (slot, (after, last))| write!(
                out,
                "[{slot},{after},{last}]"
            )),
            list(&batch.asks, write_ask),
            list(&batch.hang, |out, claim| write!(out, "{}", claim.0)),
            list(&batch.ring, |out, claim| write!(out, "{}", claim.0)),
        );
        Ok(match self.json(call).await? {
            CallReply::Late => Reply::Late,
            CallReply::Expired => Reply::Expired,
            CallReply::Forgotten => Reply::Forgotten,
            CallReply::Applied(report) => {
                self.eventful = report.eventful;
                Reply::Applied(report.into_applied(batch))
            }
        })
    }

    /// `None` if the batch is not of the commonest kind, or the server wants the full call.
    async fn quick(&mut self, batch: &Batch) -> Result<Option<Applied>> {
        let (release, add, ask) = (
            batch.releases.first(),
            batch.adds.first(),
            batch.asks.first(),
        );
        let fits = !(self.eventful || batch.renew || batch.sweep)
            && [batch.releases.len(), batch.adds.len(), batch.asks.len(), batch.hang.len(), batch.ring.len()].iter().all(|len| *len <= 1)
            && add.is_none_or(|add| add.value.is_none())
            && ask.is_none_or(|ask| !ask.clear)
            // There is one look, and the ask has it.
            && add.zip(ask).is_none_or(|(add, ask)| add.name == ask.name && matches!(add.after, After::Own(_)));
        let (Some(seq), true) = (batch.seq, fits) else {
            return Ok(None);
        };
        let bytes =
            |text: Option<&str>| Nullable(text.map(|text| format!("X'{}'", hex::encode(text))));
        let call = format!(
            "CALL mylock_v1_quick({},{seq},{},{},{},{},{},{},{},{},{},{},{},{},{})",
            batch.lease,
            bytes(release.map(|release| &*release.name)),
            Nullable(release.map(|release| release.ticket)),
            bytes(add.map(|add| &*add.name).or(ask.map(|ask| &*ask.name))),
            Nullable(add.map(|add| add.claim.0)),
            Nullable(add.and_then(|add| add.limit.get())),
            Nullable(add.map(|add| add.after.ticket())),
            add.is_some_and(|add| add.is_try),
            bytes(add.and_then(|add| add.owner.as_deref())),
            Nullable(ask.map(|ask| ask.floor)),
            Nullable(ask.map(|ask| ask.ticket)),
            Nullable(ask.and_then(|ask| ask.limit.get())),
            Nullable(batch.hang.first().map(|claim| claim.0)),
            Nullable(batch.ring.first().map(|claim| claim.0)),
        );
        let reply: Option<(Option<Ticket>, u8, Option<Summary>)> = self.json(call).await?;
        let Some((ticket, joined, summary)) = reply else {
            return Ok(None);
        };
        let look = summary.map(Look::from);
        let placed = |ticket| Placed {
            ticket,
            look: if joined == 0 {
                Some(Look::NOBODY)
            } else {
                look.filter(|_| ask.is_none())
            },
        };
        Ok(Some(Applied {
            plain: true,
            placed: add.iter().map(|_| ticket.map(placed)).collect(),
            answers: ask.iter().map(|_| look).collect(),
            ..Applied::default()
        }))
    }

    /// Waits on the doorbell of `blocker`, if any, and looks.
    pub async fn wait(&mut self, ask: &Ask, blocker: Option<Ticket>) -> Result<Heard> {
        let blocker = Nullable(blocker);
        let (name, limit) = (hex::encode(&*ask.name), Nullable(ask.limit.get()));
        let call = format!(
            "CALL mylock_v1_wait(X'{name}',{},{},{limit},{blocker})",
            ask.floor, ask.ticket
        );
        let (barrier, summary): (Option<Ticket>, Option<Summary>) = self.json(call).await?;
        Ok((barrier, summary.map(Look::from)))
    }

    pub async fn amend(
        &mut self,
        name: &str,
        ticket: Ticket,
        amendment: Amendment,
    ) -> Result<bool> {
        let (action, time, seq) = match amendment {
            Amendment::Keep(hold) => ("keep", Some(hold), None),
            Amendment::Detach(ttl) => ("detach", ttl, None),
            Amendment::Renew { ttl, seq } => ("renew", Some(ttl.unwrap_or_default()), Some(seq)),
            Amendment::Release => ("release", None, None),
            Amendment::Break { now } => (if now { "break now" } else { "break" }, None, None),
        };
        let (name, time, seq) = (hex::encode(name), Nullable(time.map(micros)), Nullable(seq));
        let call = format!(
            "CALL mylock_v1_amend('{action}',X'{name}',{ticket},{time},{seq},@mylock_done); SELECT @mylock_done"
        );
        Ok(number(&self.session.one(call).await?, 0)? != 0)
    }

    pub async fn list(
        &mut self,
        Selection {
            first,
            last,
            most,
            contended,
        }: &Selection,
    ) -> Result<Vec<Row>> {
        let call = format!(
            "CALL mylock_v1_list(X'{}',X'{}',{most},{contended})",
            hex::encode(first),
            hex::encode(last)
        );
        self.session
            .call(call)
            .await?
            .iter()
            .map(|row| Row::decode(row).map_err(malformed))
            .collect()
    }

    pub async fn sweep(&mut self) -> Result<(u64, bool)> {
        let row = self.session.one(sql("sweep")).await?;
        Ok((number(&row, 0)?.cast_unsigned(), number(&row, 1)? != 0))
    }
}

impl Report {
    fn into_applied(self, batch: &Batch) -> Applied {
        let looks: HashMap<_, _> = self
            .looks
            .into_iter()
            .map(|(claim, summary)| (claim, summary.map(Look::from)))
            .collect();
        let found: HashMap<_, _> = self.found.into_iter().collect();
        let placed = (1..)
            .zip(&batch.adds)
            .map(|(offset, add)| match self.base {
                None => found
                    .get(&add.claim)
                    .map(|&ticket| Placed { ticket, look: None }),
                Some(_) if add.is_try && self.refused.contains(&add.claim.request()) => None,
                Some(base) => {
                    let look = looks.get(&add.claim).copied().unwrap_or(Some(Look::NOBODY));
                    Some(Placed {
                        ticket: base.saturating_add(offset),
                        look: look.filter(|_| !add.is_try),
                    })
                }
            })
            .collect();
        Applied {
            answers: batch
                .asks
                .iter()
                .map(|ask| looks.get(&ask.claim).copied().flatten())
                .collect(),
            placed,
            barrier: self.barrier,
            plain: self.plain,
            pinned: self.pinned,
            refused: self.refused,
            broken: self.broken,
            more_to_sweep: self.more_to_sweep,
            present: self.present,
        }
    }
}

/// The statement that fences `claims` in whatever database the caller's connection is using.
pub(crate) fn fence_statement(database: &str, claims: &[(&str, Ticket)]) -> String {
    let claims = list(claims, |out, (name, ticket)| {
        write!(out, r#"["{}",{ticket}]"#, hex::encode(name))
    });
    format!(
        "CALL {}.mylock_v1_fence({claims})",
        super::schema::quote_identifier(database)
    )
}

fn slot(add: &Add) -> u32 {
    crc32fast::hash(add.name.as_bytes()) % SLOTS
}

fn write_add(out: &mut String, add: &Add) -> fmt::Result {
    let (name, limit) = (hex::encode(&*add.name), add.limit.get().unwrap_or(0));
    let attempt = if add.is_try { add.claim.request() } else { 0 };
    write!(
        out,
        r#"[{},{},"{name}",{},{limit},{attempt}"#,
        add.claim.0,
        slot(add),
        add.after.ticket()
    )?;
    // An owner is hex digits and dots. An election has none, and leaves an empty one in its place.
    match (&add.owner, &add.value) {
        (None, None) => write!(out, "]"),
        (Some(owner), None) => write!(out, r#","{owner}"]"#),
        (owner, Some(value)) => write!(
            out,
            r#","{}","{}"]"#,
            owner.as_deref().unwrap_or_default(),
            hex::encode(&**value)
        ),
    }
}

fn write_ask(out: &mut String, ask: &Ask) -> fmt::Result {
    let (name, limit) = (hex::encode(&*ask.name), ask.limit.get().unwrap_or(0));
    write!(
        out,
        r#"[{},"{name}",{},{},{limit},{}]"#,
        ask.claim.0,
        ask.floor,
        ask.ticket,
        u8::from(ask.clear)
    )
}

/// A JSON array as an SQL string, or NULL if it would be empty.
fn list<T>(
    items: impl IntoIterator<Item = T>,
    write_item: impl Fn(&mut String, T) -> fmt::Result,
) -> String {
    let mut out = String::new();
    for item in items {
        out.push_str(if out.is_empty() { "'[" } else { "," });
        // Writing to a string cannot fail.
        _ = write_item(&mut out, item);
    }
    out.push_str(if out.is_empty() { "NULL" } else { "]'" });
    out
}

pub(super) struct Nullable<T>(pub Option<T>);

impl<T: Display> Display for Nullable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(f),
            None => f.write_str("NULL"),
        }
    }
}
