//! Draining and running instances, once or for good.

use super::Engine;
use crate::Result;
use crate::access::Right;
use crate::drain::Drained;
use crate::pace::{Outage, Shutdown, sleep};
use crate::runner::{Reach, work};
use crate::time::Millis;
use crate::view::InstanceDetail;

impl Engine {
    /// Starts what is due. The instances are left queued.
    pub async fn drain(&self) -> Result<Drained> {
        self.caller.require(Right::Drain)?;
        self.create().await?;
        self.drain.once().await
    }

    /// Runs instances until each has ended or parked.
    pub async fn run_instances(&self, shutdown: Shutdown) -> Result<()> {
        work(self.shared.clone(), Reach::All, false, shutdown).await
    }

    /// Runs one instance until it has ended or parked, or must wait for its turn.
    pub async fn run_instance(&self, id: i64, shutdown: Shutdown) -> Result<InstanceDetail> {
        work(self.shared.clone(), Reach::Only(id), false, shutdown).await?;
        self.instance(id).await
    }

    /// Runs instances until the shutdown.
    pub async fn keep_running(&self, shutdown: Shutdown) -> Result<()> {
        work(self.shared.clone(), Reach::All, true, shutdown).await
    }

    /// Starts each slot when it is due, until the shutdown.
    pub async fn keep_draining(&self, shutdown: Shutdown) {
        let (mut changes, mut outage) = (self.changes(), Outage::new("draining"));
        while !shutdown.is_closed() {
            changes.mark_unchanged();
            let wait = match self.drain.batch(self.opened_at).await {
                Ok(wait) => outage.end(wait.unwrap_or(Millis(i64::MAX))),
                Err(error) => outage.go_on(&error),
            };
            tokio::select! {
                () = shutdown.closed() => {}
                () = sleep(wait) => {}
                _ = changes.changed(), if !outage.is_on() => {}
            }
        }
    }
}
