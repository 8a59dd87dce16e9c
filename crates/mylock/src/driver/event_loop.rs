//! Feeds the engine with commands, replies and the time, and carries out what it decides.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Fuse, FusedFuture, LocalBoxFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot::Sender;
use tokio::time::{Instant, sleep, timeout};

use super::crowd::Crowd;
use super::link::pause_if_full;
use super::trust::{Fate, Granted, LONGEST_SLEEP, Trust};
use super::wait_connections::WaitConnections;
use super::{Command, Link};
use crate::application::telemetry::{self, event, measure};
use crate::clock;
use crate::error::{Error, Loss, Result};
use crate::proto::call::{Call, Reply};
use crate::proto::{Engine, Event, PATIENCE, RequestId, Step, Time};

/// A flood of commands must not keep the thread from its timers and sockets.
const COMMANDS_PER_TURN: usize = 1024;
const BETWEEN_DRAINS: Duration = Duration::from_micros(10);
const LONGEST_GATHER: Duration = Duration::from_millis(2);
/// How long closing waits for the log and the metrics.
const LAST_LINES: Duration = Duration::from_millis(500);

struct State<'a> {
    link: &'a Link,
    engine: Engine,
    trust: Arc<Trust>,
    undecided: HashMap<RequestId, Sender<Result<Option<Granted>>>>,
    held: HashMap<RequestId, Arc<Fate>>,
    releasing: HashMap<RequestId, Sender<Result<()>>>,
    steps: HashMap<(RequestId, Step), Vec<Sender<()>>>,
    /// How many callers the last reply, and the hand-offs since, have answered.
    answered: usize,
    tasks: FuturesUnordered<LocalBoxFuture<'a, ()>>,
    /// Once the client is closed, when to stop trying to tell the database.
    give_up: Option<Time>,
    closers: Vec<Sender<Result<()>>>,
}

pub(super) async fn run(link: &Link, mut commands: UnboundedReceiver<Command>) {
    let mut state = State::new(link);
    let mut waits = WaitConnections::default();
    let mut crowd = Crowd::default();
    let mut surveys = FuturesUnordered::new();
    let mut waiting = FuturesUnordered::new();
    let mut call = Box::pin(Fuse::terminated());
    let mut sent_at = Time::ZERO;
    let mut timer = pin!(sleep(Duration::ZERO));

    let outcome = loop {
        state.drain(&mut commands);
        if state.engine.has_only_leaves() && state.releasing.is_empty() {
            // A caller that has dropped a guard is often about to ask again, and if it shares our
            // core it has been interrupted. Both then fit in one commit.
            std::thread::yield_now();
            state.drain(&mut commands);
        }
        let now = clock::now();
        state.watch_file();
        state.engine.tick(now);
        state.dispatch();
        // Tasks may be releasing advisory locks.
        if state.engine.is_finished() && state.tasks.is_empty() {
            break Ok(());
        } else if state.give_up.is_some_and(|give_up| now >= give_up) {
            break Err(state.engine.outage());
        }

        while let Some(work) = waits.start_next(link, &mut state.engine, now) {
            waiting.push(work);
        }
        while let Some(server) = waits.take_unused(now) {
            let closing = timeout(LONGEST_SLEEP, server.close());
            state.tasks.push(closing.map(drop).boxed_local());
        }
        // A poll in the middle of a survey would keep the client from leaving.
        let is_put_off = !surveys.is_empty() && state.engine.only_waits();
        if !is_put_off && let Some(next) = state.engine.next_call(now) {
            call.set(send(link, next).fuse());
            sent_at = now;
        }
        surveys.extend(crowd.next_survey(link, &state.engine, &waits, now));
        if state.engine.is_offline(now) {
            state.disconnect();
        }
        let times = [
            state.engine.wake_at().filter(|_| !is_put_off),
            waits.close_at(),
            state.give_up,
            link.is_on_file().then_some(now + LONGEST_SLEEP),
        ];
        let wake_at = times.into_iter().flatten().min();
        if let Some(wake_at) = wake_at {
            let deadline = Instant::now() + wake_at.saturating_sub(now).min(LONGEST_SLEEP);
            // Waking early is harmless, and cheaper than moving the timer on every turn.
            if timer.is_elapsed() || deadline < timer.deadline() {
                timer.as_mut().reset(deadline);
            }
        }

        tokio::select! {
            biased;
            reply = &mut call, if !call.is_terminated() => {
                let took = clock::now().saturating_sub(sent_at);
                state.on_reply(reply);
                if state.answered > 1 {
                    state.gather(&mut commands, took);
                }
            }
            Some(back) = waiting.next() => waits.take_back(back, &mut state.engine, clock::now()),
            Some(advice) = surveys.next() => {
                crowd.follow(advice, &mut state.engine, &mut waits, clock::now());
            }
            Some(()) = state.tasks.next() => {}
            command = commands.recv(), if state.give_up.is_none() || !commands.is_closed() => {
                state.handle(command.unwrap_or(Command::Close(None)), clock::now());
            }
            () = &mut timer, if wake_at.is_some() => {}
        }
        state.dispatch();
    };

    state.tasks.clear();
    drop((call, surveys, waiting));
    link.close().await;
    while let Some(server) = waits.take_unused(Time::MAX) {
        _ = timeout(LONGEST_SLEEP, server.close()).await;
    }
    if !state.closers.is_empty() {
        telemetry::flush(std::time::Instant::now() + LAST_LINES);
    }
    for closer in state.closers.drain(..) {
        _ = closer.send(outcome.clone());
    }
}

