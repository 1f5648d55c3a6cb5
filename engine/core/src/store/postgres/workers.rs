//! Names a worker after its process, so that a restart on the same machine need not wait out the old one's leases.
//!
//! A lock in the database would not do: a restart of the database frees it, and the worker would be taken for dead.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;

use crate::base::digest;
use crate::store::Presence;

/// Equal for processes that can see each other under the same numbers. Only Linux tells.
static NEIGHBOURHOOD: LazyLock<Option<String>> = LazyLock::new(|| {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let numbering = std::fs::read_link("/proc/self/ns/pid").ok()?;
    let user = Path::new("/proc/self").metadata().ok()?.uid();
    let is_own_proc = std::fs::read_link("/proc/self").ok()? == Path::new(&std::process::id().to_string());
    is_own_proc.then(|| digest([boot, numbering.display().to_string(), user.to_string()]))
});

pub fn name(random: u64) -> String {
    format!("{}-{}-{random:016x}", NEIGHBOURHOOD.as_deref().unwrap_or("far"), std::process::id())
}

/// A process that has the number may be another one by now, so this never says `Alive`.
pub fn presence(worker: &str) -> Presence {
    let process = NEIGHBOURHOOD.as_ref().and_then(|here| worker.strip_prefix(here)?.split('-').nth(1));
    match process.map(|process| Path::new("/proc").join(process).try_exists()) {
        Some(Ok(false)) => Presence::Gone,
        _ => Presence::Unknown,
    }
}
