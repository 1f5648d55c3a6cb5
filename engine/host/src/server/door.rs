//! Turns a key, or the first visit's link, into a caller, and limits how often that may fail.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use downbeat_core::source::digest;
use downbeat_core::{Engine, Error, Result, secret};

use super::Peer;

/// From one address, in one window.
const MOST_FAILURES: u32 = 20;
const WINDOW: Duration = Duration::from_secs(60);
const MOST_ADDRESSES: usize = 10_000;
const INVITATION: Duration = Duration::from_secs(3600);

pub struct Door {
    engine: Engine,
    state: Mutex<State>,
}

struct State {
    window_began: Instant,
    failures: HashMap<IpAddr, u32>,
    /// Digests of the keys that have worked. Behind a proxy all share an address, and a stranger must not lock them out.
    known: HashSet<String>,
    /// The digest of the link's token.
    invitation: Option<(String, Instant)>,
}

/// Why nobody was let in.
pub enum Turned {
    Unknown,
    TooOften,
    Failed(Error),
}

impl Door {
    pub const RETRY_AFTER: u64 = WINDOW.as_secs();

    pub fn new(engine: Engine) -> Self {
        let (failures, known, invitation) = Default::default();
        Self { engine, state: Mutex::new(State { window_began: Instant::now(), failures, known, invitation }) }
    }

    /// Gives the token of a link that signs in once, if there is no key to sign in with.
    pub async fn invite(&self) -> Result<Option<String>> {
        if self.has_key().await? {
            return Ok(None);
        }
        let token = secret()?;
        self.state().invitation = Some((digest([&token]), Instant::now()));
        Ok(Some(token))
    }

    async fn has_key(&self) -> Result<bool> {
        Ok(self.engine.keys().await?.iter().any(|key| key.revoked_at.is_none()))
    }

    pub async fn by_invitation(&self, token: &str, peer: Peer) -> Result<Engine, Turned> {
        self.state().limit(peer)?;
        let (has_key, mut state) = (self.has_key().await.map_err(Turned::Failed)?, self.state());
        state.invitation.take_if(|_| has_key);
        let taken = state.invitation.take_if(|(known, made)| *known == digest([token]) && made.elapsed() < INVITATION);
        taken.map(|_| self.engine.clone()).ok_or_else(|| state.fail(peer))
    }

    pub async fn by_key(&self, key: &str, peer: Peer) -> Result<Engine, Turned> {
        let digest = digest([key]);
        if !self.state().known.contains(&digest) {
            self.state().limit(peer)?;
        }
        let (caller, mut state) = (self.engine.with_key(key).await.map_err(Turned::Failed)?, self.state());
        let _ = if caller.is_some() { state.known.insert(digest) } else { state.known.remove(&digest) };
        caller.ok_or_else(|| state.fail(peer))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn limit(&mut self, Peer(peer): Peer) -> Result<(), Turned> {
        if self.window_began.elapsed() >= WINDOW {
            (self.window_began, self.failures) = (Instant::now(), HashMap::new());
        }
        let is_over =
            self.failures.get(&peer.ip()).map_or(self.failures.len() >= MOST_ADDRESSES, |it| *it >= MOST_FAILURES);
        if is_over { Err(Turned::TooOften) } else { Ok(()) }
    }

    fn fail(&mut self, Peer(peer): Peer) -> Turned {
        let count = self.failures.entry(peer.ip()).or_default();
        *count += 1;
        if *count == MOST_FAILURES {
            tracing::warn!(
                "{MOST_FAILURES} wrong keys came from {}; for a minute, no new key is taken from there",
                peer.ip()
            );
        }
        Turned::Unknown
    }
}
