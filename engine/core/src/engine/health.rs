//! What needs an operator's attention.

use super::Engine;
use super::site::paused;
use crate::access::Right;
use crate::meter::Levels;
use crate::registry::Registry;
use crate::store::{FileRow, Status, TriggerRow, Tx};
use crate::time::Millis;
use crate::view::{Health, PluginView};
use crate::workflow::Yaml;
use crate::{Error, Result, drain};

/// A slot that has waited this long shows that nothing drains. It leaves room for a drain from system cron.
const OVERDUE: Millis = Millis::seconds(15 * 60);
/// The drain loop looks at the store every ten seconds at least.
const DRAIN_STUCK: Millis = Millis::seconds(60);
const STORE_PATIENCE: std::time::Duration = std::time::Duration::from_secs(5);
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
                paused: paused(tx)?,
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

    /// Whether this process can do its work. Anyone may ask, so an error says no more than which part fails.
    pub async fn pulse(&self, drains_itself: bool) -> Result<()> {
        let (store, meter) = (&self.shared.store, &self.shared.meter);
        if let Some(wait) = store.locked_for() {
            return Err(Error::Store(format!(
                "another process has kept the store locked for {} seconds",
                wait.as_secs()
            )));
        }
        if !matches!(tokio::time::timeout(STORE_PATIENCE, store.read(|tx| tx.settings())).await, Ok(Ok(_))) {
            return Err(Error::Store("the store does not answer".into()));
        }
        if meter.is_drain_failing() || (drains_itself && meter.age_of_last_drain() > DRAIN_STUCK) {
            return Err(Error::Store("the drain is failing or stuck; see the log".into()));
        }
        Ok(())
    }

    /// As OpenMetrics text.
    pub async fn metrics(&self) -> Result<String> {
        let metrics = self.read(Right::ReadSite, |tx, shared| {
            let overdue = tx.longest_due(&shared.registry.start_types())?.map_or(Millis(0), |(_, at)| tx.now - at);
            let (workflows, unfinished) = (tx.count_workflows()?, tx.count_unfinished_by_status()?);
            Ok(shared.meter.render(&Levels { workflows, unfinished, overdue, is_paused: tx.site()?.is_paused() }))
        });
        metrics.await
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
    let pause = paused(tx)?.map(|pause| {
        let note = pause.note.map(|note| format!(" ({note})")).unwrap_or_default();
        format!("the site is paused since {}{note}; `downbeat resume` ends that", pause.since.on(&zone))
    });
    let stopped = tx.stopped_by_failures()?.into_iter().map(|row| {
        let note = row.note.unwrap_or("failures in a row".into());
        format!("workflow `{0}` was disabled after {note}; mend it, and `downbeat enable {0}`", row.id)
    });
    let overdue = tx.longest_due(&kinds)?.filter(|(_, due_at)| pause.is_none() && now - *due_at > OVERDUE).map(
        |(workflow, due_at)| {
            let due_at = due_at.on(&zone);
            format!(
                "a slot of `{workflow}` has waited since {due_at}; keep `downbeat run` up, or call `downbeat drain`"
            )
        },
    );
    let suspended = tx.suspended_workflows()?.into_iter().map(|row| {
        let why = if std::path::Path::new(&row.file).exists() { "no longer holds it" } else { "is gone" };
        format!("workflow `{}` is suspended: {} {why}; bring it back, or `downbeat delete {0}`", row.id, row.file)
    });
    let broken = tx.broken_files()?.into_iter().filter_map(not_applied);
    let out_of_holidays = tx.triggers_out_of_holidays()?.into_iter().map(|TriggerRow { workflow, .. }| {
        format!("the holiday file of workflow `{workflow}` has run out; export it again with later years, and apply it")
    });
    let kinds_of_problem: [Vec<String>; 10] = [
        pause.into_iter().collect(),
        registry.problems.clone(),
        tx.troubled_triggers(&kinds)?.into_iter().map(troubled).collect(),
        drain::behind_clock(tx)?.into_iter().map(behind).collect(),
        overdue.into_iter().collect(),
        suspended.collect(),
        broken.collect(),
        stopped.collect(),
        mute_alerts(tx)?,
        out_of_holidays.collect(),
    ];
    Ok(kinds_of_problem.into_iter().flat_map(shortened).collect())
}

fn not_applied(file: FileRow) -> Option<String> {
    let problem = file.problem?;
    Some(match Yaml::advice_on_data(std::path::Path::new(&file.path)) {
        Some(advice) if file.workflow.is_none() => format!("not applied: {problem}; {advice}"),
        _ => format!("not applied: {problem}"),
    })
}

fn mute_alerts(tx: &mut Tx<'_>) -> Result<Vec<String>> {
    let own = tx.alerts()?.into_iter().map(|(alert, id)| (alert.0, format!("workflow `{id}`")));
    let alerts: Vec<_> = own.chain([(tx.settings()?.alert, "the site".into())]).filter(|it| !it.0.is_off()).collect();
    let targets = tx.workflows_named(alerts.iter().map(|(alert, _)| &alert.workflow))?;
    let can_start = |id: &str| targets.get(id).is_some_and(|row| row.takes_alerts());
    let mute = alerts.into_iter().filter(|(alert, _)| !can_start(&alert.workflow)).map(|(alert, owner)| {
        format!("the alert of {owner} cannot start: workflow `{}` is missing, disabled or unpublished", alert.workflow)
    });
    Ok(mute.collect())
}

fn shortened(mut problems: Vec<String>) -> Vec<String> {
    problems.dedup();
    if problems.len() > MOST_TOLD + 1 {
        let more = problems.split_off(MOST_TOLD).len();
        problems.push(format!("and {more} more like these"));
    }
    problems
}
