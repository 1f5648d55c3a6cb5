//! `run`: keeps the store in step with the files, drains, and runs instances, until it is told to stop.

mod links;
mod mark;
mod systemd;
mod watcher;

use std::path::PathBuf;

use downbeat_core::view::WorkflowView;
use downbeat_core::{Engine, Error, Outage, Result, Shutdown, Synced, WorkflowQuery};
use futures_util::future::OptionFuture;

use crate::server::{self, App};
use watcher::Watcher;

/// How many workflows get a line of their own when many are loaded at once.
const MOST_NAMED: usize = 50;

pub struct Daemon {
    pub engine: Engine,
    pub shutdown: Shutdown,
    pub logs_json: bool,
    /// Otherwise it drains only when asked.
    pub drains: bool,
}

impl Daemon {
    pub async fn run(&self, paths: &[PathBuf], listen: Option<&str>) -> Result<()> {
        let Self { engine, shutdown, .. } = self;
        if let Some(missing) = paths.iter().find(|path| !path.exists()) {
            return Err(Error::Missing(format!("{} is not there", missing.display())));
        }
        let listener = listen.map(server::bind).transpose()?;
        engine.create().await?;
        // The watcher passes over what it cannot list, since that may be there at its next look.
        for report in crate::files::all(paths, engine.registry()).into_iter().filter_map(Result::err) {
            tracing::warn!("{}", report.summary());
        }
        let mut watcher = Watcher::new(paths, engine.clone());
        let synced = engine.sync_files(watcher.listing().await).await?;
        watcher.accept(&synced);
        self.tell(Synced { saved: Vec::new(), ..synced }).await?;
        self.greet(paths).await?;
        let app = App::new(engine.clone(), watcher.roots(), self.drains);
        if let Some(listener) = &listener {
            app.greet(listener).await?;
        }

        let running = async { engine.keep_running(shutdown.clone()).await.inspect_err(|_| shutdown.halt()) };
        let watching = async {
            tokio::select! {
                () = self.follow(watcher), if !paths.is_empty() => {}
                () = shutdown.closed() => {}
            }
        };
        // In a task of its own, so that neither it nor the runner waits while the other writes a herd's log.
        let drain = async |engine: Engine, shutdown| engine.keep_draining(shutdown).await;
        let draining = async {
            let task = OptionFuture::from(self.drains.then(|| tokio::spawn(drain(engine.clone(), shutdown.clone()))));
            if let Some(Err(error)) = task.await {
                std::panic::resume_unwind(error.into_panic());
            }
        };
        let serving = OptionFuture::from(listener.map(|it| tokio::spawn(server::serve(app, it, shutdown.clone()))));
        let pruning = engine.keep_pruning(shutdown.clone());
        tokio::select! {
            (ran, ..) = async { tokio::join!(running, draining, pruning, watching, serving) } => ran?,
            never = systemd::report(shutdown) => match never {},
        }
        tracing::info!("stopped");
        Ok(())
    }

    async fn greet(&self, paths: &[PathBuf]) -> Result<()> {
        let (health, query) = (self.engine.health().await?, WorkflowQuery { limit: MOST_NAMED, ..Default::default() });
        for workflow in self.engine.workflows(query).await?.items {
            tracing::info!(workflow = workflow.id, "loaded version {}, {}", workflow.version, outlook(&workflow));
        }
        let watched = crate::cli::first_few(paths.iter().map(|path| path.display()), 3);
        tracing::info!(
            "watching {}; {} has {}, on {}; Ctrl-C stops",
            if paths.is_empty() { "no files" } else { &watched },
            health.store,
            crate::cli::counted(health.workflows, "workflow"),
            health.timezone,
        );
        Ok(())
    }

    async fn follow(&self, mut watcher: Watcher) {
        let mut outage = Outage::new("applying files");
        loop {
            if !outage.is_on() {
                watcher.changed().await;
            }
            match self.engine.sync_files(watcher.listing().await).await {
                Ok(synced) => {
                    watcher.accept(&synced);
                    outage.end(());
                    let _ = self.tell(synced).await;
                }
                Err(error) => tokio::time::sleep(outage.go_on(&error).to_std()).await,
            }
        }
    }

    async fn tell(&self, synced: Synced) -> Result<()> {
        for report in &synced.reports {
            if !self.logs_json {
                crate::cli::print_report(report);
            }
            if report.has_errors() {
                tracing::error!("not applied, and any earlier version runs on: {}", report.summary());
            } else if self.logs_json {
                tracing::warn!("{}", report.summary());
            }
        }
        synced.ended.iter().for_each(|workflow| tracing::warn!(workflow, "it has no slot ahead"));
        for workflow in &synced.deleted {
            tracing::warn!(workflow, "it was deleted; change its file, or `downbeat apply` it, to bring it back");
        }
        synced
            .suspended
            .iter()
            .for_each(|workflow| tracing::warn!(workflow, "suspended: its file is gone, or has another id"));
        synced.resumed.iter().for_each(|workflow| tracing::info!(workflow, "resumed: its file is back"));
        for saved in synced.saved.iter().take(MOST_NAMED) {
            let workflow = self.engine.workflow(&saved.id).await?;
            tracing::info!(workflow = saved.id, "saved version {}, {}", saved.version, outlook(&workflow));
        }
        if synced.saved.len() > MOST_NAMED {
            tracing::info!("saved {} more", synced.saved.len() - MOST_NAMED);
        }
        Ok(())
    }
}

/// When a workflow starts next, or why it does not.
pub fn outlook(workflow: &WorkflowView) -> String {
    let next = workflow.next_slot.map(|slot| format!("next slot {slot}"));
    let parts: Vec<_> = next.into_iter().chain(workflow.notes.iter().cloned()).collect();
    if parts.is_empty() { "no schedule".into() } else { parts.join("; ") }
}
