//! The process that starts the command, adopts its orphans, and ends them all when their time is up.

use std::io;
use std::process::Command;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::Signal;
use nix::unistd::{Pid, getppid, setpgid};

use super::channel::SupervisorEnd;
use super::linux::{self, Backstop, Inheritance, Sleeper};
use super::messages::{Alarm, Order, Report, Schedule, Start};
use super::terminal::Terminal;
use super::tree::Tree;

/// How long SIGKILL may take before that is worth a message.
const SLOW_DEATH: Duration = Duration::from_secs(5);

/// What is known of the command before the lock is granted.
#[derive(Debug)]
pub struct Launch {
    pub command: Command,
    pub inheritance: Inheritance,
    pub leave_daemons: bool,
}

#[derive(Debug)]
pub struct Supervisor {
    channel: SupervisorEnd,
    sleeper: Sleeper,
    tree: Tree,
}

impl Supervisor {
    pub fn new(channel: SupervisorEnd) -> io::Result<Self> {
        linux::adopt_orphans()?;
        Ok(Self {
            channel,
            sleeper: Sleeper::new()?,
            tree: Tree::default(),
        })
    }

    /// The whole life of the supervisor process. It succeeds only if it leaves nothing that it could kill.
    pub fn run(mut self, launch: Launch, watchdog: Pid) -> io::Result<()> {
        let mut backstop = Backstop::new()?;
        let Some((start, orders)) = self.await_start()? else {
            return Ok(());
        };
        let schedule = start.schedule;
        backstop.fire_at(Some(schedule.backstop_at))?;
        if let Err(error) = self.start(launch, start, &backstop) {
            self.channel.send(&cannot_run(&error));
        }
        linux::let_go_of_stdio();
        self.enforce(schedule, orders, watchdog, &mut backstop)?;
        backstop.fire_at(None)?;
        self.finish();
        Ok(())
    }

    /// For the watchdog, once the supervisor is dead and its children have come to this process.
    pub fn take_over(mut self, leave_daemons: bool) {
        self.channel.send(&Report::Alarm(Alarm::Unguarded));
        // The kernel has killed the group, and whatever else there is, is to be left running.
        if !leave_daemons {
            self.finish();
        }
    }

    /// Also returns the orders that came with it. None if `mylock` has ended without the lock.
    fn await_start(&mut self) -> io::Result<Option<(Start, Vec<Order>)>> {
        while !self.channel.is_closed() {
            self.sleeper.sleep(self.channel.interest(), None)?;
            let mut orders = self.channel.receive().into_iter();
            if let (Some(Order::Start(start)), false) = (orders.next(), self.channel.is_closed()) {
                return Ok(Some((start, orders.collect())));
            }
        }
        Ok(None)
    }

    /// Does not wait for the exec, which can hang on a dead mount while deadlines pass.
    fn start(&mut self, mut launch: Launch, start: Start, backstop: &Backstop) -> io::Result<()> {
        let leave_daemons = launch.leave_daemons;
        let channel = &mut self.channel;
        let (main, ()) = linux::fork((), || {
            let prepared = setpgid(Pid::this(), Pid::this())
                .map_err(io::Error::from)
                .and_then(|()| backstop.aim_at(Pid::this()));
            // From here, so that `mylock` knows the group before the terminal goes to it.
            channel.send(&Report::Started(Pid::this().as_raw()));
            if let Some(terminal) = start.takes_terminal.then(Terminal::open).flatten() {
                terminal.claim();
            }
            launch.command.envs(start.variables);
            channel.send(&match prepared {
                Err(error) => cannot_run(&error),
                Ok(()) if linux::now() >= start.schedule.term_at => Report::TooLate,
                Ok(()) => cannot_run(&linux::exec(launch.command, launch.inheritance)),
            });
            Ok(())
        })?;
        // In both processes, so that the group exists whichever runs first.
        let _ = setpgid(main, main);
        self.tree = Tree::new(main, leave_daemons);
        Ok(())
    }

    /// Returns when nothing is left, or when all that is left must be killed.
    fn enforce(
        &mut self,
        mut schedule: Schedule,
        mut orders: Vec<Order>,
        watchdog: Pid,
        backstop: &mut Backstop,
    ) -> io::Result<()> {
        let mut stopping = false;
        loop {
            orders.extend(self.channel.receive());
            for news in orders.drain(..).filter_map(|order| self.obey(order)) {
                // A command that was told to stop is not reprieved by a late renewal.
                if !stopping || news.kill_at < schedule.kill_at {
                    schedule = news;
                }
                schedule.backstop_at = news.backstop_at;
            }
            if self.channel.is_closed() || getppid() != watchdog {
                self.channel.send(&Report::Alarm(Alarm::Unguarded));
                return Ok(());
            }
            self.reap_and_report();
            if self.tree.is_over() {
                return Ok(());
            }
            let (at, now) = (schedule.term_at, linux::now());
            if !stopping && now >= at {
                stopping = true;
                self.channel.send(&Report::Alarm(Alarm::Due { at }));
                self.tree.begin_stop();
                if now < schedule.kill_at {
                    self.tree.terminate();
                    continue;
                }
            }
            if now >= schedule.kill_at {
                return Ok(());
            }
            backstop.fire_at(Some(schedule.backstop_at))?;
            let next = if stopping { schedule.kill_at } else { at };
            self.sleeper.sleep(self.channel.interest(), Some(next))?;
        }
    }

    /// Kills whatever must end until it has, and tells `mylock` so.
    fn finish(&mut self) {
        self.tree.begin_stop();
        let began = linux::now();
        while !self.tree.is_over() {
            self.tree.kill();
            for order in self.channel.receive() {
                self.obey(order);
            }
            let spent = linux::now().saturating_sub(began);
            if spent > SLOW_DEATH {
                self.tree.note_delay();
            }
            self.reap_and_report();
            // To wait on would only keep stderr open: there is no lock to keep, and nobody to tell.
            if spent > SLOW_DEATH && self.channel.is_closed() {
                return;
            }
            if !self.tree.is_over() {
                // Quick at first, to catch a process that forks; slow for one that cannot be killed.
                let next = linux::now() + (spent / 16).min(Duration::from_millis(200));
                let _ = self.sleeper.sleep(self.channel.interest(), Some(next));
                self.tree.reap();
            }
        }
        self.reap_and_report();
        self.channel.send(&Report::Over);
        while !self.channel.flush() {
            let _ = self.sleeper.sleep(self.channel.interest(), None);
            self.channel.receive();
        }
    }

    /// Passes a signal on, or returns the new schedule.
    fn obey(&mut self, order: Order) -> Option<Schedule> {
        match order {
            Order::Reschedule(schedule) => return Some(schedule),
            Order::SignalGroup(signal) => self.tree.pass_to_group(Signal::try_from(signal).ok()?),
            Order::SignalMain(signal) => self.tree.pass_to_main(Signal::try_from(signal).ok()?),
            Order::Start(_) => {}
        }
        None
    }

    fn reap_and_report(&mut self) {
        self.tree.reap();
        for report in self.tree.take_reports() {
            match report {
                // Otherwise it is left to `mylock`, because a write to stderr can block.
                Report::Survivor(survivor) if self.channel.is_closed() => survivor.say(false),
                report => self.channel.send(&report),
            }
        }
        self.channel.flush();
    }
}

fn cannot_run(error: &io::Error) -> Report {
    Report::CannotRun {
        errno: error.raw_os_error().unwrap_or(Errno::EINVAL as i32),
    }
}