async fn send(link: &Link, call: Call) -> Result<Reply> {
    if let Call::Sync(batch) = &call {
        let (leaves, watches) = (batch.leaves.len(), batch.watches.len());
        let (seq, joins) = (batch.seq, batch.joined_names().count());
        let size = leaves + joins + watches;
        event!(DEBUG, seq, leaves, joins, watches, "calling");
        measure(move || metrics::histogram!("mylock_batch_size").record(size as f64));
    }
    let timeouts = link.timeouts.get();
    let reply = link
        .attempt(async |store| link.call(store, &call).await)
        .await;
    // A batch that is too slow for its deadline needs a longer one, however quick the renewals between.
    if matches!(&call, Call::Sync(batch) if batch.bare) {
        link.timeouts.update(|it| it.max(timeouts));
    }
    reply
}

impl<'a> State<'a> {
    fn new(link: &'a Link) -> Self {
        Self {
            link,
            engine: Engine::new(link.profile.handoff),
            trust: Arc::default(),
            undecided: HashMap::new(),
            held: HashMap::new(),
            releasing: HashMap::new(),
            steps: HashMap::new(),
            answered: 0,
            tasks: FuturesUnordered::new(),
            give_up: None,
            closers: Vec::new(),
        }
    }

    /// Newcomers wait for as long as a replaced file is open, so it is closed only when its holders
    /// have let go, or their lease can have expired (G2).
    fn watch_file(&mut self) {
        if self.link.is_file_replaced() {
            self.engine.forget_lease();
            if !self.engine.is_closing() {
                self.disconnect();
            }
        }
    }

    fn disconnect(&mut self) {
        let closing = self.link.disconnect();
        self.tasks.extend(closing.map(FutureExt::boxed_local));
    }

    /// Returns how many commands there were.
    fn drain(&mut self, commands: &mut UnboundedReceiver<Command>) -> usize {
        std::iter::from_fn(|| commands.try_recv().ok())
            .take(COMMANDS_PER_TURN)
            .map(|command| self.handle(command, clock::now()))
            .count()
    }

    /// Callers that are answered together tend to come back together. Waiting while they do keeps
    /// them in one commit, where the first few would otherwise get one to themselves. They are given
    /// a part of the time that the last call `took`, which is what waiting can save.
    fn gather(&mut self, commands: &mut UnboundedReceiver<Command>, took: Duration) {
        let mut heard_at = clock::now();
        let (until, mut back) = (heard_at + took.min(LONGEST_GATHER), 0);
        loop {
            // The runtime's timers are too coarse for this.
            std::thread::sleep(BETWEEN_DRAINS);
            let (new, now) = (self.drain(commands), clock::now());
            if new > 0 {
                (heard_at, back) = (now, back + new);
            }
            // One that has dropped its guard may be about to ask again.
            let is_complete = back >= self.answered && (new == 0 || back == self.answered);
            if is_complete || now >= until.min(heard_at + took / 4) {
                break;
            }
        }
    }

