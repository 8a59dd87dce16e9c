//! Runs the scenarios that an adapter can take part in, and reports the others as not run.

use std::collections::{BTreeSet, HashMap};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use futures_util::future::join_all;
use libtest_mimic::{Arguments, Completion, Conclusion, Failed, Trial};
use mylock_testkit::{Database, PATIENCE, Store, block_on, within};

use crate::case::Case;
use crate::client::Client;
use crate::face::Face;
use crate::scenario::Scenario;
use crate::scenarios;
use crate::site::{Site, install};

/// Most scenarios wait on timers, so many more of them than cores can run at once.
const AT_ONCE: usize = 12;

/// The scenarios, for one adapter.
#[derive(Debug)]
pub struct Suite {
    command: Arc<[String]>,
    capabilities: Vec<String>,
    /// Installing is slow, so the scenarios on a server share a database.
    databases: HashMap<Store, OnceLock<Arc<Database>>>,
}

impl Suite {
    /// Starts the adapter once, to learn what it can do.
    pub fn new(command: Vec<String>) -> Self {
        let start = Client::start(&command, Face::Mutex, "");
        let client = block_on(within(PATIENCE, "the adapter writes a line", start));
        Self {
            capabilities: [client.capabilities(), &["mutex".to_owned()]].concat(),
            command: command.into(),
            databases: Store::ALL.map(|store| (store, OnceLock::new())).into(),
        }
    }

    /// The capabilities that some scenario uses, and the adapter lacks.
    pub fn undeclared(&self) -> BTreeSet<&'static str> {
        let needs = scenarios::all().flat_map(|scenario| scenario.plan.needs.iter().copied());
        let faces = Face::ALL.map(Face::capability);
        self.lacking(needs.chain(faces).chain(["sqlite", "reasons", "tokenless"]))
    }

    /// `words` is a test program's command line, with any number of filters.
    pub fn run(self, words: Vec<String>) -> Conclusion {
        let (filters, arguments) = parse(words);
        let is_chosen = |name: &str| {
            let matches =
                |filter: &String| name == filter || !arguments.exact && name.contains(filter);
            filters.is_empty() || filters.iter().any(matches)
        };
        let suite = Arc::new(self);
        let mut trials = Vec::new();
        for scenario in scenarios::all() {
            for &store in scenario.plan.stores {
                trials.extend(suite.trials(scenario, store));
            }
        }
        trials.retain(|trial| is_chosen(trial.name()));
        let conclusion = libtest_mimic::run(&arguments, trials);
        let undeclared = Vec::from_iter(suite.undeclared()).join(" ");
        if !undeclared.is_empty() {
            println!("Not declared by the adapter, and so not tested: {undeclared}");
        }
        conclusion
    }

    /// One for the faces that can run, and one that names those that cannot.
    fn trials(self: &Arc<Self>, scenario: Scenario, store: Store) -> Vec<Trial> {
        let lacking = |face: &Face| {
            let needs = scenario.plan.needs.iter().copied();
            let sqlite = (store == Store::Sqlite).then_some("sqlite");
            self.lacking(needs.chain(sqlite).chain([face.capability()]))
        };
        let faces = scenario.plan.faces.iter();
        let (faces, left_out): (Vec<_>, Vec<_>) = faces.partition(|face| lacking(face).is_empty());
        let name = format!("{}::{store}", scenario.name);
        let mut trials = Vec::new();
        if !left_out.is_empty() {
            let needs: BTreeSet<_> = left_out.iter().flat_map(lacking).collect();
            let why = format!("not run: needs {}", Vec::from_iter(needs).join(" "));
            let suffix = if faces.is_empty() {
                ""
            } else {
                "::other_faces"
            };
            let not_run = move || Ok(Completion::ignored_with(why));
            trials.push(Trial::ignorable_test(name.clone() + suffix, not_run));
        }
        if !faces.is_empty() {
            let suite = Arc::clone(self);
            trials.push(Trial::test(name, move || {
                suite.play(scenario, store, &faces)
            }));
        }
        trials
    }

    fn lacking(&self, needs: impl Iterator<Item = &'static str>) -> BTreeSet<&'static str> {
        let is_declared = |need: &str| self.capabilities.iter().any(|own| own == need);
        needs.filter(|need| !is_declared(need)).collect()
    }

    /// Runs all faces at once, so that they share the waits, and names those that fail.
    fn play(&self, scenario: Scenario, store: Store, faces: &[Face]) -> Result<(), Failed> {
        let create = async || install(Database::new(store).await).await;
        let shared = store.is_server();
        let shared = shared.then(|| self.databases[&store].get_or_init(|| block_on(create())));
        let failures: Vec<_> = block_on(async {
            let shared = match shared {
                Some(database) => Some(Site::open(Arc::clone(database)).await),
                None => None,
            };
            let run = async |face| {
                // A SQLite file has one writer at a time, so each face has its own.
                let site = match &shared {
                    Some(site) => site.clone(),
                    None => Site::open(create().await).await,
                };
                let case = Case::new(site, face, Arc::clone(&self.command));
                within(2 * PATIENCE, "the scenario ends", (scenario.run)(&case)).await;
            };
            let runs = faces.iter().map(async |&face| {
                let panic = AssertUnwindSafe(run(face)).catch_unwind().await.err()?;
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied());
                Some(format!("as {face:?}: {}", text.unwrap_or("a panic")))
            });
            join_all(runs).await.into_iter().flatten().collect()
        });
        if failures.is_empty() {
            return Ok(());
        }
        Err(failures.join("\n").into())
    }
}

/// Takes the filters out, since the harness allows only one.
fn parse(words: Vec<String>) -> (Vec<String>, Arguments) {
    const WITH_VALUE: [&str; 4] = ["--skip", "--test-threads", "--color", "--format"];
    let mut is_value = true;
    let (options, filters): (Vec<_>, _) = words.into_iter().partition(|word| {
        let is_option = is_value || word.starts_with('-');
        is_value = WITH_VALUE.contains(&word.as_str());
        is_option
    });
    let mut arguments = Arguments::from_iter(options);
    arguments.test_threads.get_or_insert(AT_ONCE);
    (filters, arguments)
}
