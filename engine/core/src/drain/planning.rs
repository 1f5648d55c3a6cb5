//! Finds the triggers that are due, and plans their claims outside any transaction.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::claim::{ClaimPlan, Planned};
use super::lanes::Lane;
use super::{Drain, upkeep};
use crate::Result;
use crate::admission::EarlyGates;
use crate::base::busy::Busy;
use crate::base::pace::hold_until;
use crate::base::time::{Clock, Millis, Time};
use crate::extend::Registry;
use crate::model::{Cursor, Plan, Policy, Slots};
use crate::runner::DefinitionBatch;
use crate::schedule::{Timing, schedules_due};
use crate::store::{BATCH, DuePlace, MOMENT, Shards, TriggerRow, UnreadableRow, blocking};

/// Triggers that are due at once.
pub const HERD: usize = 100;
/// `run` reads and plans a slot this long ahead, so that only the claim is left when it is due.
pub const LEAD: Millis = Millis(20);
/// A batch is claimed as far as it was planned in this time, so that a slow plugin keeps no slot for long.
const PLANNING_BUDGET: Duration = Duration::from_secs(1);

/// What a look at the store found.
pub struct Due {
    pub now: Time,
    pub triggers: Vec<TriggerRow>,
    unreadable: Vec<UnreadableRow>,
    pub next: Option<Time>,
    /// If `now` is still ahead, when the machine's clock gets there.
    pub comes_at: Option<Time>,
    has_clock_gone_back: bool,
}

impl Due {
    pub fn is_empty(&self) -> bool {
        self.triggers.is_empty() && self.unreadable.is_empty()
    }
}

/// A batch that is ready to be claimed.
#[derive(Default)]
pub struct Batch {
    pub plans: Vec<Planned>,
    pub unreadable: Vec<UnreadableRow>,
    /// Of a herd's workflows.
    pub definitions: DefinitionBatch,
    pub gates: EarlyGates,
    pub planned_for: Time,
    /// If that is still a moment away, when the machine's clock gets there.
    pub comes_at: Option<Time>,
    /// It was planned before its time had come.
    pub is_early: bool,
    /// Where the next batch begins, if this one is full.
    pub continues_after: Option<DuePlace>,
    /// As in [`Lane`].
    pub left: BTreeSet<PathBuf>,
}

impl Batch {
    /// Takes out the plans of half the shards, which can be claimed beside the rest.
    pub fn split_off_half(&mut self) -> Self {
        let is_taken = |workflow: &str| Shards::LOWER_HALF.meets(Shards::of(workflow));
        Self {
            plans: self.plans.extract_if(.., |planned| is_taken(&planned.trigger.workflow)).collect(),
            gates: self.gates.split_off(is_taken),
            planned_for: self.planned_for,
            comes_at: self.comes_at,
            is_early: self.is_early,
            ..Self::default()
        }
    }
}

impl Drain {
    pub(super) async fn first_look(&self, kinds: &Arc<[String]>, lead: Millis) -> Result<Due> {
        let due = self.look(kinds, None, lead, DuePlace::default()).await?;
        if !due.has_clock_gone_back {
            return Ok(due);
        }
        for warning in self.shared.store.write(upkeep::pull_back).await? {
            tracing::warn!("{warning}");
        }
        self.look(kinds, None, lead, DuePlace::default()).await
    }

    pub(super) async fn look(
        &self,
        kinds: &Arc<[String]>,
        until: Option<Time>,
        lead: Millis,
        after: DuePlace,
    ) -> Result<Due> {
        let kinds = kinds.clone();
        let look = self.shared.store.read_urgently(move |tx| {
            // A database can have a clock of its own.
            let skew = Clock::machine().now() - tx.now;
            let now = until.unwrap_or(tx.now);
            let next = if tx.site()?.is_paused() { None } else { tx.next_due(&kinds)? };
            let coming = next.filter(|next| now < *next && *next <= now + lead);
            let now = coming.unwrap_or(now);
            let mut due = Due {
                now,
                triggers: Vec::new(),
                unreadable: Vec::new(),
                next,
                comes_at: coming.map(|at| at + skew),
                has_clock_gone_back: tx.site()?.latest_cursor() > now + Cursor::LEEWAY,
            };
            if next.is_some_and(|next| next <= now) {
                let found = tx.due_triggers(now, &kinds, &after)?;
                due.triggers = found.rows;
                due.unreadable = found.unreadable;
            }
            Ok(due)
        });
        look.await
    }

