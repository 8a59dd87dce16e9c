//! Histories on disk, and the drawing of a breach.

use std::fs;

use mylock_torture::check::check;
use mylock_torture::history::{Event, Fault, History, Kind, Recorder};
use mylock_torture::timeline;

use crate::story::Story;

fn read_with(ending: &str) -> anyhow::Result<History> {
    let folder = tempfile::tempdir()?;
    let recorder = Recorder::create(folder.path(), "p")?;
    recorder.record(Event::Start { ttl: 5, money: 7 });
    recorder.record_at(9, Event::Audit { money: 8 });
    let path = folder.path().join("p.jsonl");
    fs::write(&path, fs::read_to_string(&path)? + ending)?;
    History::read(folder.path())
}

#[test]
fn a_last_line_that_a_kill_cut_short_is_left_out() {
    let history = read_with(r#"[10,{"audit":{"mon"#).unwrap();
    assert_eq!(
        (history.ttl, history.money, history.audits),
        (5, 7, vec![(9, 8)])
    );
}

#[test]
fn a_damaged_history_is_an_error_that_says_where() {
    let error = format!("{:#}", read_with("nonsense\n").unwrap_err());
    assert!(
        error.contains("p.jsonl") && error.contains("line 3"),
        "{error}"
    );
}

#[test]
fn an_empty_folder_does_not_pass_as_a_history() {
    let error = History::read(tempfile::tempdir().unwrap().path()).unwrap_err();
    assert!(error.to_string().contains("is no history"), "{error}");
}

#[test]
fn the_timeline_shows_the_claims_and_faults_near_the_breach_and_no_others() {
    let mut story = Story::new();
    story
        .ask_for("first", 0, "<a>", Kind::Lease, Some(1))
        .grant(10, 1);
    story
        .ask_for("second", 20, "<a>", Kind::Lease, Some(1))
        .grant(900, 2);
    story.ask("bystander", 20).grant(900, 3);
    story.fault(100, 800, Fault::Server("nearby".to_owned()));
    story.fault(50_000, 51_000, Fault::Server("distant".to_owned()));
    let history = story.history();
    let svg = timeline::draw(&history, &check(&history).breaches[0]);
    for shown in [
        "first #0",
        "second #0",
        "nearby",
        "&lt;a&gt;",
        "0.010000 s to 1.810000 s",
    ] {
        assert!(svg.contains(shown), "{shown} is missing from {svg}");
    }
    for hidden in ["bystander", "distant", "<a>"] {
        assert!(!svg.contains(hidden), "{hidden} is in {svg}");
    }
}
