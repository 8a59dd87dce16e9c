//! Turns the schema's manifest, which the other clients read too, into constants.

use std::path::Path;
use std::{env, fs, io};

const MANIFEST: &str = "sql/mysql/manifest.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={MANIFEST}");
    let (mut revision, mut procedures) = ("", String::new());
    let manifest = fs::read_to_string(MANIFEST)?;
    for line in manifest.lines().filter(|line| !line.starts_with('#')) {
        match line.split_once(' ') {
            Some(("revision", number)) => revision = number,
            Some((name, file)) => {
                let path = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/sql/mysql/{file}")"#);
                procedures +=
                    &format!("Procedure {{ name: {name:?}, source: include_str!({path}) }},\n");
            }
            None => {}
        }
    }
    let code = format!(
        "pub(crate) const REVISION: i64 = {revision};\nconst PROCEDURES: &[Procedure] = &[\n{procedures}];\n"
    );
    let folder = env::var_os("OUT_DIR").unwrap_or_default();
    fs::write(Path::new(&folder).join("manifest.rs"), code)
}
