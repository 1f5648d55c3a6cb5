//! The store's file and those beside it: who may use them, and how to read them where nothing can be written.

use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rustix::fs::{Access, access};
use rustix::io::Errno;

pub struct Files {
    /// With links followed, since all names of one file must lead to the same files beside it.
    store: PathBuf,
}

/// How to read a store that this process cannot write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadOnly {
    /// A process that can write has it open, and SQLite's locks work.
    Shared,
    /// The file is all there is, as with a backup.
    Alone,
    /// Its write-ahead log was copied with it, but not the log's index, which SQLite then keeps in memory.
    WithLog,
}

/// Differs once the store has been written.
#[derive(PartialEq, Eq)]
pub struct Stamp([Option<(u64, SystemTime)>; 2]);

impl Files {
    pub fn of(store: &Path) -> Self {
        // From `.`, a name such as `:memory:` or `file:x` is a file like any other.
        Self { store: store.canonicalize().unwrap_or_else(|_| Path::new(".").join(store)) }
    }

    pub fn store(&self) -> &Path {
        &self.store
    }

    pub fn beside(&self, suffix: &str) -> PathBuf {
        let mut path = self.store.clone().into_os_string();
        path.push(suffix);
        path.into()
    }

    /// Makes a new store's file for its owner alone. SQLite gives the files beside it the same mode.
    pub fn create(&self) -> io::Result<()> {
        // Closing a file that SQLite has open in this process would drop its locks.
        if !self.store.exists() {
            File::options().create(true).append(true).mode(0o600).open(&self.store)?;
        }
        Ok(())
    }

    /// Gives a new file or folder the store's owner, group and mode, so that it serves whoever the store does.
    pub fn share(&self, new: &File) -> io::Result<()> {
        let store = self.store.metadata()?;
        // Only root can give a file away, and only a member can give it to a group.
        if fchown(new, Some(store.uid()), Some(store.gid())).is_err() {
            let _ = fchown(new, None, Some(store.gid()));
        }
        let mut mode = store.mode() & 0o666;
        if new.metadata()?.is_dir() {
            // Whoever may read may enter.
            mode |= (mode & 0o444) >> 2;
        }
        // Some file systems have no modes.
        let _ = new.set_permissions(Permissions::from_mode(mode));
        Ok(())
    }

    /// `None` if it can be written.
    pub fn read_only(&self) -> Option<ReadOnly> {
        self.obstacle(Access::WRITE_OK)?;
        Some(match (self.beside("-wal").exists(), self.beside("-shm").exists()) {
            (true, true) => ReadOnly::Shared,
            (true, false) => ReadOnly::WithLog,
            (false, _) => ReadOnly::Alone,
        })
    }

    /// Says which file or folder denies this process that access, where SQLite would say only that one does.
    pub fn obstacle(&self, wanted: Access) -> Option<String> {
        let index = self.beside("-shm");
        let mut needed = vec![self.store.clone(), self.beside("-wal"), index.clone()];
        if wanted == Access::WRITE_OK && !index.exists() {
            needed.extend(self.store.parent().map(PathBuf::from));
        }
        needed.iter().find_map(|path| {
            let found = path.metadata().ok()?;
            // The last process to close the store removes the files beside it, at any moment.
            let error = access(path, wanted).err().filter(|error| *error != Errno::NOENT)?;
            let verb = if wanted == Access::WRITE_OK { "written" } else { "read" };
            Some(format!("{} cannot be {verb}: {error}; {}", path.display(), ownership(&found)))
        })
    }

    pub fn uri(&self, how: ReadOnly) -> String {
        let query = match how {
            ReadOnly::Shared => "mode=ro",
            ReadOnly::Alone => "immutable=1",
            ReadOnly::WithLog => "mode=ro&vfs=unix-none",
        };
        format!("file:{}?{query}", percent_encode(self.store.as_os_str().as_bytes(), NON_ALPHANUMERIC))
    }

    pub fn stamp(&self) -> Stamp {
        let stamp = |path: &Path| {
            let file = path.metadata().ok()?;
            Some((file.len(), file.modified().ok()?))
        };
        Stamp([stamp(&self.store), stamp(&self.beside("-wal"))])
    }
}

pub fn ownership(file: &Metadata) -> String {
    format!("it belongs to user {} and has mode {:o}", file.uid(), file.mode() & 0o777)
}
