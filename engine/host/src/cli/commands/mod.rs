//! What each command asks of the engine, and how its answer is shown.

mod absent;
mod backfill;
mod files;
mod import;
mod instances;
mod keys;
mod manuals;
mod show;
mod site;
mod workflows;

use std::path::Path;

use downbeat_core::view::Page;
use downbeat_core::{Engine, Result, StartRequest};

use super::Done;
use super::args::{Command, Import, Run};
use super::output::{DIM, Output};
use crate::daemon::Daemon;
use crate::{server, signals};

pub struct Session {
    pub engine: Engine,
    pub output: Output,
    /// Where the site's store is, also if this command did not open it.
    pub store: std::path::PathBuf,
}

impl Session {
    pub async fn perform(&self, command: Command) -> Done {
        let engine = &self.engine;
        match command {
            Command::Run(Run { mut paths, grace, mut listen, external_drain }) => {
                // In `run --listen workflows/` the folder is taken for the address.
                if let Some(path) = listen.as_mut().filter(|text| Path::new(text).exists() && !text.contains(':')) {
                    paths.push(std::mem::replace(path, server::USUAL_ADDRESS.into()).into());
                }
                let (shutdown, logs_json) = (signals::shutdown(Some(grace))?, self.output.as_json);
                let daemon = Daemon { engine: engine.clone(), shutdown, logs_json, drains: !external_drain };
                Ok(daemon.run(&paths, listen.as_deref()).await?)
            }
            Command::Check { paths } => self.check(&paths).await,
            Command::Next(next) => self.next(next).await,
            Command::Test { file, slot, data } => self.test(&file, slot, data.data).await,
            Command::Apply { paths, allow_past } => self.apply(&paths, allow_past).await,
            Command::Drain { no_run } => self.drain(no_run).await,
            Command::List => self.list().await,
            Command::Start { id, data, unique, tenant } => {
                let request = StartRequest { data: data.data, unique, tenant, idempotency_key: None };
                self.see_through(engine.start(&id, request)).await
            }
            Command::Emit { name, data, tenant } => {
                self.emit(&name, StartRequest { data: data.data, tenant, ..StartRequest::default() }).await
            }
            Command::Backfill(backfill) => self.backfill(backfill).await,
            Command::Why { id, time } => self.why(&id, time).await,
            Command::Instances { id, status, limit } => self.instances(id, status, limit.limit).await,
            Command::Show { instance, follow } => self.show(instance, follow).await,
            Command::Signal { instance, data, step } => {
                self.see_through(async { engine.signal(instance, step, data.data).await.map(|()| instance) }).await
            }
            Command::Retry { instance } => {
                self.see_through(async { engine.retry(instance).await.map(|()| instance) }).await
            }
            Command::Cancel { instance } => self.cancel(instance).await,
            Command::Slots { id, limit } => self.slots(id, limit).await,
            Command::Enable { id } => self.changed("enabled", engine.enable(&id).await?),
            Command::Disable { id, note } => self.changed("disabled", engine.disable(&id, note).await?),
            Command::Publish { id } => self.changed("published", engine.publish(&id).await?),
            Command::Delete { id } => self.changed("deleted", engine.delete(&id).await?),
            Command::Export { id, version } => self.export(&id, version).await,
            Command::Versions { id } => self.versions(&id).await,
            Command::Config { key, value } => self.config(key, value).await,
            Command::Status => self.status().await,
            Command::Plugins => self.plugins(),
            Command::Pause { note } => self.paused(engine.pause(note).await?),
            Command::Resume => self.paused(engine.resume().await.map(|()| None)?),
            Command::Key(key) => self.key(key).await,
            Command::Copy { to } => self.copy(&to).await,
            Command::Import(Import::Crontab { file, system, out }) => self.import_crontab(file, system, &out).await,
            Command::Schema => self.schema(),
            Command::Completions { shell } => manuals::completions(shell),
            Command::Man => manuals::man(),
        }
    }
}

/// Up to `limit` items of a list, or all of them if it is 0, and a last line for a table that leaves some out.
async fn gather<T, P>(
    limit: usize,
    fetch: impl AsyncFn(Option<P>, usize) -> Result<Page<T, P>>,
) -> Result<(Vec<T>, String)> {
    let (mut items, mut position, limit) = (Vec::new(), None, if limit == 0 { usize::MAX } else { limit });
    loop {
        let page = fetch(position, limit - items.len()).await?;
        items.extend(page.items);
        position = page.next;
        if position.is_none() || items.len() >= limit {
            let more = position.map(|_| format!("{DIM}These are the newest {limit}; `--limit 0` shows all.{DIM:#}\n"));
            return Ok((items, more.unwrap_or_default()));
        }
    }
}