    fn handle(&mut self, command: Command, now: Time) {
        match command {
            Command::Request(id, request, wait, decision) => {
                let name = request.names.first().cloned();
                event!(INFO, name = ?name.unwrap_or_default(), "asking for the lock");
                self.undecided.insert(id, decision);
                self.engine.request(id, request, wait, now);
            }
            Command::Release(id, verdict, outcome) => {
                self.undecided.remove(&id);
                self.held.remove(&id);
                self.engine.release(id, outcome.is_some(), verdict, now);
                self.releasing.extend(outcome.map(|outcome| (id, outcome)));
            }
            Command::Step(id, step, hold, done) => {
                self.steps.entry((id, step)).or_default().push(done);
                match step {
                    Step::Settled => self.engine.fence(id, now),
                    Step::Unpinned => self.engine.unpin(id, now),
                    Step::Recorded => self.engine.await_record(id, now),
                    Step::Kept => self.engine.keep(id, hold, now),
                }
            }
            Command::Run(task) if self.give_up.is_none() => self.tasks.push(task(self.link)),
            Command::Run(_) => {}
            Command::CloseWhenEmpty => self.engine.closes_when_empty = true,
            Command::Close(closer) => {
                self.closers.extend(closer);
                self.give_up.get_or_insert(now + PATIENCE);
                self.link.start_closing();
                self.engine.close(now);
            }
        }
        // At once, so that a hand-off waits for no other command.
        self.dispatch();
    }

    fn on_reply(&mut self, reply: Result<Reply>) {
        let now = clock::now();
        self.answered = 0;
        match reply {
            Ok(reply) => {
                self.give_up = self.give_up.map(|_| now + PATIENCE);
                self.engine.on_reply(reply, now);
                self.link.seen.replace(self.engine.seen.clone());
            }
            Err(error) => {
                self.trust.note_failure(error.clone(), now);
                let is_urgent = !self.held.is_empty() || self.undecided.is_empty();
                let pause =
                    pause_if_full(&error, is_urgent).map(|it| it.min(self.link.profile.ttl / 10));
                self.engine.on_failure(error, pause, now);
            }
        }
        self.dispatch();
    }

    /// A caller that has gone needs no answer: its release is on its way.
    fn dispatch(&mut self) {
        while let Some(event) = self.engine.pop_event() {
            match event {
                Event::Decided(id, decision) => {
                    let Some(caller) = self.undecided.remove(&id) else {
                        continue;
                    };
                    self.answered += 1;
                    let grant = |tokens| {
                        let fate = Fate::new(self.trust.clone(), Loss::Expired);
                        self.held.insert(id, fate.clone());
                        (tokens, fate)
                    };
                    _ = caller.send(decision.map(|tokens| tokens.map(grant)));
                }
                Event::Broken(id, breakage) => {
                    let error = Error::lost(Loss::Broken).with_breakage(breakage.clone());
                    event!(WARN, "{error}");
                    if let Some(fate) = self.held.remove(&id) {
                        _ = fate.breakage.set(breakage);
                        fate.lose(Loss::Broken);
                    }
                }
                Event::Released(id, outcome) => {
                    self.answered += 1;
                    self.releasing.remove(&id).map(|it| it.send(outcome));
                }
                // Closing their channels answers the callers.
                Event::Done(id, step) => drop(self.steps.remove(&(id, step))),
                Event::Opened(until) => self.trust = Arc::new(Trust::new(until)),
                // A guard may have seen trust end, an instant before the reply was read.
                Event::Trusted(until, _) if !self.trust.extend(until) => self.engine.distrust(),
                Event::Trusted(_, true) => {
                    measure(|| metrics::counter!("mylock_renewals_total").increment(1))
                }
                Event::Trusted(_, false) => {}
                Event::Ended(loss) => self.lose_all(loss),
            }
        }
    }

    fn lose_all(&mut self, loss: Loss) {
        if !self.held.is_empty() && loss != Loss::Closed {
            let locks = self.held.len();
            event!(WARN, locks, "{}", Error::lost(loss));
        }
        for (_, fate) in self.held.drain() {
            fate.lose(loss);
        }
    }
}

impl Drop for State<'_> {
    /// However the thread ends, nobody is left waiting for news of a lock that is not renewed.
    fn drop(&mut self) {
        self.lose_all(Loss::Closed);
    }
}
