//! What needs an operator's attention.

use super::Engine;
use crate::access::Right;
use crate::registry::Registry;
use crate::store::{Status, TriggerRow, Tx};
use crate::time::Millis;
use crate::view::{Health, PluginView};
use crate::{Result, drain};

/// A slot that has waited this long shows that nothing drains. It leaves room for a drain from system cron.
const OVERDUE: Millis = Millis::seconds(15 * 60);
/// Of each kind of problem.
const MOST_TOLD: usize = 20;

impl Engine {
    pub async fn health(&self) -> Result<Health> {
        let health = self.read(Right::ReadSite, |tx, shared| {
            let (problems, settings) = (problems(tx, &shared.registry)?, tx.settings()?);
            let counts = tx.count_unfinished_by_status()?;
            let count = |status| counts.iter().find(|(counted, _)| *counted == status).map_or(0, |(_, count)| *count);
            Ok(Health {
                ok: problems.is_empty(),
                problems,
                store: shared.store.name(),
                store_exists: shared.store.exists(),
                rehearsal: shared.store.exists() && tx.site()?.is_rehearsal(),
                versioning: settings.get("versioning")?,
                timezone: settings.timezone,
                zone_data: shared.registry.zones.data.clone(),
                workflows: tx.count_workflows()?,
                queued: count(Status::Queued),
                running: count(Status::Running),
                waiting: count(Status::Waiting),
            })
        });
        health.await
    }

    pub fn plugins(&self) -> Vec<PluginView> {
        let plugins = self.registry().plugins().map(|(id, plugin)| {
            let declaration = &plugin.start_type.declaration;
            let (label, version) = (declaration.label.clone(), declaration.version.clone());
            PluginView { id: id.into(), label, version, source: plugin.source() }
        });
        plugins.collect()
    }
}

fn problems(tx: &mut Tx<'_>, registry: &Registry) -> Result<Vec<String>> {
    let (kinds, now) = (registry.start_types(), tx.now);
    let zone = registry.zones.require(&tx.settings()?.timezone)?;
    let troubled = |trigger: TriggerRow| {
        let fault = trigger.fault.filter(|_| kinds.contains(&trigger.kind));
        format!("workflow `{}`: {}", trigger.workflow, fault.unwrap_or_else(|| registry.absence(&trigger.kind)))
    };
    let behind = |TriggerRow { workflow, floor, .. }: TriggerRow| {
        let (floor, now) = (floor.on(&zone), now.on(&zone));
        format!(
            "workflow `{workflow}` was saved or enabled at {floor}, but the clock says {now}, so it starts nothing yet; \
             if the clock is right, run `downbeat disable {workflow}` and `downbeat enable {workflow}`"
        )
    };
    let overdue = tx.longest_due(&kinds)?.filter(|(_, due_at)| now - *due_at > OVERDUE).map(|(workflow, due_at)| {
        let due_at = due_at.on(&zone);
        format!("a slot of `{workflow}` has waited since {due_at}; keep `downbeat run` up, or call `downbeat drain`")
    });
    let suspended = tx.suspended_workflows()?.into_iter().map(|row| {
        let why = if std::path::Path::new(&row.file).exists() { "no longer holds it" } else { "is gone" };
        format!("workflow `{}` is suspended: {} {why}; bring it back, or `downbeat delete {0}`", row.id, row.file)
    });
    let broken = tx.broken_files()?.into_iter().filter_map(|file| Some(format!("not applied: {}", file.problem?)));
    let kinds_of_problem: [Vec<String>; 6] = [
        registry.problems.clone(),
        tx.troubled_triggers(&kinds)?.into_iter().map(troubled).collect(),
        drain::behind_clock(tx)?.into_iter().map(behind).collect(),
        overdue.into_iter().collect(),
        suspended.collect(),
        broken.collect(),
    ];
    Ok(kinds_of_problem.into_iter().flat_map(shortened).collect())
}

fn shortened(mut problems: Vec<String>) -> Vec<String> {
    problems.dedup();
    if problems.len() > MOST_TOLD + 1 {
        let more = problems.split_off(MOST_TOLD).len();
        problems.push(format!("and {more} more like these"));
    }
    problems
}
