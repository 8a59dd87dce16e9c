//! Tells people what the checker found.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use mylock_torture::check::{Verdict, check};
use mylock_torture::history::History;
use mylock_torture::timeline;

/// A judged history.
pub struct Outcome {
    pub title: String,
    pub seconds: f64,
    pub verdict: Verdict,
}

impl Outcome {
    /// Checks `history`. The first breach of each guarantee is printed, and drawn in `folder`.
    pub fn judge(title: String, history: &History, folder: &Path) -> Result<Self> {
        let verdict = check(history);
        let mut by_guarantee = BTreeMap::<_, Vec<_>>::new();
        for breach in &verdict.breaches {
            by_guarantee
                .entry(breach.guarantee)
                .or_default()
                .push(breach);
        }
        for (guarantee, breaches) in by_guarantee {
            let (first, drawing) = (breaches[0], folder.join(format!("{guarantee:?}.svg")));
            fs::write(&drawing, timeline::draw(history, first))
                .with_context(|| format!("cannot write {drawing:?}"))?;
            eprintln!("{title}: at {:.3} s, {first}", history.seconds(first.at));
            eprintln!(
                "  the first of {}; see {}",
                breaches.len(),
                drawing.display()
            );
        }
        for (adapter, relay) in &verdict.relays {
            eprintln!("{title}: {} hand-offs by {adapter}", relay.hand_offs);
        }
        let seconds = history.seconds(history.end.unwrap_or(history.start));
        Ok(Self {
            title,
            seconds,
            verdict,
        })
    }

    fn figures(&self) -> [u64; 9] {
        let Verdict {
            breaches,
            grants,
            excused,
            losses,
            commits,
            recoveries,
            faults,
            relays: _,
        } = &self.verdict;
        [
            self.seconds as u64,
            *grants,
            self.verdict.hand_offs(),
            *faults,
            *losses,
            *commits,
            *recoveries,
            *excused,
            breaches.len() as u64,
        ]
    }
}

/// Prints a Markdown table, with a row for each outcome and one for their sums.
pub fn print_table(outcomes: &[Outcome]) {
    println!(
        "| Topology | Seconds | Grants | Hand-offs | Faults | Guards lost | Fenced commits | Recoveries | Grants excused | Breaches |"
    );
    println!("|---|{}", "--:|".repeat(9));
    let print_row = |title: &str, figures: [u64; 9]| {
        println!(
            "| {title} | {} |",
            figures.map(|figure| figure.to_string()).join(" | ")
        )
    };
    for outcome in outcomes {
        print_row(&format!("`{}`", outcome.title), outcome.figures());
    }
    print_row(
        "All",
        std::array::from_fn(|column| {
            outcomes
                .iter()
                .map(|outcome| outcome.figures()[column])
                .sum()
        }),
    );
}
