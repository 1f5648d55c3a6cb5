//! Lock files beside the store. The system frees a lock when its process dies, however that happens.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::store::database::{Guard, Presence};

/// A drain that holds the lock for longer is stuck or stopped.
const DRAIN_PATIENCE: Duration = Duration::from_secs(10);

/// The folder that holds them.
pub struct Locks(pub PathBuf);

impl Locks {
    fn create(&self, name: &str) -> io::Result<File> {
        fs::create_dir_all(&self.0)?;
        File::options().create(true).append(true).open(self.0.join(name))
    }

    pub fn drain(&self) -> Option<Guard> {
        let (file, began) = (self.create("drain").ok()?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Some(Box::new(Unlock(file, None))),
                Err(TryLockError::WouldBlock) if began.elapsed() < DRAIN_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(2));
                }
                Err(_) => return None,
            }
        }
    }

    pub fn announce(&self, worker: &str) -> io::Result<Guard> {
        self.sweep();
        // It gets its name once it is locked, so that no sweep takes it for a dead worker's.
        let (draft, path) = (format!("new-{worker}"), self.0.join(format!("worker-{worker}")));
        let file = self.create(&draft)?;
        file.lock()?;
        fs::rename(self.0.join(draft), &path)?;
        Ok(Box::new(Unlock(file, Some(path))))
    }

    pub fn presence(&self, worker: &str) -> Presence {
        match File::open(self.0.join(format!("worker-{worker}"))).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => Presence::Gone,
            Ok(Err(TryLockError::WouldBlock)) => Presence::Alive,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Presence::Gone,
            _ => Presence::Unknown,
        }
    }

    /// Removes the files that killed workers left.
    fn sweep(&self) {
        for file in self.0.read_dir().into_iter().flatten().flatten() {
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
