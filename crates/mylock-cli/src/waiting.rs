//! The way to a grant, for `run` and `acquire`: connect, then wait as long as the flags allow.

use std::time::Duration;

use mylock::{Claim, Client, ErrorKind};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::args::Request;
use crate::failure::{Failure, Result};
use crate::supervise::Signals;
use crate::{live_line, stderr};

/// It grows while the server is full, and is cut by a random part, so that a crowd spreads out.
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
/// Even the shortest `-w` leaves this long to log in, or a healthy server would seem dead.
const LOGIN_ALLOWANCE: Duration = Duration::from_secs(2);
/// Withdrawing can take a login, and a whole crowd may have been signalled at once (G7).
const TIME_TO_WITHDRAW: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug)]
pub enum Patience {
    None,
    AtMost(Duration),
    ForEver,
}

#[derive(Debug)]
pub struct Waiter<'a> {
    request: &'a Request,
    names: &'a [String],
    /// When `-w` ends.
    deadline: Option<Instant>,
    signals: &'a Signals,
}

impl<'a> Waiter<'a> {
    pub fn new(request: &'a Request, names: &'a [String], signals: &'a Signals) -> Self {
        let deadline = request.wait.map(|wait| Instant::now() + wait);
        Self {
            request,
            names,
            deadline,
            signals,
        }
    }

    pub fn patience(&self) -> Patience {
        match self
            .deadline
            .map(|deadline| deadline.duration_since(Instant::now()))
        {
            Some(Duration::ZERO) => Patience::None,
            Some(left) => Patience::AtMost(left),
            None if self.request.nonblock => Patience::None,
            None => Patience::ForEver,
        }
    }

    /// Without `-w`, a wrong address fails at once instead of hanging. A server that has said "Too
    /// many connections" is the right one, and is waited for like the lock.
    pub async fn connect(&self, url: &str, ttl: Option<Duration>) -> Result<Client> {
        // No sooner: threads must start after the watchdog's fork, and with signals blocked.
        stderr::write_in_background();
        let attempt = || {
            let mut builder = Client::builder();
            if let Some(ttl) = ttl {
                builder = builder.ttl(ttl);
            }
            if let Some(holder) = &self.request.holder {
                builder = builder.holder(holder);
            }
            async { builder.connect(url).await }
        };
        let last_moment = self
            .deadline
            .map(|deadline| deadline.max(Instant::now() + LOGIN_ALLOWANCE));
        let attempts = async {
            let mut failure = Failure::Unreachable(
                "the database did not answer before the wait ended; check its address".into(),
            );
            let mut refusals = 0;
            loop {
                let result = match last_moment {
                    Some(moment) => timeout_at(moment, attempt()).await,
                    None => Ok(attempt().await),
                };
                let error = match result {
                    Ok(Err(error)) if error.kind() == ErrorKind::Unavailable => error,
                    Ok(result) => return Ok(result?),
                    Err(_) => return Err(failure),
                };
                refusals += u32::from(error.is_too_many_connections());
                if self.deadline.is_none() && (refusals == 0 || self.request.nonblock) {
                    return Err(error.into());
                }
                tracing::info!("{error}");
                failure = error.into();
                let pause =
                    (RECONNECT_PAUSE * (1 << refusals.min(3))).mul_f64(1.0 - fastrand::f64() / 2.0);
                let next = Instant::now() + pause;
                sleep_until(self.deadline.map_or(next, |deadline| deadline.min(next))).await;
                if self
                    .deadline
                    .is_some_and(|deadline| Instant::now() >= deadline)
                {
                    return Err(failure);
                }
            }
        };
        self.signals.interrupt(attempts).await?
    }

    /// Awaits `locking`, whose `None` means busy. A signal drops it, which withdraws its claims.
    pub async fn wait<T>(
        &self,
        client: &Client,
        is_ours: impl Fn(&Claim) -> bool,
        locking: impl Future<Output = mylock::Result<Option<T>>>,
    ) -> Result<T> {
        let outcome = async {
            let granted = tokio::select! {
                granted = locking => granted?,
                never = live_line::keep(client, self.names, is_ours) => match never {},
            };
            let code = self.request.conflict_exit_code;
            match granted {
                Some(lock) => Ok(lock),
                // Cron mails whatever is printed, and `-E 0` says that busy is not worth a mail.
                None if code == 0 && !stderr::is_watched() => Err(Failure::Exited(0)),
                None => Err(Failure::Busy {
                    code,
                    message: live_line::why_busy(client, self.names).await,
                }),
            }
        };
        let interrupted = match self.signals.interrupt(outcome).await {
            Ok(outcome) => return outcome,
            Err(interrupted) => interrupted,
        };
        // A second signal cuts this short.
        let _ = self
            .signals
            .interrupt(timeout(TIME_TO_WITHDRAW, client.close()))
            .await;
        Err(interrupted)
    }
}
