//! One line of an option file, read as the `mysql` client reads it.

pub enum Line<'a> {
    Blank,
    Group(&'a str),
    Include(&'a str),
    IncludeDir(&'a str),
    Option { key: &'a str, value: Value },
}

pub enum Value {
    /// A bare key.
    Absent,
    Text(String),
    /// It opens a quote and does not end with it. The client would take the quote as text.
    Unclosed,
}

pub fn parse(line: &str) -> Result<Line<'_>, &'static str> {
    let line = line.trim_ascii();
    if line.contains('\r') {
        return Err("a carriage return inside a line; save the file with LF or CRLF line ends");
    }
    if line.is_empty() || line.starts_with(['#', ';']) {
        return Ok(Line::Blank);
    }
    if let Some(directive) = line.strip_prefix('!') {
        return match directive.trim_ascii().split_once([' ', '\t']) {
            Some(("include", path)) => Ok(Line::Include(path.trim_ascii())),
            Some(("includedir", path)) => Ok(Line::IncludeDir(path.trim_ascii())),
            _ => Err("expected `!include FILE` or `!includedir FOLDER`"),
        };
    }
    if let Some(header) = line.strip_prefix('[') {
        return match header.split_once(']') {
            Some((group, rest)) if rest.is_empty() || rest.trim_ascii().starts_with(['#', ';']) => {
                Ok(Line::Group(group.trim_ascii()))
            }
            _ => Err("expected `[group]` on a line of its own"),
        };
    }
    let line = without_comment(line);
    Ok(match line.split_once('=') {
        Some((key, text)) => Line::Option {
            key: key.trim_ascii(),
            value: value(text.trim_ascii()),
        },
        None => Line::Option {
            key: line.trim_ascii(),
            value: Value::Absent,
        },
    })
}

fn without_comment(line: &str) -> &str {
    let mut quote = None;
    let mut escaped = false;
    for (at, c) in line.char_indices() {
        match (c, quote) {
            ('#', None) => return &line[..at],
            ('"' | '\'', None) => quote = Some(c),
            (_, Some(open)) if c == open && !escaped => quote = None,
            _ => {}
        }
        escaped = quote.is_some() && c == '\\' && !escaped;
    }
    line
}

fn value(text: &str) -> Value {
    let inner = match text.chars().next() {
        Some(quote @ ('"' | '\'')) => text[1..].strip_suffix(quote),
        _ => Some(text),
    };
    inner.map_or(Value::Unclosed, |inner| Value::Text(unescape(inner)))
}

fn unescape(text: &str) -> String {
    let mut plain = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            plain.push(c);
            continue;
        }
        match chars.next() {
            Some('b') => plain.push('\u{8}'),
            Some('n') => plain.push('\n'),
            Some('r') => plain.push('\r'),
            Some('s') => plain.push(' '),
            Some('t') => plain.push('\t'),
            Some(literal @ ('"' | '\'' | '\\')) => plain.push(literal),
            other => plain.extend(std::iter::once('\\').chain(other)),
        }
    }
    plain
}
