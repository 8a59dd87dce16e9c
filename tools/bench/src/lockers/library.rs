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
    AwaitedRelease,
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
    let lockers = plan.deal(clients).map(|(client, name)| Mylock {
        client,
        name,
        style,
    });
    race(lockers.collect(), plan).await
}

struct Mylock {
    client: Client,
    name: String,
    style: Style,
}

impl Locker for Mylock {
    type Held = Guard;

    async fn lock(&mut self) -> Result<Guard> {
        Ok(self.client.mutex(&self.name).lock().await?)
    }

    async fn unlock(&mut self, guard: Guard) -> Result<()> {
        match self.style {
            Style::AwaitedRelease => guard.release().await?,
            Style::Defaults | Style::LocalHandoff => drop(guard),
        }
        Ok(())
    }
}
