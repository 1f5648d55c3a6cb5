//! What each command asks of the engine, and how its answer is shown.

mod absent;
mod files;
mod instances;
mod show;
mod site;
mod workflows;

use downbeat_core::view::Page;
use downbeat_core::{Engine, Result};

use super::Done;
use super::args::Command;
use super::output::{DIM, Output};
use crate::daemon::Daemon;
use crate::signals;

pub struct Session {
    pub engine: Engine,
    pub output: Output,
}

impl Session {
    pub async fn perform(&self, command: Command) -> Done {
        let engine = &self.engine;
        match command {
            Command::Run(run) => {
                let (shutdown, logs_json) = (signals::shutdown(Some(run.grace))?, self.output.as_json);
                Ok(Daemon { engine: engine.clone(), shutdown, logs_json }.run(&run.paths).await?)
            }
            Command::Check { paths } => self.check(&paths).await,
            Command::Next(next) => self.next(next).await,
            Command::Test { file, slot, data } => self.test(&file, slot, data.data).await,
            Command::Apply { paths, allow_past } => self.apply(&paths, allow_past).await,
            Command::Drain { no_run } => self.drain(no_run).await,
            Command::List => self.list().await,
            Command::Start { id, data, unique, tenant } => {
                let request = downbeat_core::StartRequest { data: data.data, unique, tenant };
                self.see_through(engine.start(&id, request)).await
            }
            Command::Instances { id, limit } => self.instances(id, limit.limit).await,
            Command::Show { instance, follow } => self.show(instance, follow).await,
            Command::Signal { instance, data, step } => {
                self.see_through(async { engine.signal(instance, step, data.data).await.map(|()| instance) }).await
            }
            Command::Retry { instance } => {
                self.see_through(async { engine.retry(instance).await.map(|()| instance) }).await
            }
            Command::Cancel { instance } => self.cancel(instance).await,
            Command::Slots { id, limit } => self.slots(id, limit).await,
            Command::Enable { id } => self.changed("enabled", engine.set_enabled(&id, true).await?),
            Command::Disable { id } => self.changed("disabled", engine.set_enabled(&id, false).await?),
            Command::Publish { id } => self.changed("published", engine.publish(&id).await?),
            Command::Delete { id } => self.changed("deleted", engine.delete(&id).await?),
            Command::Export { id, version } => self.export(&id, version).await,
            Command::Versions { id } => self.versions(&id).await,
            Command::Config { key, value } => self.config(key, value).await,
            Command::Status => self.status().await,
            Command::Plugins => self.plugins(),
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
