//! Commands that start, run and list instances.

use std::path::Path;

use downbeat_core::check::Checked;
use downbeat_core::model::{DEFAULT_TENANT, Data};
use downbeat_core::source::{Source, Sources};
use downbeat_core::view::{Drained, InstanceDetail, InstanceView, Status};
use downbeat_core::{InstanceQuery, Result, Retry, Shutdown, StartRequest, TestRequest};

use super::describe::Extent;
use super::{Session, paging};
use crate::cli::site::Site;
use crate::cli::table::{cell, cell_if, table};
use crate::cli::{CommandResult, Failure, args};
use crate::files;
use crate::process::signals;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AfterDrain {
    RunInstances,
    LeaveQueued,
}

impl Session {
    pub async fn drain(&self, after: AfterDrain) -> CommandResult {
        let shutdown = signals::shutdown(None)?;
        let drained = self.site.drain().await?;
        self.output.answer(&drained, |Drained { started, skipped, missed, failed }| {
            if self.output.is_quiet {
                return String::new();
            }
            format!("{started} started, {skipped} skipped, {missed} missed, {failed} failed\n")
        })?;
        self.warn_of_pause().await?;
        // A server runs its instances and prunes by itself.
        let Site::Local(engine) = &self.site else { return Ok(()) };
        if after == AfterDrain::RunInstances {
            engine.run_instances(shutdown.clone()).await?;
        }
        Ok(engine.prune(&shutdown).await?)
    }

    /// Gives an order that names an instance, and runs that instance as far as it goes.
    pub async fn run_in_foreground(&self, order: impl Future<Output = Result<i64>>) -> CommandResult {
        let shutdown = signals::shutdown(None)?;
        let detail = self.see_through(vec![order.await?], &shutdown).await?.remove(0);
        self.warn_of_pause().await?;
        self.print_outcome(&detail, Extent::Whole, &shutdown).await
    }

    /// Gives the instances as they are once the command is done with them.
    pub async fn see_through(&self, ids: Vec<i64>, shutdown: &Shutdown) -> CommandResult<Vec<InstanceDetail>> {
        self.site.see_through(ids.clone(), shutdown).await?;
        let mut details = Vec::new();
        for id in ids {
            details.push(self.site.instance(id).await?);
        }
        let is_under_way = |it: &&InstanceView| matches!(it.status, Status::Queued | Status::Running);
        if let Some(left) = details.iter().map(|detail| &detail.instance).find(is_under_way)
            && self.site.has_servers()
        {
            let why = match &left.waiting_for {
                Some(awaited) if !shutdown.is_closed() => format!("it waits for {awaited}"),
                _ => "stopped following".into(),
            };
            let (workflow, instance) = (&left.workflow, left.id);
            tracing::warn!(
                workflow,
                instance,
                "{why}; it goes on under `downbeat run`, unless you `downbeat cancel {instance}`"
            );
        }
        Ok(details)
    }

    pub async fn warn_of_pause(&self) -> CommandResult {
        if let Some(paused) = self.site.paused().await? {
            let end = paused.until.map_or("`downbeat resume`".into(), |until| until.to_string());
            tracing::warn!("the site is paused, so no slot starts and no step begins until {end}");
        }
        Ok(())
    }

    pub async fn emit(&self, event: &str, request: StartRequest) -> CommandResult {
        let shutdown = signals::shutdown(None)?;
        let emitted = self.site.emit(event, request).await?;
        let ran = self.see_through(emitted.started.iter().map(|started| started.instance).collect(), &shutdown).await?;
        let statuses: Vec<_> = ran.iter().map(|detail| detail.instance.status).collect();
        self.warn_of_pause().await?;
        self.output.answer(&emitted, |emitted| {
            let started = emitted.started.iter().zip(&statuses);
            let started = started
                .map(|(it, status)| [it.workflow.clone(), it.instance.to_string(), status.to_string(), String::new()]);
            let refused = emitted
                .refused
                .iter()
                .map(|it| [it.workflow.clone(), String::new(), "skipped".into(), it.reason.clone()]);
            let nobody = self.empty_list_message(&format!("No enabled workflow listens for `{event}`."));
            table(["WORKFLOW", "INSTANCE", "STATUS", "REASON"], started.chain(refused), &nobody)
        })?;
        let has_failed = statuses.contains(&Status::Failed) || statuses.contains(&Status::Cancelled);
        if has_failed || shutdown.is_closed() { Err(Failure::Reported) } else { Ok(()) }
    }

