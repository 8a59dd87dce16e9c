//! The workers of a run, and the faults that strike them and their traffic.

use std::env;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use futures_util::future::select_all;
use mylock_conformance::calls;
use mylock_testkit::{Direction, Proxy, Trap};
use mylock_torture::check::PATIENCE;
use mylock_torture::history::{Event, Fault, SECOND, now};
use rustix::process::Signal;
use tokio::time::{sleep, timeout};

use super::process::{Process, Reports};
use super::relay::RelayWatch;
use super::stage::{Stage, millis};
use super::trouble::Trouble;
use crate::journal::duration;
use crate::worker::{Orders, Pace};

pub(super) const WORKERS: usize = 5;
/// Enough that one is usually at work while the others suffer their faults.
pub(super) const BULK_WORKERS: usize = 3;

/// Faults that end a lease are the rarer ones: a ghost claim shows only under a lease that lives.
const TROUBLES: [Trouble; 16] = {
    use Trouble::*;
    [
        Kill,
        Freeze,
        Freeze,
        Stall,
        Drop,
        Fade,
        Delay,
        Delay,
        Cut,
        Cut,
        LoseReply,
        LoseReply,
        LoseReply,
        LateRequest,
        Replay,
        Replay,
    ]
};
/// How long a trap waits for a request.
const TRAP_TIME: Duration = Duration::from_millis(500);

/// A place for one worker after another, with a proxy to each node.
pub(super) struct Slot<'a> {
    stage: &'a Stage<'a>,
    number: usize,
    pace: Pace,
    rng: Rng,
    proxies: Vec<Proxy>,
    /// Requests to replay, each with the node that it went to.
    old_requests: Vec<(usize, String)>,
    relay: RelayWatch,
}

/// A worker that has finished, with all that its lease needs to live on.
pub(super) type Idle<'a> = (Slot<'a>, Process, Reports);

impl<'a> Slot<'a> {
    pub(super) fn new(stage: &'a Stage<'a>, number: usize, rng: Rng) -> Self {
        let proxies = stage
            .servers
            .nodes()
            .iter()
            .map(|node| Proxy::start(node.port()))
            .collect();
        Self {
            stage,
            number,
            pace: match (stage.is_bulk, number < WORKERS) {
                (false, _) => Pace::Usual,
                (true, true) => Pace::Slow,
                (true, false) => Pace::Bulk,
            },
            rng,
            proxies,
            old_requests: Vec::new(),
            relay: RelayWatch::default(),
        }
    }

