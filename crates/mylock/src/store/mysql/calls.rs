//! Writes the protocol's calls as SQL text, and reads their replies.
//!
//! Users' text travels in hex, which means the same under every character set and `sql_mode`.

use std::fmt::{self, Write};
use std::time::Duration;

use serde::Deserialize;
use serde::de::value::StringDeserializer;

use super::Server;
use super::errors::malformed;
use super::row::{self, number, number_or_null, text, text_or_null};
use super::statements::{Hex, Nullable, quote_identifier};
use crate::error::{Breakage, Result};
use crate::proto::call::{Batch, Join, News, Record, Reply, State, Synced, Target};
use crate::proto::rule::{Front, Limit};
use crate::proto::{ClaimId, Keep, LeaseId, Name, Token};
use crate::store::{Amendment, Breaking, Row, Selection, micros};

impl Server {
    /// With a TTL of zero it opens no lease.
    pub async fn open(
        &mut self,
        holder: &str,
        ttl: Duration,
        seen: Option<&(Name, Token)>,
    ) -> Result<Reply> {
        let seen = seen.map(|(name, token)| {
            let (installation, name) = (&self.settings.installation, hex::encode(&**name));
            let seen =
                format!(r#"{{"installation":"{installation}","name":"{name}","token":{token}}}"#);
            format!("X'{}'", hex::encode(seen))
        });
        let (holder, seconds) = (hex::encode(holder), ttl.as_secs_f64());
        let call = format!("CALL mylock_open(X'{holder}',{seconds},{})", Nullable(seen));
        let row = self.session.call_for_row(call).await?;
        if ttl.is_zero() {
            return Ok(Reply::Done { more: false });
        }
        let millis = |column| {
            number(&row, column).map(|ms| Duration::from_millis(ms.try_into().unwrap_or(0)))
        };
        Ok(Reply::Opened {
            lease: text(&row, "lease")?.parse().map_err(malformed)?,
            ttl: millis("ttl_ms")?.min(ttl),
            trust: millis("ms")?,
        })
    }

    pub async fn close_lease(&mut self, lease: LeaseId) -> Result<Reply> {
        let row = self
            .session
            .call_for_row(format!("CALL mylock_close({lease})"))
            .await?;
        Ok(Reply::Done {
            more: number(&row, 0)? != 0,
        })
    }

    pub async fn sync(&mut self, batch: &Batch, holder: &str) -> Result<Reply> {
        let mut call = String::new();
        write_sync(&mut call, batch, holder).map_err(malformed)?;
        let rows = self.session.call(call).await?;
        let (lease, rows) = rows.split_first().ok_or_else(|| malformed("no row"))?;
        let (lists_all, is_closed) = match text(lease, 2)?.as_str() {
            "ok" => (false, false),
            "paused" => (true, false),
            "closed" => (false, true),
            "forgotten" => return Ok(Reply::Forgotten),
            _ => return Ok(Reply::Expired),
        };
        let mut synced = Synced {
            trust: maybe(lease, 4)?.map(Duration::from_millis),
            lists_all,
            is_closed,
            ..Synced::default()
        };
        for row in rows {
            let news = decode(row)?;
            synced.rows.push(news);
            if news.state == State::Broken
                && let Some(by) = text_or_null(row, "broken_by")?
            {
                let reason = text_or_null(row, "reason")?;
                synced.breakages.push((news.claim, Breakage { by, reason }));
            }
        }
        Ok(Reply::Synced(synced))
    }

    /// Blocks for up to a second, until the claim ahead leaves.
    pub async fn wait(&mut self, Target { name, token, .. }: &Target) -> Result<Vec<News>> {
        let call = format!("CALL mylock_wait(X'{}',{token},1)", hex::encode(&**name));
        self.session.call(call).await?.iter().map(decode).collect()
    }

    pub async fn amend(&mut self, name: &str, token: Token, amendment: Amendment) -> Result<bool> {
        let (action, time, seq) = match amendment {
            Amendment::Renew { ttl, seq } => ("renew", Some(ttl.unwrap_or_default()), Some(seq)),
            Amendment::Release => ("release", None, None),
        };
        let (name, time, seq) = (hex::encode(name), Nullable(time.map(micros)), Nullable(seq));
        let call =
            format!("CALL mylock_internal_command('{action}',X'{name}',{token},{time},{seq})");
        Ok(number(&self.session.call_for_row(call).await?, 0)? != 0)
    }

    pub async fn break_claim(&mut self, name: &str, token: Token, how: &Breaking) -> Result<bool> {
        let (name, by) = (Hex(name), Hex(&how.breakage.by));
        let (now, reason) = (how.now, Nullable(how.breakage.reason.as_deref().map(Hex)));
        let call = format!("CALL mylock_internal_break({name},{token},{now},{by},{reason})");
        Ok(number(&self.session.call_for_row(call).await?, 0)? == 0)
    }

    pub async fn sweep(&mut self) -> Result<(u64, bool)> {
        let call = "CALL mylock_internal_command('sweep',NULL,NULL,NULL,NULL)";
        let row = self.session.call_for_row(call).await?;
        Ok((number(&row, 1)?.cast_unsigned(), number(&row, 0)? != 0))
    }

    pub async fn list(&mut self, selection: &Selection) -> Result<Vec<Row>> {
        let (first, last) = (hex::encode(&selection.first), hex::encode(&selection.last));
        let (most, contended) = (selection.most, selection.contended);
        let call = format!("CALL mylock_internal_list(X'{first}',X'{last}',{most},{contended})");
        let rows = self.session.call(call).await?;
        let decode = |row| {
            Row::decode(
                |at| number(row, at),
                |at| number_or_null(row, at),
                |at| text_or_null(row, at),
            )
        };
        rows.iter().map(decode).collect()
    }
}

/// The statement that fences `claims` in whatever database the caller's connection is using.
pub(crate) fn fence_statement(database: &str, claims: &[(&str, Token)]) -> String {
    let claim = |(name, token): &(&str, Token)| {
        format!(r#"{{"name":"{}","token":{token}}}"#, hex::encode(name))
    };
    let claims: Vec<_> = claims.iter().map(claim).collect();
    format!(
        "CALL {}.mylock_internal_fence('[{}]', FALSE)",
        quote_identifier(database),
        claims.join(",")
    )
}

fn maybe(row: &row::Row, column: usize) -> Result<Option<u64>> {
    let number = number_or_null(row, column)?;
    Ok(number.map(|number| number.try_into().unwrap_or(0)))
}

/// The columns are id, part, state, token, ms, ahead, place and room.
fn decode(row: &row::Row) -> Result<News> {
    let state = StringDeserializer::<serde::de::value::Error>::new(text(row, 2)?);
    let longest = Duration::from_millis(maybe(row, 4)?.unwrap_or(0));
    let front = |(claims, room): (u64, u64)| Front {
        claims,
        room: Limit::new(room.try_into().ok()),
    };
    Ok(News {
        claim: ClaimId::new(number(row, 0)?.cast_unsigned(), number(row, 1)? as usize),
        state: State::deserialize(state).map_err(malformed)?,
        token: maybe(row, 3)?,
        ahead: maybe(row, 5)?,
        place: maybe(row, 6)?
            .zip(maybe(row, 7)?)
            .map(|it| (front(it), longest)),
    })
}

fn write_sync(out: &mut String, batch: &Batch, holder: &str) -> fmt::Result {
    let (mut ops, mut watch) = (String::new(), String::new());
    let target = |out: &mut String, it: &Target| {
        write_claim(out, it.claim, &it.name)?;
        write!(out, r#","token":{}"#, it.token)
    };
    let keep = |out: &mut String, (it, keep): &(Target, Keep)| {
        target(out, it)?;
        match keep {
            Keep::AtLeast(time) | Keep::Detached(Some(time)) => {
                write!(out, r#","ms":{}"#, time.as_micros().div_ceil(1000))
            }
            Keep::Detached(None) => write!(out, r#","ms":-1"#),
        }
    };
    let is_keep = |(_, keep): &&(Target, Keep)| matches!(keep, Keep::AtLeast(_));
    write_list(&mut ops, r#","abandon":"#, &batch.abandons, target)?;
    write_list(
        &mut ops,
        r#","keep":"#,
        batch.keeps.iter().filter(is_keep),
        keep,
    )?;
    write_list(
        &mut ops,
        r#","detach":"#,
        batch.keeps.iter().filter(|it| !is_keep(it)),
        keep,
    )?;
    write_list(&mut ops, r#","leave":"#, &batch.leaves, target)?;
    let joins = (batch.joins.iter()).flat_map(|join| join.claims().map(move |it| (join, it)));
    write_list(&mut ops, r#","join":"#, joins, write_join)?;
    write_list(&mut ops, r#","record":"#, &batch.records, |out, it| {
        write_record(out, it, holder)
    })?;
    if batch.closes {
        ops.push_str(r#","close":true"#);
    }
    write_list(&mut watch, "", &batch.watches, |out, (it, place)| {
        target(out, it)?;
        place.map_or(Ok(()), |place| write!(out, r#","place":{place}"#))
    })?;
    let has_ops = !ops.is_empty() || batch.seq.is_some() && !batch.bare;
    let ops = has_ops.then(|| format!("'{{{}}}'", ops.trim_start_matches(',')));
    let watch = (!watch.is_empty()).then(|| format!("'{watch}'"));
    let (lease, seq, ops, watch) = (
        batch.lease,
        Nullable(batch.seq),
        Nullable(ops),
        Nullable(watch),
    );
    write!(out, "CALL mylock_sync({lease},{seq},{ops},{watch})")
}

fn write_claim(out: &mut String, claim: ClaimId, name: &str) -> fmt::Result {
    write!(
        out,
        r#""id":{},"name":"{}""#,
        claim.request(),
        hex::encode(name)
    )?;
    match claim.part() {
        0 => Ok(()),
        part => write!(out, r#","part":{part}"#),
    }
}

fn write_join(out: &mut String, (join, (claim, name)): (&Join, (ClaimId, &Name))) -> fmt::Result {
    write_claim(out, claim, name)?;
    if join.request.limit != Limit::EXCLUSIVE {
        write!(
            out,
            r#","limit":{}"#,
            join.request.limit.get().map_or(-1, i64::from)
        )?;
    }
    if join.is_try {
        write!(out, r#","try":true"#)?;
    }
    if join.request.records {
        write!(out, r#","record":true"#)?;
    }
    // An owner is hex digits and dots.
    if let Some(owner) = &join.request.owner {
        write!(out, r#","owner":"{owner}""#)?;
    }
    (join.request.value.as_deref()).map_or(Ok(()), |value| {
        write!(out, r#","value":"{}""#, hex::encode(value))
    })
}

fn write_record(out: &mut String, record: &Record, holder: &str) -> fmt::Result {
    write_claim(out, record.claim, &record.name)?;
    let Some(it) = record.progress else {
        return write!(out, r#","outcome":"unused""#);
    };
    let (token, holder) = (it.token, hex::encode(holder));
    let (waited, held) = (it.waited.as_millis(), it.held.as_millis());
    write!(
        out,
        r#","token":{token},"holder":"{holder}","waited":{waited},"ms":{held}"#
    )?;
    if let Some(outcome) = it.outcome {
        write!(out, r#","outcome":"{outcome}""#)?;
    }
    it.exit_code
        .map_or(Ok(()), |code| write!(out, r#","exit":{code}"#))
}

/// `key` and a JSON array of objects, or nothing if it would be empty.
fn write_list<T>(
    out: &mut String,
    key: &str,
    items: impl IntoIterator<Item = T>,
    write_keys: impl Fn(&mut String, T) -> fmt::Result,
) -> fmt::Result {
    let start = out.len();
    for item in items {
        if out.len() == start {
            write!(out, "{key}[{{")
        } else {
            write!(out, "}},{{")
        }?;
        write_keys(out, item)?;
    }
    out.write_str(if out.len() == start { "" } else { "}]" })
}
