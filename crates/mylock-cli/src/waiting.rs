//! The way to a grant, for `run` and `acquire`: connect, then wait as long as the flags allow.

use std::time::Duration;

use mylock::{Claim, Client, ErrorKind};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::args::Request;
use crate::failure::{Failure, Result};
use crate::supervise::Signals;
use crate::{live_line, stderr};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);
/// Even the shortest `-w` leaves this long to log in, or a healthy server would seem dead.
const LOGIN_ALLOWANCE: Duration = Duration::from_secs(2);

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

    /// Only `-w` retries, so that a wrong address fails at once instead of hanging.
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
        let Some(deadline) = self.deadline else {
            return Ok(self.signals.interrupt(attempt()).await??);
        };
        let last_moment = deadline.max(Instant::now() + LOGIN_ALLOWANCE);
        let attempts = async {
            let mut failure = Failure::Unreachable(
                "the database did not answer before the wait ended; check its address".into(),
            );
            while let Ok(result) = timeout_at(last_moment, attempt()).await {
                match result {
                    Err(error) if error.kind() == ErrorKind::Unavailable => {
                        tracing::info!("{error}");
                        failure = error.into();
                    }
                    result => return Ok(result?),
                }
                sleep_until(deadline.min(Instant::now() + RECONNECT_PAUSE)).await;
                if Instant::now() >= deadline {
                    break;
                }
            }
            Err(failure)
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
        self.signals.interrupt(outcome).await?
    }
}
