//! Looks schemes and options up in the table that all clients share, whose header has the rules.

use std::collections::HashMap;
use std::sync::LazyLock;

const TABLE: &str = include_str!("../../sql/mysql/url-options.txt");

static MEANINGS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| rows().collect());

/// Each spelling with its meaning.
pub(super) fn rows() -> impl Iterator<Item = (&'static str, &'static str)> {
    let mut meaning = "";
    let lines = TABLE.lines().filter(|line| !line.trim().starts_with('#'));
    lines.flat_map(move |line| {
        let spellings = line.strip_prefix(' ').unwrap_or_else(|| {
            meaning = line;
            ""
        });
        spellings
            .split_whitespace()
            .map(move |word| (word, meaning))
    })
}

pub(super) fn dialect_of(scheme: &str) -> Option<&'static str> {
    let spelling = format!("{}://", scheme.to_ascii_lowercase());
    MEANINGS.get(spelling.as_str())?.strip_prefix("dialect=")
}

/// `value` is `None` for a bare option.
pub(super) fn meaning_of(dialect: &str, name: &str, value: Option<&str>) -> Option<&'static str> {
    if !is_plain(name) {
        return None;
    }
    let mut value = value.unwrap_or("true").to_ascii_lowercase();
    value.retain(|letter| letter.is_ascii_alphanumeric());
    let value = match value.as_str() {
        "yes" | "on" | "1" => "true",
        "no" | "off" | "0" => "false",
        other => other,
    };
    let names = [name.to_ascii_lowercase(), squeeze(name)];
    let mut candidates = names.into_iter().flat_map(|name| {
        [
            format!("{dialect}/{name}={value}"),
            format!("{dialect}/{name}"),
            format!("{name}={value}"),
            name,
        ]
    });
    candidates.find_map(|spelling| MEANINGS.get(spelling.as_str()).copied())
}

/// What the spellings `ssl-mode`, `ssl_mode` and `sslMode` have in common.
pub(super) fn squeeze(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '_'], "")
}

/// Whether this looks like the name of an option, and not like one that has run into its value.
pub(super) fn is_plain(name: &str) -> bool {
    name.bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}