    /// Keeps a worker at work and in trouble until the run is over, and then lets it finish.
    pub(super) async fn fill(mut self) -> Result<Idle<'a>> {
        let stage = self.stage;
        let count = |grants| stage.count_grants(grants);
        let mut generation = 0;
        loop {
            generation += 1;
            let orders = self.orders(generation)?;
            let adapter = orders.adapter.last().map_or("", String::as_str);
            self.relay.turn_to(&orders.name, adapter);
            let (mut process, mut reports) = Process::start(&orders).await?;
            stage.await_seat(&process);
            let killed = tokio::select! {
                killed = self.trouble(&mut process) => killed?,
                Err(error) = reports.follow(count) => return Err(error),
            };
            if killed {
                // A copy of its last call would renew a dead worker's lease.
                self.collect_requests();
                self.old_requests.clear();
                continue;
            }
            stage.calm().await;
            process.stop();
            // One that takes longer is left to the checker, which knows what it is waiting for.
            match timeout(duration(PATIENCE + 10 * SECOND), reports.follow(count)).await {
                Ok(idle) => ensure!(idle?, "{} ended by itself", process.name),
                Err(_) => stage.stuck.borrow_mut().push(process.name.to_string()),
            }
            self.collect_requests();
            return Ok((self, process, reports));
        }
    }

    fn orders(&mut self, generation: usize) -> Result<Orders> {
        let ports: Vec<_> = self.proxies.iter().map(Proxy::port).collect();
        Ok(Orders {
            name: format!("worker-{}-{generation}", self.number),
            history: self.stage.folder.to_owned(),
            seed: self.rng.u64(..),
            adapter: self.adapter(generation)?,
            url: self.stage.url(&ports),
            nodes: ports.iter().map(|&port| self.stage.url(&[port])).collect(),
            lease_ttl: self.stage.target.lease_ttl(),
            local_handoff: self.number % 2 == 1,
            // The others send small batches, which take another path on the server.
            churners: if self.number < 2 {
                self.stage.options.churners
            } else {
                0
            },
            pace: self.pace,
            fenced: !self.stage.options.unfenced,
        })
    }

    /// The adapters move on with each generation, so that each gets every slot's workload.
    fn adapter(&self, generation: usize) -> Result<Vec<String>> {
        let mut adapters = self.stage.options.adapters.iter().cycle();
        Ok(match adapters.nth(self.number + generation) {
            Some(command) => ["sh", "-c", command].map(str::to_owned).into(),
            None => {
                let program = env::current_exe()?.with_file_name("rust-adapter");
                vec![program.display().to_string()]
            }
        })
    }

    /// Strikes until the worker is killed (true) or the run is over (false).
    async fn trouble(&mut self, process: &mut Process) -> Result<bool> {
        let troubles = self.stage.chosen(&TROUBLES);
        let _striking = self.stage.striking.read().await;
        while self.stage.rest(millis(&mut self.rng, 300..2000)).await {
            self.collect_requests();
            let Some(&trouble) = self.rng.choice(&troubles) else {
                continue;
            };
            // Each fault draws from dice of its own, so that its outcome cannot change later ones.
            let (from, mut rng) = (now(), self.rng.fork());
            if trouble == Trouble::Kill {
                process.kill().await?;
                self.stage
                    .record_fault(from, Fault::Kill(process.name.to_string()));
                return Ok(true);
            }
            if self.strike(trouble, process, &mut rng).await? {
                let fault = Fault::Client {
                    process: process.name.to_string(),
                    what: trouble.to_string(),
                };
                self.stage.record_fault(from, fault);
            }
        }
        Ok(false)
    }

    /// Returns whether the fault found something to strike.
    async fn strike(&self, trouble: Trouble, process: &Process, rng: &mut Rng) -> Result<bool> {
        let direction = [Direction::ToServer, Direction::ToClient, Direction::Both][rng.usize(..3)];
        let time = if rng.bool() {
            millis(rng, 50..1000)
        } else {
            millis(rng, 1000..4000)
        };
        let each = |action: &dyn Fn(&Proxy)| self.proxies.iter().for_each(action);
        match trouble {
            Trouble::Freeze => {
                process.signal(Signal::STOP)?;
                sleep(time).await;
                process.signal(Signal::CONT)?;
            }
            Trouble::Delay => {
                let delay = millis(rng, 5..300);
                each(&|proxy| proxy.delay(direction, delay));
                sleep(time / 2).await;
            }
            Trouble::Stall => {
                each(&|proxy| proxy.stall(direction));
                sleep(time).await;
            }
            Trouble::Drop => {
                each(&|proxy| proxy.blackhole(direction));
                sleep(time).await;
            }
            Trouble::Fade => {
                let delay = millis(rng, 300..550);
                each(&|proxy| proxy.delay(Direction::ToClient, delay));
                sleep(millis(rng, 1000..1600)).await;
                each(&|proxy| proxy.blackhole(Direction::ToServer));
                sleep(millis(rng, 2200..2600)).await;
            }
            Trouble::LoseReply => {
                return Ok(self
                    .trap(rng, |proxy, pattern| proxy.lose_reply_to(pattern))
                    .await
                    .is_some());
            }
            Trouble::LateRequest => {
                let Some(trap) = self.trap(rng, |proxy, pattern| proxy.hold(pattern)).await else {
                    return Ok(false);
                };
                each(&Proxy::cut);
                sleep(time).await;
                timeout(time, trap.deliver()).await.ok();
            }
            Trouble::Replay => return Ok(self.replay(rng).await),
            _ => each(&Proxy::cut),
        }
        each(&Proxy::heal);
        Ok(true)
    }

    /// Sets a trap on the way to every node, and returns the one that catches a request.
    async fn trap(&self, rng: &mut Rng, arm: impl Fn(&Proxy, Box<Picker>) -> Trap) -> Option<Trap> {
        let (others_too, until) = (rng.u8(..4) == 0, Instant::now() + TRAP_TIME);
        let picks = move |sql: &str| {
            let is_other = !is_protocol(sql) && (calls::any(sql) || sql == "COMMIT");
            Instant::now() < until
                && if others_too {
                    is_other
                } else {
                    is_protocol(sql)
                }
        };
        let traps = self.proxies.iter().map(|proxy| {
            let mut trap = arm(proxy, Box::new(picks));
            Box::pin(async move {
                trap.caught().await;
                trap
            })
        });
        Some(timeout(2 * TRAP_TIME, select_all(traps)).await.ok()?.0)
    }

    /// Keeps the latest requests and a few old ones. The proxies would otherwise keep them all.
    fn collect_requests(&mut self) {
        self.old_requests = self.old_requests.iter().step_by(4).cloned().collect();
        let kept = self.old_requests.len();
        for (node, proxy) in self.proxies.iter().enumerate() {
            let requests = proxy
                .take_requests()
                .into_iter()
                .filter(|request| is_protocol(&request.sql));
            self.old_requests
                .extend(requests.map(|request| (node, request.sql)));
        }
        let new = self.old_requests[kept..]
            .iter()
            .map(|(_, sql)| sql.as_str());
        if let Some(seen) = self.relay.read(new) {
            self.stage.journal.record(Event::HandOffs(seen));
        }
    }

    async fn replay(&self, rng: &mut Rng) -> bool {
        let latest = self.old_requests.last();
        let mut struck = false;
        for (node, sql) in latest
            .into_iter()
            .chain(rng.choose_multiple(&self.old_requests, 3))
        {
            let node = self.stage.servers.nodes()[*node].using(self.stage.database.name());
            struck |= matches!(timeout(2 * TRAP_TIME, node.try_rows(sql)).await, Ok(Ok(_)));
        }
        struck
    }
}

type Picker = dyn Fn(&str) -> bool + Send;

/// Whether this is one of the client's own calls that change something.
fn is_protocol(sql: &str) -> bool {
    calls::open(sql) || calls::numbered(sql) || calls::close(sql)
}
