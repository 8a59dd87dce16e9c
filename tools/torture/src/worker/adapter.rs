//! The client under test: an adapter process, as `conformance/README.md` describes it.

use std::future::pending;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mylock_conformance::adapter::{self, Adapter, Lock, Spec};
use mylock_torture::history::{Kind, Micros, Request};
use tokio::time::sleep;

use super::dice::Wait;
use crate::held::{Guard, Held};
use crate::journal::{Journal, duration};

/// Longer than any fault keeps a client from connecting.
const CONNECT_LIMIT: Duration = Duration::from_secs(180);

pub(super) struct AdapterGuard {
    pub(super) lock: Lock,
    gives_notice: bool,
}

/// Starts `command` until it connects. It shares the worker's process group, and so its faults.
pub(super) async fn start(
    command: &[String],
    url: &str,
    holder: &str,
    ttl: Micros,
    local_handoff: bool,
) -> Result<Adapter> {
    let started = Instant::now();
    loop {
        let adapter = Adapter::start(Command::new(&command[0]).args(&command[1..])).await;
        let mode = (local_handoff && adapter.can("handoff")).then_some("handoff");
        match adapter.connect(url, duration(ttl), holder, mode).await {
            Ok(()) => return Ok(adapter),
            Err(error) => ensure!(
                error.kind != "invalid" && started.elapsed() < CONNECT_LIMIT,
                "the adapter cannot connect: {error}"
            ),
        }
        sleep(Duration::from_millis(100)).await;
    }
}

/// Takes `spec`, or a mutex on its first name if the adapter has no such kind of lock.
pub(super) async fn take<'a>(
    adapter: &Adapter,
    journal: &'a Journal,
    mut spec: Spec,
    wait: Wait,
) -> Option<Held<'a, AdapterGuard>> {
    if spec.kind != adapter::Kind::Mutex && !adapter.can(spec.kind.word()) {
        spec = Spec::new(adapter::Kind::Mutex, &spec.names[..1]);
    }
    let min_hold = |hold: Duration| Kind::MinHold(hold.as_micros() as Micros);
    let request = Request {
        names: spec.names.clone(),
        kind: spec.min_hold.map_or(Kind::Lease, min_hold),
        limit: spec.kind.limit(),
    };
    let answer = async {
        let outcome = adapter.request(&spec, wait.into()).outcome().await;
        let gives_notice = adapter.can("watch");
        outcome.map(|lock| lock.map(|lock| AdapterGuard { lock, gives_notice }))
    };
    Held::new(journal.ask(request, wait.patience(), answer).await).await
}

impl From<Wait> for adapter::Wait {
    fn from(wait: Wait) -> Self {
        match wait {
            Wait::Forever | Wait::Cancel(_) => Self::Forever,
            Wait::Never => Self::Never,
            Wait::For(time) => Self::For(time),
        }
    }
}

impl Guard for AdapterGuard {
    fn tokens(&self) -> Vec<u64> {
        self.lock.tokens().to_vec()
    }

    async fn check(&self) -> Result<Duration, String> {
        let left = self.lock.check().await.map(Option::unwrap_or_default);
        left.map_err(|error| error.to_string())
    }

    async fn lost(&self) {
        if self.gives_notice {
            self.lock.watch().await.ok();
        } else {
            pending().await
        }
    }

    async fn release(self) {
        self.lock.release().await.ok();
    }
}
