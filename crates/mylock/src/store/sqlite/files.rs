//! Notices when a database's files are deleted or replaced. SQLite goes on using the old ones and
//! gives a newcomer others, which would be two sets of locks.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::folder_lock::FolderLock;

/// The database, its `-wal` and its `-shm`, as they were at one moment.
pub(super) struct Files {
    paths: [PathBuf; 3],
    /// `None` for one that is missing.
    inodes: [Option<u64>; 3],
    replaced: Cell<bool>,
    lock: Option<FolderLock>,
}

impl Files {
    pub fn at(path: &Path) -> Self {
        // SQLite follows links, and keeps its other files beside the target.
        let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        let target = path.canonicalize().unwrap_or_else(|_| path.clone());
        let beside = |suffix| {
            let mut name = target.clone().into_os_string();
            name.push(suffix);
            PathBuf::from(name)
        };
        let paths = [path, beside("-wal"), beside("-shm")];
        let inodes = paths.each_ref().map(|path| inode(path).unwrap_or(None));
        Self {
            lock: FolderLock::new(&target, inodes),
            paths,
            inodes,
            replaced: Cell::new(false),
        }
    }

    /// Tells newcomers that these files are in use, until this is dropped.
    pub fn announce(&self) {
        self.lock.iter().for_each(FolderLock::take);
    }

    /// Whether a client still has other files open under this name.
    pub fn have_predecessors(&self) -> bool {
        self.lock.as_ref().is_some_and(FolderLock::has_rivals)
    }

    /// Whether any has been deleted or replaced. Once true, this stays true.
    pub fn are_replaced(&self) -> bool {
        if !self.replaced.get() {
            self.replaced.set(self.changes(0).next().is_some());
        }
        self.replaced.get()
    }

    /// Whether someone else has made a `-wal` or `-shm`, which writing to ours could corrupt.
    pub fn have_successors(&self) -> bool {
        self.changes(1).any(|inode| inode.is_some())
    }

    /// What now stands in place of each file that has changed, from the one at `first` on.
    fn changes(&self, first: usize) -> impl Iterator<Item = Option<u64>> {
        let files = self.paths.iter().zip(self.inodes).skip(first);
        files.filter_map(|(path, before)| inode(path).ok().filter(|now| *now != before))
    }
}

/// It must not open the file: closing that again would drop this process's SQLite locks.
fn inode(path: &Path) -> io::Result<Option<u64>> {
    match path.metadata() {
        #[cfg(unix)]
        Ok(metadata) => Ok(Some(std::os::unix::fs::MetadataExt::ino(&metadata))),
        #[cfg(not(unix))]
        Ok(_) => Ok(Some(0)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
