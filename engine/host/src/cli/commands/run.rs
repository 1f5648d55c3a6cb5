//! `run`: hands over to the daemon.

use std::path::Path;

use downbeat_core::ServerOptions;

use super::Session;
use crate::cli::CommandResult;
use crate::cli::args::Run;
use crate::daemon::Daemon;
use crate::http::DEFAULT_ADDRESS;
use crate::process::{log, signals};

impl Session {
    pub async fn run(&self, run: Run) -> CommandResult {
        let Run { mut paths, grace, mut listen, external_drain, name, labels, steps } = run;
        // In `run --listen workflows/` the folder is taken for the address.
        if let Some(address) = &listen
            && Path::new(address).exists()
            && !address.contains(':')
        {
            paths.push(address.into());
            listen = Some(DEFAULT_ADDRESS.into());
        }
        let daemon = Daemon {
            engine: self.engine.clone(),
            shutdown: signals::shutdown(Some(grace))?,
            log_format: if self.output.as_json { log::Format::Json } else { log::Format::Plain },
            options: ServerOptions { name, labels, steps, drains: !external_drain },
        };
        Ok(daemon.run(&paths, listen.as_deref()).await?)
    }
}
