//! What is kept of a file, to tell later whether it has changed.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fingerprint {
    Folder { inode: u64 },
    File { inode: u64, length: u64, changed_nanos: i128, links: u64 },
}

impl Fingerprint {
    /// Of what the path leads to, if that is there.
    pub fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        if file.is_dir() {
            return Some(Self::Folder { inode: file.ino() });
        }
        let changed_nanos = i128::from(file.ctime()) * 1_000_000_000 + i128::from(file.ctime_nsec());
        Some(Self::File { inode: file.ino(), length: file.len(), changed_nanos, links: file.nlink() })
    }

    pub fn is_hard_link(self) -> bool {
        matches!(self, Self::File { links: 2.., .. })
    }
}
