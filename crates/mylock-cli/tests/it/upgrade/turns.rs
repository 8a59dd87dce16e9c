//! A lock's log, `NAME.log`. Each holder writes its label and token when it starts and when it ends.

use std::fs;

use crate::scene::Scene;

/// A script that logs a turn around `work`.
pub fn script(name: &str, who: &str, work: &str) -> String {
    let note = format!("echo {who} $MYLOCK_TOKEN >>{name}.log");
    format!("{note}; {work}; {note}")
}

/// Who has had a whole turn so far, in order. Panics if turns overlap, or their tokens do not rise.
pub fn read(scene: &Scene, name: &str) -> Vec<String> {
    let log = fs::read_to_string(scene.path(&format!("{name}.log"))).unwrap();
    let whole = |line: &&str| line.ends_with('\n');
    let lines: Vec<_> = log.split_inclusive('\n').filter(whole).collect();
    let mut last_token = 0;
    let holder = |turn: &[&str]| {
        assert_eq!(turn[0], turn[1], "{name} had two holders");
        let (who, token) = turn[0].trim_end().split_once(' ').unwrap();
        let token: u64 = token.parse().unwrap();
        assert!(token > last_token, "{name}: {token} after {last_token}");
        last_token = token;
        who.to_owned()
    };
    lines.chunks_exact(2).map(holder).collect()
}
