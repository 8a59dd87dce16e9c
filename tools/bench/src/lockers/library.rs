//! mylock itself.

use anyhow::Result;
use futures_util::future::try_join_all;
use mylock::{Client, Guard};

use crate::race::{Locker, Outcome, race};
use crate::workload::Plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Defaults,
    LocalHandoff,
    /// The release goes out in the background.
    DroppedGuard,
}

pub async fn run(url: &str, style: Style, plan: Plan) -> Result<Outcome> {
    let clients = connect(url, style, plan.clients).await?;
    let outcome = run_on(&clients, style, plan).await?;
    try_join_all(clients.iter().map(Client::close)).await?;
    Ok(outcome)
}

pub async fn connect(url: &str, style: Style, clients: usize) -> Result<Vec<Client>> {
    let builder = || Client::builder().local_handoff(style == Style::LocalHandoff);
    Ok(try_join_all((0..clients).map(|_| builder().connect(url))).await?)
}

pub async fn run_on(clients: &[Client], style: Style, plan: Plan) -> Result<Outcome> {
    let lockers = plan.deal(clients).map(|client| Mylock { client, style });
    race(lockers.collect(), plan).await
}

struct Mylock {
    client: Client,
    style: Style,
}

impl Locker for Mylock {
    type Held = Guard;

    async fn lock(&mut self, name: &str) -> Result<Guard> {
        Ok(self.client.mutex(name).lock().await?)
    }

    async fn unlock(&mut self, _: &str, guard: Guard) -> Result<()> {
        match self.style {
            Style::Defaults | Style::LocalHandoff => guard.release().await?,
            Style::DroppedGuard => drop(guard),
        }
        Ok(())
    }
}
