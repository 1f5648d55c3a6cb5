//! What needs an operator's attention, each with what to do about it.

use std::collections::BTreeMap;

use super::site::paused;
use super::standstill;
use crate::check::Yaml;
use crate::runner::{Servers, Shared};
use crate::store::{FaultRow, FileRow, Queue, QueueFront, SensorHead, TriggerRow, Tx, Waiter, WorkerRow};
use crate::{Result, drain, sensors};

/// Of each kind of problem.
const MOST_TOLD: usize = 20;

pub fn problems(tx: &mut Tx<'_>, shared: &Shared) -> Result<Vec<String>> {
    let registry = &shared.registry;
    let kinds = registry.start_types();
    let now = tx.now;
    let zone = registry.zones.require(&tx.settings()?.timezone)?;
    let troubled = |FaultRow { workflow, kind, fault, .. }| match fault {
        Some(fault) if kinds.contains(&kind) => format!("workflow `{workflow}`: {fault}"),
        _ => format!("workflow `{workflow}`: {}", registry.absence(&kind)),
    };
    let behind = |TriggerRow { workflow, floor, .. }: TriggerRow| {
        let floor = floor.on(&zone);
        let now = now.on(&zone);
        format!(
            "workflow `{workflow}` was saved or enabled at {floor}, but the clock says {now}, so it starts nothing yet; \
             if the clock is right, run `downbeat disable {workflow}` and `downbeat enable {workflow}`"
        )
    };
    let pause = paused(tx)?.map(|pause| {
        let note = pause.note.map(|note| format!(" ({note})")).unwrap_or_default();
        let until = pause.until.map(|until| format!(" until {}", until.on(&zone))).unwrap_or_default();
        format!("the site is paused since {}{until}{note}; `downbeat resume` ends that", pause.since.on(&zone))
    });
    let stopped = tx.stopped_by_failures()?.into_iter().map(|row| {
        let note = row.note.unwrap_or("failures in a row".into());
        format!("workflow `{0}` was disabled after {note}; mend it, and `downbeat enable {0}`", row.id)
    });
    let servers = Servers::read(tx, shared)?;
    let queues = tx.queue_fronts()?;
    let silent = servers.silent.iter().map(|WorkerRow { name, seen_at, .. }| {
        format!(
            "the server `{name}` has been silent since {}: it is frozen, cut off or dead; restart it",
            seen_at.on(&zone)
        )
    });
    let suspended = tx.suspended_workflows()?.into_iter().map(|row| {
        let why = if std::path::Path::new(&row.file).exists() { "no longer holds it" } else { "is gone" };
        format!("workflow `{}` is suspended: {} {why}; bring it back, or `downbeat delete {0}`", row.id, row.file)
    });
    let broken = tx.broken_files()?.into_iter().filter_map(not_applied);
    let out_of_holidays = tx.triggers_out_of_holidays()?.into_iter().map(|TriggerRow { workflow, .. }| {
        format!("the holiday file of workflow `{workflow}` has run out; export it again with later years, and apply it")
    });
    let mut rezoning = Vec::new();
    if tx.site()?.rezoned_up_to().is_some() {
        rezoning.push(
            "some workflows have yet to move to the site's new zone; a server that is up does that by itself, and so does \
             `downbeat drain`"
                .into(),
        );
    }
    let kinds_of_problem: [Vec<String>; 16] = [
        pause.into_iter().collect(),
        rezoning,
        registry.problems(),
        shared.secrets.latest().folder_fault().map(String::from).into_iter().collect(),
        tx.troubled_triggers(&kinds)?.into_iter().map(troubled).collect(),
        troubled_sensors(tx, shared)?,
        drain::behind_clock(tx)?.into_iter().map(behind).collect(),
        silent.collect(),
        standstill::problems(tx, shared, &servers, &queues, &|at| at.on(&zone).to_string())?,
        unserved_labels(tx, &servers, &queues)?,
        tx.notices()?.into_iter().map(|row| row.notice).collect(),
        suspended.collect(),
        broken.collect(),
        stopped.collect(),
        mute_alerts(tx)?,
        out_of_holidays.collect(),
    ];
    Ok(kinds_of_problem.into_iter().flat_map(shortened).collect())
}

fn troubled_sensors(tx: &mut Tx<'_>, shared: &Shared) -> Result<Vec<String>> {
    let heads = tx.plugged_sensors()?;
    let mut problems = Vec::new();
    for head in &heads {
        let absence = shared.registry.plugin(&head.kind).is_none().then(|| shared.registry.absence(&head.kind));
        let Some(problem) = absence.or(head.fault.clone()) else { continue };
        if tx.workflow_or_deleted(&head.workflow)?.is_active() {
            problems.push(format!("workflow `{}`: {problem}", head.workflow));
        }
    }
    for SensorHead { workflow, topic, .. } in tx.followers_of_nothing()? {
        let followed = topic.unwrap_or_default();
        problems.push(format!(
            "workflow `{workflow}` follows `{followed}`, which is no workflow; correct the id, or apply it"
        ));
    }
    for (head, other) in sensors::shadowed_hooks(tx, &heads)? {
        let (workflow, path, other) = (head.workflow, head.topic.unwrap_or_default(), other.workflow);
        problems.push(format!("workflow `{workflow}`: requests to {path} go to `{other}`; give it another `path`"));
    }
    Ok(problems)
}

fn unserved_labels(tx: &mut Tx<'_>, servers: &Servers, queues: &[QueueFront]) -> Result<Vec<String>> {
    let mut users = BTreeMap::new();
    for (labels, workflow) in tx.labels_in_use()? {
        for label in labels.0 {
            users.entry(label).or_insert_with(|| format!("correct the `runs_on` of workflows such as `{workflow}`"));
        }
    }
    for QueueFront { queue, first: Waiter { workflow, instance, .. }, .. } in queues {
        if let Queue::Label(label) = queue {
            let instance = tx.top_of(*instance)?;
            let cancel = format!("`downbeat cancel {instance}`, an instance of `{workflow}` that waits for it");
            users.entry(label.clone()).and_modify(|advice| *advice += &format!(" and {cancel}")).or_insert(cancel);
        }
    }
    users.retain(|label, _| !servers.have_label(label));
    let problem = |(label, otherwise)| {
        format!("no server has the label `{label}`; start `downbeat run --label {label}`, or {otherwise}")
    };
    Ok(users.into_iter().map(problem).collect())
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
    let alerts: Vec<_> = own
        .chain([(tx.settings()?.alert, "the site".into())])
        .filter(|(alert, _)| !alert.is_off() && alert.notify.is_none())
        .collect();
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
