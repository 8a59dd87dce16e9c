//! Tells a client's calls apart by their text, for the proxy's traps.

pub fn open(sql: &str) -> bool {
    plain(sql).contains("mylock_open(")
}

pub fn close(sql: &str) -> bool {
    plain(sql).contains("mylock_close(")
}

/// A `mylock_sync` with a `seq`: any but a bare poll.
pub fn numbered(sql: &str) -> bool {
    let sql = plain(sql);
    let arguments = sql.split_once("mylock_sync(").map(|(_, rest)| rest);
    let seq = arguments.and_then(|arguments| arguments.split(',').nth(1));
    seq.is_some_and(|seq| seq != "null")
}

pub fn join(sql: &str) -> bool {
    has_op(sql, "join")
}

pub fn leave(sql: &str) -> bool {
    has_op(sql, "leave")
}

pub fn keep(sql: &str) -> bool {
    has_op(sql, "keep")
}

/// The tokens of the claims on `name` that it takes out of the queue.
pub fn tokens_left(sql: &str, name: &str) -> Vec<u64> {
    let (sql, name) = (plain(sql), format!("name:{}", hex::encode(name)));
    let list = sql
        .split_once("leave:[{")
        .and_then(|(_, rest)| rest.split_once("}]"));
    let items = list.into_iter().flat_map(|(items, _)| items.split("},{"));
    items
        .filter(|item| item.split(',').any(|key| key == name))
        .filter_map(|item| {
            item.split(',')
                .find_map(|key| key.strip_prefix("token:")?.parse().ok())
        })
        .collect()
}

/// Any call of a mylock procedure.
pub fn any(sql: &str) -> bool {
    let sql = plain(sql);
    sql.starts_with("call") && sql.contains("mylock_")
}

/// A statement that reads mylock's tables, and not through a procedure.
pub fn bare_read(sql: &str) -> bool {
    let sql = plain(sql);
    sql.starts_with("select") && (sql.contains("frommylock_") || sql.contains(".mylock_"))
}

/// Several statements in one string. No argument in a scenario has a semicolon.
pub fn several(sql: &str) -> bool {
    plain(sql).trim_end_matches(';').contains(';')
}

fn has_op(sql: &str, op: &str) -> bool {
    numbered(sql) && plain(sql).contains(&format!("{op}:[{{"))
}

/// Without the spacing, case and quoting in which drivers differ.
fn plain(sql: &str) -> String {
    let matters = |c: &char| !c.is_whitespace() && !"`'\"\\".contains(*c);
    sql.chars()
        .filter(matters)
        .collect::<String>()
        .to_lowercase()
}
