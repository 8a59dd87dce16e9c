//! Makes text from outside safe to show.

use std::borrow::Cow;

/// Cuts `text` short if it is a URL that was given in the wrong place.
pub fn without_url(text: &str) -> String {
    if !text.contains("://") && !may_hold_password(text) {
        return text.to_owned();
    }
    let (start, rest) = text.split_at(text.find([':', '@', '?']).unwrap_or(0));
    let slashes = if rest.starts_with("://") { "//" } else { "" };
    format!("{start}:{slashes}...")
}

/// Whether `text` has a login as URLs do, also Go's `user:password@tcp(host)/db`, or as an option.
pub fn may_hold_password(text: &str) -> bool {
    let after_login = text
        .split_once(':')
        .and_then(|(_, rest)| rest.split_once('@'));
    let has_login =
        after_login.is_some_and(|(_, rest)| text.contains("://") || rest.contains(['/', '(']));
    has_login || text.to_ascii_lowercase().contains("password=")
}

/// Escapes what would move a terminal's cursor, or reorder the text after it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    text.chars()
        .map(|c| {
            if acts(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}
