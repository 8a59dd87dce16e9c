//! Gathers the clients' groups of a file and of all that it includes.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::syntax::{self, Line, Value};
use crate::sanitize::without_url;

const MAX_BYTES: usize = 1 << 20;
const MAX_FILES: usize = 1000;
const MAX_DEPTH: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Group {
    Client,
    /// Read by both `mysql` and `mariadb`.
    Mysql,
    /// Any of those that only `mariadb` reads.
    Mariadb,
    Mylock,
}

impl Group {
    /// `[mariadb]` is not among them: it is the server's.
    fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "client" => Some(Self::Client),
            "mysql" => Some(Self::Mysql),
            "client-server" | "client-mariadb" | "mariadb-client" => Some(Self::Mariadb),
            "mylock" => Some(Self::Mylock),
            _ => None,
        }
    }
}

pub struct Setting {
    pub group: Group,
    /// In lower case, with `-` for `_`, and without `loose-`.
    pub key: String,
    /// Whether a client that does not know the key skips it.
    pub is_loose: bool,
    pub value: Value,
    /// `file:line`
    pub place: String,
}

#[derive(Default)]
pub struct Contents {
    pub settings: Vec<Setting>,
    /// The error for the first `!include` of a file that is not there.
    pub missing_include: Option<String>,
}

pub fn read(path: &Path) -> Result<Contents, String> {
    let mut reader = Reader::default();
    reader.read(path, "--defaults-file")?;
    Ok(reader.contents)
}

#[derive(Default)]
struct Reader {
    contents: Contents,
    /// The device and inode of each file that is being read, outermost first.
    open: Vec<(u64, u64)>,
    files: usize,
    bytes: usize,
}

impl Reader {
    fn read(&mut self, path: &Path, named_at: &str) -> Result<(), String> {
        let shown = without_url(&path.to_string_lossy());
        let unreadable = |cause| format!("{named_at}: cannot read {shown}: {cause}");
        let bytes = match self.enter(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && !self.open.is_empty() => {
                let missing = &mut self.contents.missing_include;
                missing.get_or_insert(unreadable(cause));
                return Ok(());
            }
            read => read.map_err(unreadable)?,
        };
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        if self.bytes > MAX_BYTES {
            let line = text.lines().count();
            return Err(format!(
                "{shown}:{line}: more than 1 MiB of options; is this the right file?"
            ));
        }
        let mut group = None;
        for (line, number) in text.lines().zip(1..) {
            let place = format!("{shown}:{number}");
            match syntax::parse(line).map_err(|expected| format!("{place}: {expected}"))? {
                Line::Blank => {}
                Line::Group(name) => group = Some(Group::named(name)),
                Line::Include(file) => self.read(Path::new(file), &place)?,
                Line::IncludeDir(folder) => {
                    let files = cnf_files(folder)
                        .map_err(|cause| format!("{place}: cannot read {folder}: {cause}"))?;
                    files.iter().try_for_each(|file| self.read(file, &place))?;
                }
                Line::Option { key, value } => match group {
                    None => return Err(format!("{place}: put `[client]` above the first option")),
                    Some(Some(group)) => {
                        let key = key.to_ascii_lowercase().replace('_', "-");
                        let unprefixed = key.strip_prefix("loose-");
                        self.contents.settings.push(Setting {
                            group,
                            key: unprefixed.unwrap_or(&key).to_owned(),
                            is_loose: unprefixed.is_some(),
                            value,
                            place,
                        });
                    }
                    Some(None) => {}
                },
            }
        }
        self.open.pop();
        Ok(())
    }

    fn enter(&mut self, path: &Path) -> io::Result<Vec<u8>> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        let identity = (metadata.dev(), metadata.ino());
        self.files += 1;
        if self.open.contains(&identity) {
            return Err(io::Error::other("it includes itself"));
        }
        if self.open.len() > MAX_DEPTH || self.files > MAX_FILES {
            return Err(io::Error::other("too many files are included"));
        }
        if metadata.is_file() && metadata.mode() & 0o002 != 0 {
            return Err(io::Error::other(
                "anyone may write to it; run `chmod o-w` on it",
            ));
        }
        self.open.push(identity);
        let mut bytes = Vec::new();
        self.bytes += file
            .take((MAX_BYTES + 1 - self.bytes) as u64)
            .read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

fn cnf_files(folder: &str) -> io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "cnf"));
    files.sort();
    Ok(files)
}
