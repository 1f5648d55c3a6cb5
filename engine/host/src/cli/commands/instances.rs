//! Commands that start, run and list instances.

use std::path::Path;

use downbeat_core::view::{Drained, InstanceDetail, InstanceView, Status};
use downbeat_core::workflow::{DEFAULT_TENANT, Data};
use downbeat_core::{InstanceQuery, Result, StartRequest, TestRequest};

use super::show::Extent;
use super::{Session, gather};
use crate::cli::table::{cell, table};
use crate::cli::{Done, Failure};
use crate::signals;

impl Session {
    pub async fn drain(&self, leaves_queued: bool) -> Done {
        let shutdown = signals::shutdown(None)?;
        let drained = self.engine.drain().await?;
        self.output.answer(&drained, |Drained { started, skipped, missed, failed }| match self.output.is_quiet {
            true => String::new(),
            false => format!("{started} started, {skipped} skipped, {missed} missed, {failed} failed\n"),
        })?;
        self.warn_of_pause().await?;
        if !leaves_queued {
            self.engine.run_instances(shutdown.clone()).await?;
        }
        Ok(self.engine.prune(&shutdown).await?)
    }

    /// Gives an order that names an instance, and runs that instance as far as it goes.
    pub async fn see_through(&self, order: impl Future<Output = Result<i64>>) -> Done {
        let shutdown = signals::shutdown(None)?;
        let detail = self.engine.run_instance(order.await?, shutdown.clone()).await?;
        self.warn_of_pause().await?;
        self.verdict(&detail, Extent::Whole, shutdown.is_closed()).await
    }

    pub async fn warn_of_pause(&self) -> Done {
        if self.engine.paused().await?.is_some() {
            tracing::warn!("the site is paused, so no slot starts and no step begins until `downbeat resume`");
        }
        Ok(())
    }

    pub async fn emit(&self, event: &str, request: StartRequest) -> Done {
        let (shutdown, emitted) = (signals::shutdown(None)?, self.engine.emit(event, request).await?);
        let mut statuses = Vec::new();
        for started in &emitted.started {
            statuses.push(self.engine.run_instance(started.instance, shutdown.clone()).await?.instance.status);
        }
        self.warn_of_pause().await?;
        self.output.answer(&emitted, |emitted| {
            let started = emitted.started.iter().zip(&statuses);
            let started = started.map(|(it, status)| {
                [it.workflow.clone(), it.instance.to_string(), status.to_string(), cell(None::<&str>)]
            });
            let refused = emitted
                .refused
                .iter()
                .map(|it| [it.workflow.clone(), String::new(), "skipped".into(), it.reason.clone()]);
            let nobody = self.nothing(&format!("No enabled workflow listens for `{event}`."));
            table(["WORKFLOW", "INSTANCE", "STATUS", "REASON"], started.chain(refused), &nobody)
        })?;
        if statuses.contains(&Status::Failed) || shutdown.is_closed() { Err(Failure::Told) } else { Ok(()) }
    }

    pub async fn test(&self, file: &Path, slot: Option<String>, data: Data) -> Done {
        let (source, shutdown) = (self.read_file(file, None).await?.source, signals::shutdown(None)?);
        let detail = self.engine.test(source, TestRequest { slot, data }, shutdown.clone()).await?;
        self.verdict(&detail, Extent::Test, shutdown.is_closed()).await
    }

    async fn verdict(&self, detail: &InstanceDetail, extent: Extent, was_stopped: bool) -> Done {
        self.print_instance(detail, extent).await?;
        let has_failed = matches!(detail.instance.status, Status::Failed | Status::Cancelled);
        if has_failed || was_stopped { Err(Failure::Told) } else { Ok(()) }
    }

    pub async fn cancel(&self, instance: i64) -> Done {
        let shutdown = signals::shutdown(None)?;
        self.engine.cancel(instance).await?;
        let detail = self.engine.run_instance(instance, shutdown).await?;
        self.print_instance(&detail, Extent::NoOutput).await
    }

    pub async fn instances(&self, workflow: Option<String>, status: Option<Status>, limit: usize) -> Done {
        let fetch = async |before, limit| {
            self.engine.instances(InstanceQuery { workflow: workflow.clone(), status, before, limit }).await
        };
        let ((instances, more), zone) = (gather(limit, fetch).await?, self.engine.zone().await?);
        Ok(self.output.answer(&instances, |instances| {
            let row = |it: &InstanceView| {
                [
                    it.id.to_string(),
                    it.workflow.clone(),
                    cell(Some(&it.tenant).filter(|tenant| *tenant != DEFAULT_TENANT)),
                    it.status.to_string(),
                    it.slot.map_or_else(|| format!("by {}", it.origin), |slot| slot.to_string()),
                    cell(it.started_at.map(|at| at.on(&zone))),
                    cell(it.started_at.zip(it.ended_at).map(|(started, ended)| ended - started)),
                    cell(it.error.as_ref()),
                ]
            };
            let titles = ["ID", "WORKFLOW", "TENANT", "STATUS", "SLOT", "STARTED", "TOOK", "ERROR"];
            table(titles, instances.iter().map(row), &self.nothing("There are no instances yet.")) + &more
        })?)
    }
}
