//! An owner's requests: they enter what it holds, and give up on a deadlock.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};

use super::spec::{Holdings, LockSpec};
use crate::client::Client;
use crate::driver::Grant;
use crate::error::{Error, ErrorKind, Result};
use crate::guard::Guard;
use crate::proto::rule::Limit;
use crate::proto::{Keep, Name, Wait, deadlock};
use crate::store::{Claim, ClaimState, Row, Selection};

/// Between searches for a deadlock.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

impl Holdings {
    pub fn new(id: String) -> Arc<Self> {
        let (id, held) = (id.into(), Default::default());
        Arc::new(Self { id, held })
    }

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
            let grant = held.get(name).and_then(|(grant, _)| grant.upgrade());
            match grant.filter(|grant| grant.check().is_ok() && !detaches) {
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
            for (name, token) in grant.claims() {
                held.insert(name.clone(), (Arc::downgrade(&grant), token));
            }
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
        let mut pause = FIRST_PAUSE;
        loop {
            if let Err(closed) = client.driver.inbox.sleep(pause).await {
                return closed;
            }
            let mut selection = Selection::prefix("");
            selection.contended = true;
            // An outage is the request's to report.
            let Ok(mut rows) = client.rows(selection).await else {
                continue;
            };
            rows.retain(|row| row.claim.state != ClaimState::Expired && !row.claim.broken);
            let snapshot: Vec<_> = rows.iter().map(entry).collect();
            if let Some(cycle) = deadlock::find(&snapshot, &self.id) {
                return describe(&rows, &cycle);
            }
            pause = (pause + FIRST_PAUSE / 2).min(LONGEST_PAUSE);
        }
    }
}

fn entry(row: &Row) -> deadlock::Entry<'_> {
    deadlock::Entry {
        name: &row.claim.name,
        token: row.claim.token,
        limit: Limit::new(row.claim.limit),
        request: (row.lease, row.id.request()),
        owner: row.claim.owner.as_deref(),
    }
}

/// `cycle` has pairs of claims: one that waits, and one ahead of it.
fn describe(rows: &[Row], cycle: &[usize]) -> Error {
    let mut message = String::from("waiting would deadlock:");
    for pair in cycle.chunks_exact(2) {
        let Claim { holder, name, .. } = &rows[pair[0]].claim;
        let ahead = &rows[pair[1]].claim.holder;
        message += &format!(" {holder:?} waits for {name:?} behind {ahead:?};");
    }
    message += " release and try again, or take the locks in one request";
    Error::new(ErrorKind::Deadlock, message)
}
