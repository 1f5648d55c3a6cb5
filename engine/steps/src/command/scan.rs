//! One scan of `/proc` for all the attempts that wait for one.
//!
//! A scan reads every process of the machine. With one for each attempt, ending many commands would cost the square of
//! their number.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::getpid;
use tokio::sync::Mutex;

use super::KEY_VARIABLE;
use super::process::Process;

/// After a scan comes a rest this many times as long, in which attempts gather for the next.
const REST_FACTOR: u32 = 15;
const MAX_REST: Duration = Duration::from_millis(500);

/// Held during a scan and the rest before it, so that those who come meanwhile wait for its result.
static LATEST: Mutex<Option<Scan>> = Mutex::const_new(None);

pub struct Found {
    pub process: Process,
    /// The idempotency key in its environment.
    pub key: Option<Vec<u8>>,
}

struct Scan {
    began: Instant,
    rest_until: Instant,
    found: Arc<[Found]>,
}

/// The processes outside the engine's own group, from a scan that began after this call. `None` without `/proc`.
pub async fn processes() -> Option<Arc<[Found]>> {
    let asked = Instant::now();
    let mut latest = LATEST.lock().await;
    if let Some(scan) = &*latest {
        if scan.began > asked {
            return Some(scan.found.clone());
        }
        tokio::time::sleep_until(scan.rest_until.into()).await;
    }
    let scan = tokio::task::spawn_blocking(Scan::take).await.ok()??;
    Some(latest.insert(scan).found.clone())
}

impl Scan {
    fn take() -> Option<Self> {
        let began = Instant::now();
        // A command may have started this very engine, which then carries its key.
        let own_group = Process::read(getpid()).map(|own| own.group);
        let others = Process::all()?.into_iter().filter(|process| Some(process.group) != own_group);
        let found = others.map(|process| Found { process, key: process.variable(KEY_VARIABLE) }).collect();
        let rest = MAX_REST.min(began.elapsed() * REST_FACTOR);
        Some(Self { began, rest_until: Instant::now() + rest, found })
    }
}
