//! Applies the watched files whenever they change, and logs what that did.

use std::path::PathBuf;
use std::sync::Arc;

use downbeat_core::{Engine, Outage, Result, Synced};

use super::MAX_NAMED;
use super::watcher::Watcher;
use crate::process::log;
use crate::process::stderr::print_report;
use crate::text::next_start;

pub struct FileSync {
    engine: Engine,
    watcher: Watcher,
    log_format: log::Format,
    /// Of the start types that the files were last checked with.
    generation: u64,
}

impl FileSync {
    /// Applies the files for the first time.
    pub async fn start(paths: &[PathBuf], engine: Engine, log_format: log::Format) -> Result<Self> {
        // The watcher passes over what it cannot list, since that may be there at its next look.
        for report in crate::files::all(paths, engine.registry()).into_iter().filter_map(Result::err) {
            tracing::warn!("{}", report.summary());
        }
        let mut files = Self { watcher: Watcher::new(paths, engine.clone()), engine, log_format, generation: 0 };
        let synced = files.sync().await?;
        files.log_findings(&synced);
        Ok(files)
    }

    pub fn roots(&self) -> Arc<[PathBuf]> {
        self.watcher.roots()
    }

    pub async fn keep_syncing(mut self) {
        let mut outage = Outage::new("applying files");
        let mut plugins = self.engine.registry().changes();
        loop {
            // A file that lacked its start type may have it now.
            if !outage.is_on() && self.generation == self.engine.registry().generation() {
                tokio::select! {
                    () = self.watcher.changed() => {}
                    _ = plugins.changed() => {}
                }
            }
            match self.sync().await {
                Ok(synced) => {
                    outage.end(());
                    self.log_findings(&synced);
                    // The files are applied, whether or not the store can now say more about them.
                    let _ = self.log_saves(&synced).await;
                }
                Err(error) => tokio::time::sleep(outage.go_on(&error).to_std()).await,
            }
        }
    }

    async fn sync(&mut self) -> Result<Synced> {
        self.generation = self.engine.registry().generation();
        let synced = self.engine.sync_files(self.watcher.listing().await).await?;
        self.watcher.accept(&synced);
        Ok(synced)
    }

    fn log_findings(&self, synced: &Synced) {
        for report in &synced.reports {
            if self.log_format == log::Format::Plain {
                print_report(report);
            }
            if report.has_errors() {
                tracing::error!("not applied, and any earlier version runs on: {}", report.summary());
            } else if self.log_format == log::Format::Json {
                tracing::warn!("{}", report.summary());
            }
        }
        for workflow in &synced.ended {
            tracing::warn!(workflow, "it has no slot ahead");
        }
        for workflow in &synced.deleted {
            tracing::warn!(workflow, "it was deleted; change its file, or `downbeat apply` it, to bring it back");
        }
        for workflow in &synced.suspended {
            tracing::warn!(workflow, "suspended: its file is gone, or has another id");
        }
        for workflow in &synced.resumed {
            tracing::info!(workflow, "resumed: its file is back");
        }
    }

    async fn log_saves(&self, synced: &Synced) -> Result<()> {
        for saved in synced.saved.iter().take(MAX_NAMED) {
            let workflow = self.engine.workflow(&saved.id).await?;
            tracing::info!(workflow = saved.id, "saved version {}, {}", saved.version, next_start(&workflow));
        }
        if synced.saves > MAX_NAMED {
            tracing::info!("saved {} more", synced.saves - MAX_NAMED);
        }
        Ok(())
    }
}
