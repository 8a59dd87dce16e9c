//! Makes text from outside safe to show.

use std::borrow::Cow;

/// Cuts `text` short if it is a URL that was given in the wrong place.
pub fn without_url(text: &str) -> String {
    match text.split_once("://") {
        Some((scheme, _)) => format!("{scheme}://..."),
        None => text.to_owned(),
    }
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
