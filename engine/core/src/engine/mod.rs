//! The one facade that the command line, the API and the pages all go through.

mod health;
mod instances;
mod keys;
mod running;
mod slots;
mod workflows;

use std::path::Path;
use std::sync::Arc;

use downbeat_plugin_api::Zone;
use tokio::sync::watch;

pub use instances::{StartRequest, TestRequest};
pub use keys::{KeyRequest, secret};
pub use slots::NextRequest;

use crate::access::{Caller, Right};
use crate::drain::Drain;
use crate::registry::Registry;
use crate::runner::Shared;
use crate::settings::SiteSettings;
use crate::step::Secrets;
use crate::store::{BATCH, Store, Tx};
use crate::time::{Clock, Time};
use crate::view::Page;
use crate::workflow::check_name;
use crate::{Error, Result};

/// Clones share everything. Each call is made on behalf of the caller, who at first is the owner.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    drain: Arc<Drain>,
    opened_at: Time,
    caller: Caller,
}

impl Engine {
    /// A store that is not there is created by the first call that has something to keep. `None` keeps nothing.
    pub async fn open(store: Option<&Path>, registry: Registry, clock: Clock) -> Result<Self> {
        // Only the scheme is repeated, since the rest may hold a password.
        if let Some((scheme, _)) = store.and_then(|store| store.to_str()?.split_once("://")) {
            return Err(Error::Invalid(format!(
                "a `{scheme}://` store is not supported; name a file, such as `downbeat.db`"
            )));
        }
        Self::with(store, Arc::new(registry), Arc::new(Secrets::from_environment()), clock).await
    }

    async fn with(store: Option<&Path>, registry: Arc<Registry>, secrets: Arc<Secrets>, clock: Clock) -> Result<Self> {
        let zone = registry.zones.machine().unwrap_or_else(|| SiteSettings::default().timezone);
        let store = Arc::new(Store::open(store, clock, zone).await?);
        let (opened_at, drain) = (store.read(|tx| Ok(tx.now)).await?, Drain::new(store.clone(), registry.clone()));
        let shared = Arc::new(Shared { store, registry, secrets, definitions: Default::default() });
        Ok(Self { shared, drain: Arc::new(drain), opened_at, caller: Caller::OWNER })
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn registry(&self) -> &Registry {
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

    pub async fn settings(&self) -> Result<SiteSettings> {
        self.read(Right::ReadSite, |tx, _| tx.settings()).await
    }

    /// The site's.
    pub async fn zone(&self) -> Result<Zone> {
        self.read(Right::Read, |tx, shared| shared.registry.zones.require(&tx.settings()?.timezone)).await
    }

    /// The store's name, if it has not been created.
    pub fn absent_store(&self) -> Option<String> {
        (!self.shared.store.exists()).then(|| self.shared.store.name())
    }

    /// Gives the value as it is stored.
    pub async fn configure(&self, key: &str, value: &str) -> Result<String> {
        self.caller.require(Right::Administer)?;
        let (key, value) = (key.to_owned(), SiteSettings::tidy(key, value, &self.registry().zones)?);
        self.create().await?;
        self.write(Right::Administer, move |tx, shared| {
            crate::catalog::configure(tx, &shared.registry, &key, &value).map(|()| value)
        })
        .await
    }

    async fn read<T: Send + 'static>(&self, right: Right, work: impl Work<T>) -> Result<T> {
        self.shared.store.read(self.on_behalf(right, work)?).await
    }

    async fn write<T: Send + 'static>(&self, right: Right, work: impl Work<T>) -> Result<T> {
        self.shared.store.write(self.on_behalf(right, work)?).await
    }

    /// Every transaction of the facade names the right that it needs, and sees only what the caller's tenant may.
    fn on_behalf<T, W: Work<T>>(
        &self,
        right: Right,
        work: W,
    ) -> Result<impl FnOnce(&mut Tx<'_>) -> Result<T> + use<T, W>> {
        self.caller.require(right)?;
        let (shared, tenant) = (self.shared.clone(), self.caller.tenant.clone());
        Ok(move |tx: &mut Tx<'_>| {
            tx.tenant = tenant;
            work(tx, &shared)
        })
    }
}

trait Work<T>: FnOnce(&mut Tx<'_>, &Shared) -> Result<T> + Send + 'static {}

impl<T, F: FnOnce(&mut Tx<'_>, &Shared) -> Result<T> + Send + 'static> Work<T> for F {}

fn check_tenant(tenant: &str) -> Result<()> {
    check_name(tenant).map_err(|help| Error::Invalid(format!("`{tenant}` cannot be a tenant; {help}")))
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
    Ok(Page { items, next: last.filter(|_| has_more) })
}
