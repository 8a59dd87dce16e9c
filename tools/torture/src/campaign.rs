//! Makes the runs that were asked for, and decides whether each has passed.

use std::collections::HashSet;
use std::fs;
use std::mem::discriminant;
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result, anyhow, bail, ensure};
use mylock_torture::check::Verdict;
use mylock_torture::history::{Attempt, History, RELAY};

use crate::args::{Options, Quota};
use crate::report::{Outcome, print_table};
use crate::run;
use crate::runtime::block_on;

/// How many seeds are tried for a breach that is expected. One can miss it two times in three.
const HUNTS: u64 = 20;
/// Few hand-offs leave proof, so a run or an adapter with fewer turns than this need not show one.
const TURNS_OF_A_RUN: usize = 100;
const TURNS_OF_AN_ADAPTER: u64 = 400;

/// Returns whether all went as expected.
pub fn conduct(options: &Options) -> bool {
    let queue = Mutex::new(options.quotas.iter().enumerate());
    let next = || queue.lock().ok()?.next();
    let mut results: Vec<_> = thread::scope(|scope| {
        let job = || {
            std::iter::from_fn(next)
                .map(|(place, quota)| (place, attend(quota, options)))
                .collect::<Vec<_>>()
        };
        let jobs: Vec<_> = (0..options.jobs.get().min(options.quotas.len()))
            .map(|_| scope.spawn(job))
            .collect();
        jobs.into_iter()
            .filter_map(|job| job.join().ok())
            .flatten()
            .collect()
    });
    results.sort_by_key(|(place, _)| *place);
    let passed = results.iter().filter(|(_, (_, passed))| *passed).count();
    let outcomes: Vec<_> = results
        .into_iter()
        .filter_map(|(_, (outcome, _))| outcome)
        .collect();
    print_table(&outcomes);
    let grants: u64 = outcomes.iter().map(|outcome| outcome.verdict.grants).sum();
    if grants < options.total {
        eprintln!("there were only {grants} grants in all; raise --limit, or add a bulk run");
    }
    passed == options.quotas.len() && grants >= options.total
}

/// The last outcome on one topology, and whether it is the one that was wanted.
fn attend(quota: &Quota, options: &Options) -> (Option<Outcome>, bool) {
    let mut last = None;
    let tries = if options.expect.is_empty() { 1 } else { HUNTS };
    let passed = (0..tries).any(|offset| {
        let result = run_and_judge(quota, options, options.seed.wrapping_add(offset), &mut last);
        result
            .inspect_err(|error| eprintln!("{quota}: {error:#}"))
            .is_ok()
    });
    (last, passed)
}

fn run_and_judge(
    quota: &Quota,
    options: &Options,
    seed: u64,
    last: &mut Option<Outcome>,
) -> Result<()> {
    let folder = options.histories.join(format!(
        "{quota}-seed{seed}-{}",
        jiff::Timestamp::now().as_millisecond()
    ));
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {folder:?}"))?;
    eprintln!("{quota}: running with seed {seed}");
    // The test kit panics when a server will not come back. What was recorded until then still counts.
    let ran = thread::scope(|scope| {
        scope
            .spawn(|| block_on(run::run(quota, options, seed, &folder)))
            .join()
    });
    let ran = ran.unwrap_or_else(|_| Err(anyhow!("the run broke off")));
    let history = match History::read(&folder) {
        Ok(history) => history,
        Err(error) => return ran.and(Err(error)),
    };
    let verdict = &last
        .insert(Outcome::judge(quota.to_string(), &history, &folder)?)
        .verdict;

    if !options.expect.is_empty() {
        if verdict
            .breaches
            .iter()
            .any(|breach| options.expect.contains(&breach.guarantee))
        {
            eprintln!("{quota}: caught, as expected");
            return Ok(());
        }
        ran?;
        bail!("no breach of {:?} was found", options.expect);
    }
    let passed = ran.and_then(|()| {
        ensure!(verdict.breaches.is_empty(), "a guarantee was broken");
        ensure!(
            quota.is_met_by(verdict.grants, verdict.faults),
            "time ran out at {} grants and {} faults; raise --limit",
            verdict.grants,
            verdict.faults,
        );
        ensure_hand_offs(&history, verdict)?;
        ensure_substance(&history)
    });
    passed.with_context(|| format!("failed, with the history in {}", folder.display()))?;
    if !options.keep {
        fs::remove_dir_all(&folder)?;
    }
    Ok(())
}

/// A client that can hand off and never does has not been tested.
fn ensure_hand_offs(history: &History, verdict: &Verdict) -> Result<()> {
    let is_turn = |it: &&Attempt| it.released.is_some() && it.request.names == [RELAY];
    let turns = history.attempts.iter().filter(is_turn).count();
    ensure!(
        verdict.hand_offs() > 0 || turns < TURNS_OF_A_RUN,
        "no lock was ever seen to be handed off"
    );
    for (adapter, relay) in &verdict.relays {
        ensure!(
            relay.hand_offs > 0 || relay.claims < TURNS_OF_AN_ADAPTER,
            "{adapter} was never seen to hand a lock off"
        );
    }
    Ok(())
}

/// A workload that only ever fails breaks no guarantee, and proves nothing.
fn ensure_substance(history: &History) -> Result<()> {
    let kind = |attempt: &Attempt| discriminant(&attempt.request.kind);
    let proven = history
        .attempts
        .iter()
        .filter(|attempt| attempt.granted.is_some_and(|at| at < attempt.held_until()));
    let proven: HashSet<_> = proven.map(kind).collect();
    if let Some(attempt) = history
        .attempts
        .iter()
        .find(|attempt| !proven.contains(&kind(attempt)))
    {
        bail!(
            "no lock of the kind {:?} was ever proven to be held",
            attempt.request.kind
        );
    }
    ensure!(!history.sights.is_empty(), "the claims were never listed");
    ensure!(
        !history.audits.is_empty(),
        "the accounts were never added up"
    );
    Ok(())
}
