//! The one facade that the command line, the API and the pages all go through.

pub mod access;
mod approvals;
mod audit;
mod backfill;
mod checking;
mod deploy;
mod health;
mod holds;
mod idempotency;
mod instances;
mod items;
mod keys;
mod managing;
mod pools;
mod problems;
mod rehearsal;
mod repair;
mod running;
mod saving;
mod sensing;
mod site;
mod slots;
mod standstill;
mod starting;
mod timeline;
pub mod view;
mod waits;
mod why;
mod workers;
mod workflows;

use std::path::Path;
use std::sync::Arc;

use tokio::sync::watch;

pub use approvals::Ruling;
pub use deploy::{DeployRequest, Reviewed};
pub use holds::{Hold, SeenHold, SkipRequest};
pub use instances::{Cancel, OutputQuery, Signal};
pub use items::ItemQuery;
pub use keys::{KeyRefusal, KeyRequest};
pub use pools::PoolSetting;
pub use rehearsal::TestRequest;
pub use repair::RerunRequest;
pub use saving::SaveRequest;
pub use site::Copied;
pub use slots::NextRequest;
pub use starting::StartRequest;
pub use workers::{RunOn, ServerOptions};

use crate::base::limits;
use crate::base::time::{Clock, Time};
use crate::catalog::{self, Planned};
use crate::drain::Drain;
use crate::engine::access::{Caller, Right};
use crate::engine::view::Page;
use crate::extend::Registry;
use crate::extend::step::Secrets;
use crate::model::check_name;
use crate::model::settings::SiteSettings;
use crate::runner::Shared;
use crate::sensors::Hooks;
use crate::store::{AuditAction, BATCH, Store, Tx};
use crate::{Error, Result};

/// Clones share everything. Each call is made on behalf of the caller, who at first is the owner.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    drain: Arc<Drain>,
    hooks: Arc<Hooks>,
    opened_at: Time,
    caller: Caller,
    /// Given once the process has joined the site's workers.
    member: Option<Arc<workers::Member>>,
}

impl Engine {
    /// A store that is not there is created by the first call that has something to keep. `None` keeps nothing.
    pub async fn open(store: Option<&Path>, registry: Registry, secrets: Secrets, clock: Clock) -> Result<Self> {
        Self::with(store, Arc::new(registry), Arc::new(secrets), clock).await
    }

    async fn with(store: Option<&Path>, registry: Arc<Registry>, secrets: Arc<Secrets>, clock: Clock) -> Result<Self> {
        let zone = registry.zones.machine().unwrap_or_else(|| SiteSettings::default().timezone);
        let store = Arc::new(Store::open(store, clock, zone).await?);
        let opened_at = store.read(|tx| Ok(tx.now)).await?;
        let shared =
            Arc::new(Shared { store, registry, secrets, definitions: Default::default(), meter: Default::default() });
        Ok(Self {
            drain: Arc::new(Drain::new(shared.clone())),
            hooks: Arc::default(),
            shared,
            opened_at,
            caller: Caller::OWNER,
            member: None,
        })
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn registry(&self) -> &Arc<Registry> {
        &self.shared.registry
    }

    /// Makes the store if it is not there yet.
    pub async fn create(&self) -> Result<()> {
        self.shared.store.create().await
    }

    /// Wakes when any process has changed the store.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.shared.store.changes()
    }

    async fn read<T: Send + 'static>(&self, right: Right, work: impl Work<T>) -> Result<T> {
        self.shared.store.read(self.on_behalf(right, work)?).await
    }

    async fn write<T: Send + 'static>(&self, right: Right, work: impl Work<T>) -> Result<T> {
        self.shared.store.write(self.on_behalf(right, work)?).await
    }

    /// Changes workflows or settings. `plan` runs again if they change meanwhile.
    async fn commit<T: Send + 'static>(
        &self,
        right: Right,
        action: AuditAction,
        plan: impl Fn(&mut Tx<'_>, &Shared) -> Result<Planned<T>> + Send + Sync + 'static,
    ) -> Result<T> {
        self.caller.require(right)?;
        let shared = self.shared.clone();
        let caller = self.caller.clone();
        let plan = move |tx: &mut Tx<'_>| {
            caller.enter(tx);
            let mut planned = plan(tx, &shared)?;
            audit::record_in_edit(tx, action, &mut planned.edit)?;
            Ok(planned)
        };
        catalog::commit(&self.shared.store, &self.shared.registry, plan).await
    }

    /// Every transaction of the facade names the right that it needs, and sees only what the caller may.
    fn on_behalf<T, W: Work<T>>(
        &self,
        right: Right,
        work: W,
    ) -> Result<impl FnOnce(&mut Tx<'_>) -> Result<T> + use<T, W>> {
        self.caller.require(right)?;
        let shared = self.shared.clone();
        let caller = self.caller.clone();
        Ok(move |tx: &mut Tx<'_>| {
            caller.enter(tx);
            work(tx, &shared)
        })
    }
}

trait Work<T>: FnOnce(&mut Tx<'_>, &Shared) -> Result<T> + Send + 'static {}

impl<T, F: FnOnce(&mut Tx<'_>, &Shared) -> Result<T> + Send + 'static> Work<T> for F {}

fn check_tenant(tenant: &str) -> Result<()> {
    check_name(tenant).map_err(|help| Error::Invalid(format!("`{tenant}` cannot be a tenant; {help}")))
}

/// A blank one counts as none.
fn check_note(note: Option<String>) -> Result<Option<String>> {
    match note.map(|note| note.trim().to_owned()).filter(|note| !note.is_empty()) {
        Some(note) if note.len() > limits::NOTE_BYTES => {
            Err(Error::Invalid(format!("a note has at most {} bytes", limits::NOTE_BYTES)))
        }
        note => Ok(note),
    }
}

/// One page of a list. `fetch` gets where to begin, if not where the query says, and how many rows are wanted.
fn page<R, P: Clone>(
    limit: usize,
    position: impl Fn(&R) -> P,
    mut fetch: impl FnMut(Option<P>, usize) -> Result<Vec<R>>,
) -> Result<Page<R, P>> {
    let items = fetch(None, limit.clamp(1, BATCH))?;
    let last = items.last().map(position);
    let has_more = last.is_some() && !fetch(last.clone(), 1)?.is_empty();
    Ok(Page { items, next: if has_more { last } else { None } })
}
