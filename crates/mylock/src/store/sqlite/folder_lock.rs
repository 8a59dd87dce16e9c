//! Tells which files the clients of a database have open, by locks on the folder: that outlasts the
//! files, and a lock ends with its process.
//!
//! A client read-locks one byte. The upper half of its offset is a hash of the database's name, and
//! the lower half a hash of its files' inodes.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

pub(super) struct FolderLock {
    folder: File,
    /// The offsets that belong to this name.
    name: Range<i64>,
    own: i64,
}

impl FolderLock {
    /// `None` if the folder cannot be read.
    pub fn new(database: &Path, inodes: [Option<u64>; 3]) -> Option<Self> {
        let name = crc32fast::hash(database.file_name()?.as_encoded_bytes());
        let inodes = inodes.map(|inode| inode.unwrap_or(0).to_le_bytes());
        let first = i64::from(name >> 2) << 32;
        Some(Self {
            // With the dot, opening fails on anything but a folder, and cannot block on a pipe.
            folder: File::open(database.with_file_name(".")).ok()?,
            name: first..first + (1 << 32),
            own: first + i64::from(crc32fast::hash(inodes.as_flattened())),
        })
    }

    pub fn take(&self) {
        system::read_lock(&self.folder, self.own..self.own + 1);
    }

    /// Whether anyone has taken the lock for other files of the same name.
    pub fn has_rivals(&self) -> bool {
        [self.name.start..self.own, self.own + 1..self.name.end]
            .into_iter()
            .any(|bytes| !bytes.is_empty() && system::is_locked(&self.folder, bytes))
    }
}

/// Locks of an open file, not of a process, so that the clients of one process see each other's.
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod system {
    use nix::fcntl::{FcntlArg, fcntl};
    use nix::libc::{F_RDLCK, F_UNLCK, F_WRLCK, SEEK_SET, flock};

    use super::{File, Range};

    /// A file system that has no such locks is no reason to refuse the database.
    pub fn read_lock(file: &File, bytes: Range<i64>) {
        _ = fcntl(file, FcntlArg::F_OFD_SETLK(&request(F_RDLCK, bytes)));
    }

    pub fn is_locked(file: &File, bytes: Range<i64>) -> bool {
        let mut lock = request(F_WRLCK, bytes);
        fcntl(file, FcntlArg::F_OFD_GETLK(&mut lock)).is_ok() && i32::from(lock.l_type) != F_UNLCK
    }

    fn request(kind: i32, bytes: Range<i64>) -> flock {
        flock {
            l_type: kind as i16,
            l_whence: SEEK_SET as i16,
            l_start: bytes.start,
            l_len: bytes.end - bytes.start,
            l_pid: 0,
        }
    }
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
mod system {
    use super::{File, Range};

    pub fn read_lock(_: &File, _: Range<i64>) {}

    pub fn is_locked(_: &File, _: Range<i64>) -> bool {
        false
    }
}