    /// `lane` is given under `run`.
    pub(super) async fn prepare(&self, mut due: Due, lane: Option<&Lane>) -> Batch {
        let up_since = lane.map(|lane| lane.up_since);
        let is_own_work = match lane {
            Some(lane) => lane.library.is_none(),
            None => {
                let loaded = self.kinds(|library| library.is_some());
                due.triggers.iter().all(|trigger| !loaded.contains(&trigger.kind))
            }
        };
        let unreadable = std::mem::take(&mut due.unreadable);
        let Due { now: planned_for, comes_at, .. } = due;
        let continues_after = due.triggers.get(BATCH - 1).map(DuePlace::from);
        let left =
            if is_own_work { leave_libraries(&self.shared.registry, &mut due.triggers) } else { BTreeSet::new() };
        // A herd's definitions and gates are read here, where they keep no writer waiting.
        let workflows: Vec<_> = due.triggers.iter().map(|trigger| trigger.workflow.clone()).collect();
        let prefetch = async {
            if up_since.is_none() || workflows.len() < HERD {
                return Default::default();
            }
            let shared = self.shared.clone();
            // If it fails, the claim reads them.
            let read = self
                .shared
                .store
                .read(move |tx| Ok((EarlyGates::read(tx, &workflows)?, shared.definitions.prefetch(tx, workflows)?)));
            read.await.unwrap_or_default()
        };
        let registry = self.shared.registry.clone();
        let planning = blocking(move || {
            // A library's process has a deadline of its own, and a restart would not mend it.
            let _busy = is_own_work.then(|| Busy::with("working out slots"));
            let plans = plan(&registry, due, up_since);
            if let Some(at) = comes_at.filter(|_| !plans.is_empty()) {
                // The writer waits out the rest, so that no thread has to be woken once the slot is due.
                hold_until(at - MOMENT, LEAD);
            }
            plans
        });
        let (plans, (gates, definitions)) = tokio::join!(planning, prefetch);
        let is_early = comes_at.is_some();
        Batch { plans, unreadable, definitions, gates, planned_for, comes_at, is_early, continues_after, left }
    }
}

/// Takes out the triggers of libraries, and gives those libraries.
fn leave_libraries(registry: &Registry, triggers: &mut Vec<TriggerRow>) -> BTreeSet<PathBuf> {
    let mut libraries = BTreeSet::new();
    for plugin in registry.plugins() {
        if let Some(file) = plugin.file().filter(|_| triggers.iter().any(|trigger| trigger.kind == plugin.id())) {
            triggers.retain(|trigger| trigger.kind != plugin.id());
            libraries.insert(file.to_owned());
        }
    }
    libraries
}

/// The triggers that it leaves out stay due.
fn plan(registry: &Registry, Due { now, triggers, .. }: Due, up_since: Option<Time>) -> Vec<Planned> {
    // A long backlog gets its share of the batch, so that it holds up no other trigger.
    let most = BATCH.div_ceil(triggers.len().max(1));
    let timings: Vec<_> = triggers.iter().map(|trigger| (Timing::from(trigger), trigger.cursor)).collect();
    let schedules = schedules_due(registry, &timings, now);
    let began = Instant::now();
    let mut plans = Vec::new();
    for (trigger, schedule) in triggers.into_iter().zip(schedules) {
        let Some(schedule) = schedule.filter(|_| plans.is_empty() || began.elapsed() < PLANNING_BUDGET) else {
            continue;
        };
        let policy = Policy { on_missed: trigger.start.0.on_missed, grace: trigger.start.0.grace, up_since, most };
        let plan = (*schedule).as_ref().map_err(String::clone).and_then(|schedule| {
            let Plan { missed, cursor, due } = trigger.position().drain(schedule, policy, now)?;
            let next = schedule.next(due.last().map_or(cursor.at, |slot| slot.at))?.map(|slot| slot.at);
            // A plugin whose two answers disagree must not keep the drain spinning.
            let next = next.map(|next| if due.is_empty() { next.max(now + Millis(1)) } else { next });
            let due = due.into_iter().map(|slot| schedule.due(&trigger.workflow, slot)).collect::<Result<_, _>>()?;
            let up_since = up_since.map(|at| schedule.on_its_clock(Time(at.0 - at.0 % 1000)));
            let passed = missed.map_or(Ok(Vec::new()), |missed| missed.around(trigger.skips(), schedule))?;
            Ok(ClaimPlan { passed, cursor, due, next, up_since })
        });
        plans.push(Planned { trigger, plan, now });
    }
    plans
}
