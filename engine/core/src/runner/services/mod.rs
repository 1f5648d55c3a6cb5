//! The services of an attempt. Each call is one short transaction, under the attempt's lease.

mod cache;
mod objects;
mod starts;
mod state;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::oneshot;

use super::leased::LeasedAttempt;
use crate::Error;
use crate::extend::step::StateRequest;
use crate::extend::step::services::{
    Begun, CacheOp, CacheRequest, Cached, ChildEnding, Fault, Object, ObjectCondition, Publication, Services,
    SqlAnswer, SqlBatch, StartRequest,
};
use crate::store::{LeaseRow, Shards, Tx};
use starts::{Emitted, Starter};

/// Every commit may have ended a child. A step that has waited long looks less often, so that many can wait.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// It looks this often even if it hears of no commit.
const PATROL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
enum Access {
    Read,
    /// The rows of the attempt's own workflow, and those in these shards.
    Write(Shards),
}

impl Access {
    const WRITE_OWN: Self = Self::Write(Shards::NONE);
}

impl LeasedAttempt {
    /// A fault undoes all of the work.
    async fn transact<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Tx<'_>, LeaseRow) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let (sender, mut fault) = oneshot::channel();
        let work = self.under_lease(|tx, lease| {
            work(tx, lease).map_err(|fault| {
                let error = Error::Conflict(fault.message.clone());
                let _ = sender.send(fault);
                error
            })
        });
        let store = &self.reader.shared.store;
        let result = match access {
            Access::Read => store.read(work).await,
            Access::Write(others) => store.write_in(self.lease.shard() | others, work).await,
        };
        result.map_err(|error| fault.try_recv().unwrap_or_else(|_| error.into()))
    }
}

#[async_trait]
impl Services for LeasedAttempt {
    async fn state(&self, request: StateRequest) -> Result<Value, Fault> {
        let round = self.reader.instance.progress.round(self.node);
        let name =
            request.check()?.map(|name| if round == 0 { name.into() } else { format!("{name} (round {round})") });
        let access = if name.is_some() { Access::WRITE_OWN } else { Access::Read };
        let node = self.node;
        self.transact(access, move |tx, lease| state::answer(tx, lease, node, name, &request)).await
    }

    async fn cache(&self, request: CacheRequest) -> Result<Cached, Fault> {
        request.check()?;
        let access = if matches!(request.op, CacheOp::Get) { Access::Read } else { Access::WRITE_OWN };
        self.transact(access, |tx, lease| cache::answer(tx, lease, request)).await
    }

    async fn put_object(&self, object: Object, body: String, condition: ObjectCondition) -> Result<(), Fault> {
        let access = Access::Write(objects::shard(&self.lease.tenant));
        self.transact(access, move |tx, lease| objects::put(tx, lease.tenant, object, body, &condition)).await
    }

    async fn get_object(&self, key: String) -> Result<Option<(Object, String)>, Fault> {
        self.transact(Access::Read, move |tx, lease| objects::get(tx, &lease.tenant, &key)).await
    }

    async fn list_objects(&self, from: String, limit: usize) -> Result<Vec<Object>, Fault> {
        let rows = self.transact(Access::Read, move |tx, lease| Ok(tx.objects_from(&lease.tenant, &from, limit)?));
        Ok(rows.await?.into_iter().map(Object::from).collect())
    }

    async fn delete_object(&self, key: String, version: Option<String>) -> Result<Option<Object>, Fault> {
        let access = Access::Write(objects::shard(&self.lease.tenant));
        self.transact(access, move |tx, lease| objects::delete(tx, &lease.tenant, &key, version)).await
    }

    async fn emit(&self, request: StartRequest) -> Result<Begun<Publication>, Fault> {
        let starter = Arc::new(Starter::new(self, request)?);
        let verdicts = starter.judge().await?;
        // The first try finds out who listens, unless its own shard covers them.
        let mut shards = Shards::NONE;
        loop {
            let starter = starter.clone();
            let verdicts = verdicts.clone();
            match self.transact(Access::Write(shards), move |tx, _| starter.emit(tx, verdicts)).await? {
                Emitted::Delivered(begun) => return Ok(begun),
                Emitted::CutOff(fault) => return Err(fault),
                Emitted::Needs(more) => shards |= more,
            }
        }
    }

    async fn start(&self, request: StartRequest) -> Result<Begun<i64>, Fault> {
        let starter = Starter::new(self, request)?;
        self.transact(Access::Write(starter.shards_of_child()), |tx, _| starter.start(tx)).await
    }

    async fn begin_call(&self, request: StartRequest) -> Result<Begun<i64>, Fault> {
        let starter = Starter::new(self, request)?;
        self.transact(Access::Write(starter.shards_of_child()), |tx, lease| starter.call(tx, lease)).await
    }

    async fn await_child(&self, child: i64) -> Result<ChildEnding, Fault> {
        let store = &self.reader.shared.store;
        let mut changes = store.changes();
        let mut pause = SHORTEST_PAUSE;
        loop {
            changes.mark_unchanged();
            match store.read(move |tx| starts::ending_of(tx, child)).await {
                Ok(Some(ending)) => return Ok(ending),
                // A store that is away for a moment is no reason to give up on the child.
                Ok(None) | Err(Error::Store(_)) => {}
                Err(error) => return Err(error.into()),
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause + pause / 4);
            let _ = tokio::time::timeout(PATROL, changes.changed()).await;
        }
    }

    async fn end_call(&self) {
        let take_seat = self.under_lease(|tx, lease| {
            tx.update(&[LeaseRow { awaited_calls: lease.awaited_calls.saturating_sub(1), ..lease }])
        });
        // If this fails, the attempt goes on without a seat, which harms nobody.
        let _ = self.reader.shared.store.write_in(self.lease.shard(), take_seat).await;
    }

    async fn sql(&self, batch: SqlBatch) -> Result<Vec<SqlAnswer>, Fault> {
        self.reader.shared.store.run_elsewhere(&self.lease.workflow, &self.lease.tenant, batch).await
    }
}
