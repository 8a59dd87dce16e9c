//! An owner's requests: they enter what it holds, and give up on a deadlock.

use std::fmt::Write;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};

use super::spec::{Holdings, LockSpec};
use crate::client::Client;
use crate::driver::Grant;
use crate::error::{Error, ErrorKind, Result};
use crate::guard::Guard;
use crate::proto::{Keep, Name, Wait, deadlock};
use crate::store::{Row, Selection};

const FIRST_LOOK: Duration = Duration::from_secs(1);
const LAST_LOOK: Duration = Duration::from_secs(4);

impl Holdings {
    pub async fn acquire(
        &self,
        spec: &LockSpec,
        names: &[Name],
        wait: Wait,
    ) -> Result<Option<Guard>> {
        let mut held = self.held.lock().await;
        // A claim that others share cannot be detached, so that waits, and finds its deadlock.
        let detaches = matches!(spec.keep, Some(Keep::Detached(_)));
        let (mut grants, mut missing) = (Vec::<Arc<Grant>>::new(), Vec::new());
        for name in names {
            match held
                .get(name)
                .and_then(|(grant, _)| grant.upgrade())
                .filter(|grant| grant.check().is_ok() && !detaches)
            {
                Some(grant) if grant.limit > spec.limit => {
                    let message = format!(
                        "this owner shares {name:?}, and would wait for itself to take it more strictly; release it first"
                    );
                    return Err(Error::new(ErrorKind::Deadlock, message));
                }
                Some(grant) if grants.iter().any(|seen| Arc::ptr_eq(seen, &grant)) => {}
                Some(grant) => grants.push(grant),
                None => missing.push(name.clone()),
            }
        }
        if !missing.is_empty() {
            // Nobody waits for an owner that has no ancestor and holds nothing.
            let can_deadlock =
                self.id.contains('.') || held.values().any(|(grant, _)| grant.strong_count() > 0);
            let request = pin!(spec.grant(missing.into(), wait));
            let grant = if can_deadlock {
                match select(request, pin!(self.find_deadlock(&spec.client))).await {
                    Either::Left((grant, _)) => grant?,
                    Either::Right((error, _)) => return Err(error),
                }
            } else {
                request.await?
            };
            let Some(grant) = grant else { return Ok(None) };
            if held.len() == held.capacity() || !can_deadlock {
                held.retain(|_, (grant, _)| grant.strong_count() > 0);
            }
            held.extend(
                grant
                    .claims()
                    .map(|(name, token)| (name.clone(), (Arc::downgrade(&grant), token))),
            );
            grants.push(grant);
        }
        let claims = names
            .iter()
            .filter_map(|name| Some((name.clone(), held.get(name)?.1)))
            .collect();
        Ok(Some(Guard {
            grants,
            claims,
            client: spec.client.clone(),
        }))
    }

    /// Ends only if this owner's request should withdraw.
    async fn find_deadlock(&self, client: &Client) -> Error {
        let mut pause = FIRST_LOOK;
        loop {
            if let Err(closed) = client.driver.inbox.sleep(pause).await {
                return closed;
            }
            // An outage is the request's to report.
            let Ok(mut rows) = client
                .rows(Selection {
                    contended: true,
                    ..Selection::prefix("")
                })
                .await
            else {
                continue;
            };
            rows.retain(|row| !row.has_expired() && !row.broken);
            let snapshot: Vec<_> = rows.iter().map(entry).collect();
            if let Some(cycle) = deadlock::find(&snapshot, &self.id) {
                return describe(&rows, &cycle);
            }
            pause = (pause + FIRST_LOOK / 2).min(LAST_LOOK);
        }
    }
}

fn entry(row: &Row) -> deadlock::Entry<'_> {
    let request = (row.lease, row.claim.request());
    deadlock::Entry {
        name: &row.name,
        token: row.token,
        limit: row.limit,
        request,
        owner: row.owner.as_deref(),
    }
}

/// `cycle` has pairs of claims: one that waits, and one ahead of it.
fn describe(rows: &[Row], cycle: &[usize]) -> Error {
    let mut message = String::from("waiting would deadlock:");
    for pair in cycle.chunks_exact(2) {
        let (waiter, ahead) = (&rows[pair[0]], &rows[pair[1]]);
        _ = write!(
            message,
            " {:?} waits for {:?} behind {:?};",
            waiter.holder, waiter.name, ahead.holder
        );
    }
    Error::new(
        ErrorKind::Deadlock,
        message + " release and try again, or take the locks in one request",
    )
}
