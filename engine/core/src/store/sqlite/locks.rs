//! Lock files beside the store. The system frees a lock when its process dies, however that happens.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags};

use super::files::{Files, ownership};
use crate::store::contention::LONG_WAIT;
use crate::store::database::{Guard, Presence};

/// A drain that holds the lock for longer is stuck or stopped.
const DRAIN_LOCK_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Locks {
    folder: PathBuf,
    files: Files,
}

impl Locks {
    pub fn beside(files: Files) -> Self {
        Self { folder: files.beside("-locks"), files }
    }

    /// What it makes belongs to the store's owner, so that a command run as root does not shut out the service.
    fn create(&self, name: &str) -> io::Result<File> {
        match DirBuilder::new().mode(0o700).create(&self.folder) {
            Ok(()) => {
                // Root must not be led to give away some other folder.
                let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
                self.files.share(&rustix::fs::open(&self.folder, flags, Mode::empty())?.into())?;
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        let path = self.folder.join(name);
        match File::options().create_new(true).write(true).mode(0o600).open(&path) {
            Ok(file) => self.files.share(&file).map(|()| file),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => File::open(path),
            Err(error) => Err(error),
        }
    }

    /// Why no lock could be made.
    pub fn explain(&self, error: &io::Error) -> String {
        let said = format!("{} cannot be written: {error}", self.folder.display());
        match self.folder.metadata() {
            Ok(folder) if error.kind() == ErrorKind::PermissionDenied => {
                format!("{said}; {}, so give it to the store's owner with `chown -R`", ownership(&folder))
            }
            _ => said,
        }
    }

    pub fn drain(&self) -> Option<Guard> {
        let file = self.create("drain").ok()?;
        let began = Instant::now();
        let mut has_said = false;
        loop {
            match file.try_lock() {
                Ok(()) => return Some(Box::new(Unlock(file, None))),
                Err(TryLockError::WouldBlock) if began.elapsed() < DRAIN_LOCK_TIMEOUT => {}
                Err(_) => return None,
            }
            if !has_said && began.elapsed() >= LONG_WAIT {
                tracing::info!("waiting for another drain, for at most {} seconds", DRAIN_LOCK_TIMEOUT.as_secs());
                has_said = true;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    pub fn announce(&self, worker: &str) -> io::Result<Guard> {
        self.sweep();
        // It gets its name once it is locked, so that no sweep takes it for a dead worker's.
        let draft = format!("new-{worker}");
        let path = self.folder.join(format!("worker-{worker}"));
        let file = self.create(&draft)?;
        file.lock()?;
        fs::rename(self.folder.join(draft), &path)?;
        Ok(Box::new(Unlock(file, Some(path))))
    }

    pub fn presence(&self, worker: &str) -> Presence {
        match File::open(self.folder.join(format!("worker-{worker}"))).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => Presence::Gone,
            Ok(Err(TryLockError::WouldBlock)) => Presence::Alive,
            Err(error) if error.kind() == ErrorKind::NotFound => Presence::Gone,
            _ => Presence::Unknown,
        }
    }

    /// Removes the files that killed workers left.
    fn sweep(&self) {
        for file in self.folder.read_dir().into_iter().flatten().flatten() {
            let name = file.file_name();
            let worker = name.to_str().and_then(|name| name.strip_prefix("worker-"));
            if worker.is_some_and(|worker| self.presence(worker) == Presence::Gone) {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}

/// Closing is not enough: a child that is being started shares the lock for a moment.
struct Unlock(File, Option<PathBuf>);

impl Drop for Unlock {
    fn drop(&mut self) {
        self.1.iter().for_each(|path| drop(fs::remove_file(path)));
        let _ = self.0.unlock();
    }
}
