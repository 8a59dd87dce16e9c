//! Tells a client's calls apart by their text, for the proxy's traps.

pub fn open(sql: &str) -> bool {
    plain(sql).contains("mylock_v1_open(")
}

/// A call that renews the lease, with or without ops.
pub fn renewal(sql: &str) -> bool {
    let sql = plain(sql);
    sql.contains("mylock_v1_call(") || sql.contains("mylock_v1_quick(")
}

pub fn join(sql: &str) -> bool {
    renewal(sql)
}

pub fn leave(sql: &str) -> bool {
    renewal(sql)
}

/// Any call of a mylock procedure.
pub fn any(sql: &str) -> bool {
    let sql = plain(sql);
    sql.starts_with("call") && sql.contains("mylock_")
}

/// Without the spacing, case and quoting in which drivers differ.
fn plain(sql: &str) -> String {
    let matters = |c: &char| !c.is_whitespace() && !"`'\"\\".contains(*c);
    sql.to_lowercase().chars().filter(matters).collect()
}
