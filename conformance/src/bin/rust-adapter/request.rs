//! Reads the arguments of `lock`.

use std::time::Duration;

pub struct Request {
    pub names: Vec<String>,
    /// `None` is for ever.
    pub wait: Option<Duration>,
    pub kind: String,
    /// 0 is a reader's.
    pub limit: u32,
    pub min_hold: Duration,
}

impl Request {
    pub fn parse(arguments: &[&str]) -> Self {
        let [names, wait, kind, limit, min_hold] = *arguments else {
            panic!("{arguments:?} are not the arguments of a lock");
        };
        let name = |word: &str| String::from_utf8(hex::decode(&word[1..]).unwrap()).unwrap();
        Self {
            names: names.split(',').map(name).collect(),
            wait: wait
                .parse()
                .ok()
                .map(|millis: u64| match millis.cast_signed() {
                    i64::MAX => Duration::MAX,
                    _ => Duration::from_millis(millis),
                }),
            kind: kind.to_owned(),
            limit: limit.parse().unwrap(),
            min_hold: Duration::from_millis(min_hold.parse().unwrap()),
        }
    }
}