    pub async fn test(&self, file: &Path, slot: Option<String>, data: Data) -> CommandResult {
        let Checked { source, workflow, .. } = self.read_file(file, None).await?;
        let mut neighbours = Vec::new();
        if workflow.called_workflows().next().is_some() {
            let beside = files::beside(&source.path, self.engine.registry());
            neighbours.extend(
                self.engine
                    .check(Sources::new(beside.len(), move |place| Source::read(&beside[place])), None)
                    .await?
                    .into_iter()
                    .flatten(),
            );
        }
        let shutdown = signals::shutdown(None)?;
        let detail = self.engine.test(source, TestRequest { slot, data, neighbours }, shutdown.clone()).await?;
        self.print_outcome(&detail, Extent::Test, &shutdown).await
    }

    pub async fn retry(
        &self,
        args::Retry { instance, latest, from, failed_items, skip, .. }: args::Retry,
    ) -> CommandResult {
        let order = async {
            self.site.retry(instance, Retry { latest, from, failed_items, skip, ..Retry::default() }).await?;
            let InstanceView { workflow, version, .. } = self.site.instance(instance).await?.instance;
            let published = self.site.workflow(&workflow).await.ok().and_then(|workflow| workflow.published);
            if let Some(newer) = published.filter(|published| *published != version) {
                tracing::warn!(
                    workflow,
                    instance,
                    "it runs version {version}, as it did; version {newer} is in effect, and `retry --latest` moves to that"
                );
            }
            Ok(instance)
        };
        self.run_in_foreground(order).await
    }

    async fn print_outcome(&self, detail: &InstanceDetail, extent: Extent, shutdown: &Shutdown) -> CommandResult {
        self.print_instance(detail, extent).await?;
        let has_failed = matches!(detail.instance.status, Status::Failed | Status::Cancelled);
        if has_failed || shutdown.is_closed() { Err(Failure::Reported) } else { Ok(()) }
    }

    pub async fn cancel(&self, instance: i64) -> CommandResult {
        let shutdown = signals::shutdown(None)?;
        self.site.cancel(instance).await?;
        self.site.see_through(vec![instance], &shutdown).await?;
        let detail = self.site.instance(instance).await?;
        self.print_instance(&detail, Extent::NoOutput).await
    }

    pub async fn instances(
        &self,
        workflow: Option<String>,
        status: Option<Status>,
        tag: Option<String>,
        limit: usize,
    ) -> CommandResult {
        let fetch = async |before, limit| {
            self.site
                .instances(InstanceQuery {
                    workflow: workflow.clone(),
                    search: None,
                    tag: tag.clone(),
                    status,
                    before,
                    limit,
                })
                .await
        };
        let instances = paging::collect(limit, fetch).await?;
        let zone = self.site.zone().await?;
        Ok(self.output.answer(&instances.items, |items| {
            let row = |it: &InstanceView| {
                [
                    it.id.to_string(),
                    it.workflow.clone(),
                    cell_if(it.tenant != DEFAULT_TENANT, &it.tenant),
                    it.status.to_string(),
                    it.slot.map_or_else(|| format!("by {}", it.origin), |slot| slot.to_string()),
                    cell(it.started_at.map(|at| at.on(&zone))),
                    cell(it.started_at.zip(it.ended_at).map(|(started, ended)| ended - started)),
                    cell(it.waiting_for.as_ref()),
                    cell(it.error.as_ref()),
                ]
            };
            let titles = ["ID", "WORKFLOW", "TENANT", "STATUS", "SLOT", "STARTED", "TOOK", "WAITS FOR", "ERROR"];
            let none = if tag.is_some() {
                "No workflow with that tag has such an instance."
            } else if status.is_some() {
                "No instance has that status."
            } else {
                "There are no instances yet."
            };
            table(titles, items.iter().map(row), &self.empty_list_message(none)) + &instances.footer
        })?)
    }
}
