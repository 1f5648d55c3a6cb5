//! `run`: keeps the store in step with the files, drains, and runs instances, until it is told to stop.

mod file_sync;
mod fingerprint;
mod links;
mod scan;
mod systemd;
mod watcher;

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use downbeat_core::{Engine, Error, Result, ServerOptions, Shutdown, WorkflowQuery};
use futures_util::future::OptionFuture;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::http::{self, App, Authenticator, PathPrefix};
use crate::process::log;
use crate::text::{counted, first_few, next_start};
use crate::{api, web};
use file_sync::FileSync;

/// How many workflows get a line of their own when many are loaded at once.
const MAX_NAMED: usize = 50;

pub struct Daemon {
    pub engine: Engine,
    pub shutdown: Shutdown,
    pub log_format: log::Format,
    pub options: ServerOptions,
}

impl Daemon {
    pub async fn run(mut self, paths: &[PathBuf], listen: Option<&str>) -> Result<()> {
        if let Some(missing) = paths.iter().find(|path| !path.exists()) {
            return Err(Error::Missing(format!("{} is not there", missing.display())));
        }
        let listener = listen.map(http::bind).transpose()?;
        self.engine.create().await?;
        let files = FileSync::start(paths, self.engine.clone(), self.log_format).await?;
        self.engine = self.engine.join_as_server(self.options.clone()).await?;
        let served = self.serve(paths, files, listener).await;
        self.engine.leave().await;
        served.inspect(|()| tracing::info!("stopped"))
    }

    async fn serve(&self, paths: &[PathBuf], files: FileSync, listener: Option<TcpListener>) -> Result<()> {
        let Self { engine, shutdown, .. } = self;
        let authenticator = Arc::new(Authenticator::new(engine.clone()));
        // Before the log says that it is up, since from then on no failure of the store may end it.
        let invitation = if listener.is_some() { authenticator.invite().await? } else { None };
        let prefix = PathPrefix::of(engine.clone()).await?;
        self.log_start(paths).await?;
        engine.follow_plugin_folder();
        let sensing = engine.keep_sensing(listener.is_some(), shutdown.clone());
        let serving = match listener {
            Some(listener) => {
                http::announce(&listener, invitation)?;
                let app = App { engine: engine.clone(), authenticator, prefix, watched: files.roots() };
                Some(self.start_server(listener, app))
            }
            None => None,
        };

        let running = async { engine.keep_running(shutdown.clone()).await.inspect_err(|_| shutdown.halt()) };
        let watching = async {
            tokio::select! {
                () = files.keep_syncing(), if !paths.is_empty() => {}
                () = shutdown.closed() => {}
            }
        };
        let pruning = engine.keep_pruning(shutdown.clone());
        let work = async {
            tokio::join!(running, self.keep_draining(), sensing, pruning, watching, OptionFuture::from(serving))
        };
        tokio::select! {
            (ran, ..) = work => ran,
            never = systemd::report(shutdown) => match never {},
        }
    }

    fn start_server(&self, listener: TcpListener, app: App) -> JoinHandle<()> {
        let under_prefix = from_fn_with_state(app.prefix.clone(), http::serve_under_prefix);
        let routes = api::routes().merge(web::routes(&app));
        let routes = routes.layer(from_fn_with_state(app.clone(), api::serve_hooks)).with_state(app);
        // A router's own layers run after it has chosen the route.
        let routes = Router::new().fallback_service(routes).layer(under_prefix);
        tokio::spawn(http::serve(listener, routes, api::error_response, self.shutdown.clone()))
    }

    async fn keep_draining(&self) {
        if !self.options.drains {
            return;
        }
        let engine = self.engine.clone();
        let shutdown = self.shutdown.clone();
        // In a task of its own, so that neither it nor the runner waits while the other formats a herd's log.
        let task = tokio::spawn(async move { engine.keep_draining(shutdown).await });
        if let Err(error) = task.await {
            std::panic::resume_unwind(error.into_panic());
        }
    }

    async fn log_start(&self, paths: &[PathBuf]) -> Result<()> {
        let health = self.engine.health().await?;
        let query = WorkflowQuery { limit: MAX_NAMED, ..Default::default() };
        for workflow in self.engine.workflows(query).await?.items {
            tracing::info!(workflow = workflow.id, "loaded version {}, {}", workflow.version, next_start(&workflow));
        }
        let watched = first_few(paths.iter().map(|path| path.display()), 3);
        tracing::info!(
            "watching {}; {} has {}, on {}; Ctrl-C stops",
            if paths.is_empty() { "no files" } else { &watched },
            health.store,
            counted(health.workflows, "workflow"),
            health.timezone,
        );
        Ok(())
    }
}
