//! A workflow with its triggers, and each change that can be made to it.

use std::collections::HashMap;

use super::{Edit, sensors};
use crate::Result;
use crate::base::time::{AT_ONCE, Time};
use crate::extend::Registry;
use crate::model::{Cause, Cursor, Missed, Passed, Skip, Slots, Trigger, UNTIL_DISABLED, Workflow};
use crate::schedule::{Difference, Schedule, Schedules, difference};
use crate::store::{DisabledBy, Json, LedgerRow, Pause, TriggerRow, Tx, WorkflowRow};

#[derive(Clone)]
pub struct Entry {
    pub row: WorkflowRow,
    /// Those of the published version that have slots.
    pub triggers: Vec<TriggerRow>,
}

impl Entry {
    pub fn load(tx: &mut Tx<'_>, rows: Vec<WorkflowRow>) -> Result<Vec<Self>> {
        let mut triggers: HashMap<String, Vec<_>> = HashMap::new();
        for trigger in tx.triggers_of(rows.iter().map(|row| &row.id))? {
            triggers.entry(trigger.workflow.clone()).or_default().push(trigger);
        }
        Ok(rows.into_iter().map(|row| Self { triggers: triggers.remove(&row.id).unwrap_or_default(), row }).collect())
    }
}

/// Changes entries, and gathers what else must be stored with them.
pub struct Editor<'a> {
    pub counts_from_next_drain: bool,
    registry: &'a Registry,
    schedules: Schedules<'a>,
    site_zone: String,
    last_pause: Option<Pause>,
    now: Time,
    /// Each entry as it was loaded, by its id.
    originals: HashMap<String, Entry>,
    /// Those whose disable was ended as they were loaded, as they then were.
    lapsed: HashMap<String, Entry>,
    pub(super) edit: Edit,
}

impl<'a> Editor<'a> {
    pub fn new(tx: &mut Tx<'_>, registry: &'a Registry) -> Result<Self> {
        let settings = tx.settings()?;
        let mut edit = Edit::default();
        edit.basis.settings = Some((settings.timezone.clone(), settings.versioning));
        Ok(Self {
            counts_from_next_drain: false,
            registry,
            schedules: Schedules::new(registry),
            site_zone: settings.timezone,
            last_pause: tx.site()?.last_pause(),
            now: tx.now,
            originals: HashMap::new(),
            lapsed: HashMap::new(),
            edit,
        })
    }

    /// A disable whose time is up is ended first, so that no other change comes before that.
    pub fn load(&mut self, tx: &mut Tx<'_>, rows: Vec<WorkflowRow>) -> Result<Vec<Entry>> {
        let mut entries = Entry::load(tx, rows)?;
        self.originals.extend(entries.iter().map(|entry| (entry.row.id.clone(), entry.clone())));
        for entry in &mut entries {
            self.end_lapsed_disable(entry);
        }
        Ok(entries)
    }

    /// Adds what has changed in these entries to the edit. A trigger that has not stays free for drains to move.
    pub fn keep(&mut self, entries: Vec<Entry>) {
        for Entry { row, triggers } in entries {
            let original = self.originals.remove(&row.id).expect("an entry comes from `load`");
            if row == original.row && triggers == original.triggers {
                continue;
            }
            if self.lapsed.remove(&row.id).is_some_and(|lapsed| row == lapsed.row && triggers == lapsed.triggers) {
                self.edit.only_lapsed.insert(row.id.clone());
            }
            for old in original.triggers.iter().filter(|old| !triggers.contains(old)) {
                self.edit.basis.revisions.insert((old.workflow.clone(), old.id.clone(), old.revision));
            }
            self.edit.triggers.extend(triggers.into_iter().filter(|new| !original.triggers.contains(new)));
            self.edit.basis.workflows.push(original.row);
            self.edit.workflows.push(row);
        }
    }

    /// What the audit is to say of the change to this workflow.
    pub fn remark(&mut self, entry: &Entry, remark: String) {
        self.edit.remarks.insert(entry.row.id.clone(), remark);
    }

    pub fn finish(mut self, entries: Vec<Entry>) -> Edit {
        self.keep(entries);
        self.edit
    }

    /// Puts the saved version into effect, with its `enabled` if that differs from the version in effect.
    pub fn publish_draft(&mut self, tx: &mut Tx<'_>, entry: &mut Entry) -> Result<()> {
        let draft = tx.version(&entry.row.id, entry.row.saved)?.definition.0;
        if let Some(published) = entry.row.published
            && tx.version(&entry.row.id, published)?.definition.0.enabled != draft.enabled
        {
            self.follow_enabled(entry, draft.enabled);
        }
        self.publish(entry, &draft);
        Ok(())
    }

    /// Does what a file's `enabled` says. Only `true` undoes what an operator or `pause_after` did.
    pub fn follow_enabled(&mut self, entry: &mut Entry, enabled: Option<bool>) {
        let by = match (enabled, entry.row.disabled_by) {
            (Some(true), _) => None,
            (_, by @ Some(DisabledBy::Operator | DisabledBy::Failures)) => by,
            (Some(false), _) => Some(DisabledBy::File),
            (None, _) => None,
        };
        self.set_disabled(entry, by, None);
    }

    /// Puts the saved version, which is `workflow`, into effect.
    pub fn publish(&mut self, entry: &mut Entry, workflow: &Workflow) {
        let mut skips: Vec<_> = entry.triggers.iter().flat_map(TriggerRow::skips).cloned().collect();
        let row = &mut entry.row;
        if row.tenant != workflow.tenant {
            skips.iter_mut().for_each(|skip| skip.note = None);
            row.move_to_tenant(workflow.tenant.clone());
            row.describe(workflow);
        }
        row.published = Some(row.saved);
        row.take_tags_of(workflow);
        row.concurrency = workflow.concurrency;
        self.edit.sensors.insert(row.id.clone(), sensors::rows_of(workflow, self.now));
        row.alert = workflow.alert.clone().map(Json);
        let pools: Vec<_> = workflow.all_pools().into_iter().map(String::from).collect();
        row.pools = if pools.is_empty() { None } else { Some(Json(pools)) };
        row.labels = Some(workflow.labels()).filter(|labels| !labels.is_empty()).map(Json);
        let mut old = std::mem::take(&mut entry.triggers);
        let new: Vec<_> = workflow.triggers.iter().filter(|trigger| trigger.start.has_slots()).collect();
        // A start node that only gets a new name is still the same start.
        let is_renamed = matches!((&old[..], &new[..]), ([old], [new]) if old.id != new.id);
        for trigger in new {
            let before = old.iter().position(|old| is_renamed || old.id == trigger.id).map(|at| old.swap_remove(at));
            if is_renamed {
                self.edit.removed_triggers.extend(before.clone());
            }
            entry.triggers.push(self.replace(&entry.row, before, trigger));
        }
        self.remove(&entry.row, old, Cause::Changed);
        self.carry_skips(entry, skips);
    }

    /// A skip is of an instant, and holds for each trigger that has a slot then.
    fn carry_skips(&mut self, entry: &mut Entry, mut skips: Vec<Skip>) {
        if skips.is_empty() {
            return;
        }
        for trigger in &mut entry.triggers {
            let kept = match self.schedules.of(&*trigger) {
                Ok(schedule) => skips
                    .iter()
                    .filter(|skip| schedule.has(skip.at()).unwrap_or(true))
                    .map(|skip| Skip::new(schedule.on_its_clock(skip.at()), skip.note.clone()))
                    .collect(),
                // A plugin that fails must not make a skipped slot start.
                Err(_) => skips.clone(),
            };
            trigger.set_skips(kept);
        }
        let is_kept = |skip: &Skip| entry.triggers.iter().any(|trigger| trigger.skip_at(skip.at()).is_some());
        skips.retain(|skip| skip.at() > self.now && !is_kept(skip));
        skips.sort_by_key(Skip::at);
        skips.dedup_by_key(|skip| skip.at());
        self.edit.lost_skips.extend(skips.iter().map(|skip| (entry.row.id.clone(), skip.slot())));
    }

    fn replace(&mut self, row: &WorkflowRow, old: Option<TriggerRow>, new: &Trigger) -> TriggerRow {
        let compare = |old: &TriggerRow| difference(self.registry, &old.start.0, &new.start, &self.site_zone);
        let (old, kept) = match old.map(|old| (compare(&old), old)) {
            Some((Difference::None, old)) => {
                return TriggerRow { id: new.id.clone(), start: Json(new.start.clone()), ..old };
            }
            // Nobody edited the workflow, so what is due stays due.
            Some((Difference::Files, old)) => {
                let kept = Schedule::of(self.registry, &old).and_then(|it| old.position().at_first_due(&it, self.now));
                (Some(old), kept.ok().flatten())
            }
            Some((difference, old)) => {
                self.pass_over(row, &old, Cause::Changed);
                ((difference != Difference::Timing).then_some(old), None)
            }
            None => (None, None),
        };
        let mut trigger = TriggerRow {
            workflow: row.id.clone(),
            id: new.id.clone(),
            kind: new.start.kind.clone(),
            start: Json(new.start.clone()),
            zone: new.start.zone(&self.site_zone).into(),
            anchor: old.as_ref().map_or(self.now, |old| old.anchor),
            active: row.is_active(),
            cursor: self.now,
            floor: self.now,
            pending: false,
            due_at: None,
            fault: None,
            skips: None,
            revision: 0,
        };
        trigger.move_to(kept.unwrap_or(self.starting()));
        self.reschedule(&mut trigger);
        if let Some(old) = old.filter(|old| trigger.active && old.start.0.working_days != new.start.working_days) {
            self.note_overtaken(&old, &trigger);
        }
        trigger
    }

    /// Notes the slots that were still to come, and that new working days put behind the cursor.
    fn note_overtaken(&mut self, old: &TriggerRow, new: &TriggerRow) {
        let slots = || Schedule::of(self.registry, new)?.overtaken(&Schedule::of(self.registry, old)?, new.cursor);
        for slot in slots().unwrap_or_default().into_iter().rev() {
            self.edit.ledger.push(LedgerRow::missed(new, Missed { from: slot, to: slot, cause: Cause::Overtaken }));
        }
    }

    /// Its slots count from `changed_at`, however late the walk gets to it, unless something has happened to it since.
    pub fn follow_site_zone(&mut self, entry: &mut Entry, zone: &str, changed_at: Time) {
        let now = self.now;
        let earliest = changed_at.max(entry.row.disabled_at.unwrap_or(changed_at));
        let skips = entry.triggers.iter().flat_map(TriggerRow::skips).cloned().collect();
        for trigger in entry.triggers.iter_mut().filter(|trigger| trigger.must_move_to(zone)) {
            self.now = earliest.max(trigger.cursor).min(now);
            self.pass_over(&entry.row, trigger, Cause::Changed);
            trigger.zone = zone.into();
            trigger.anchor = self.now;
            self.restart(trigger);
        }
        self.now = now;
        self.carry_skips(entry, skips);
    }

    /// `None` enables it.
    pub fn set_disabled(&mut self, entry: &mut Entry, by: Option<DisabledBy>, note: Option<String>) {
        if entry.row.disabled_by.is_some() && by.is_none() {
            self.restart_after_disable(entry);
            entry.row.failures = 0;
        }
        let row = &mut entry.row;
        if row.disabled_by != by {
            row.disabled_until = None;
        }
        if note.is_some() || row.disabled_by != by {
            row.note = note;
        }
        row.disabled_by = by;
        row.disabled_at = if by.is_some() { row.disabled_at.or(Some(self.now)) } else { None };
        self.follow_activity(entry);
    }

    /// Does to the triggers what an `enable` would have done at the time.
    fn end_lapsed_disable(&mut self, entry: &mut Entry) {
        let (None, Some(until)) = (entry.row.disabled_by, entry.row.disabled_until) else { return };
        let now = std::mem::replace(&mut self.now, until);
        self.restart_after_disable(entry);
        self.now = now;
        entry.row.disabled_at = None;
        entry.row.disabled_until = None;
        self.follow_activity(entry);
        self.lapsed.insert(entry.row.id.clone(), entry.clone());
    }

    fn restart_after_disable(&mut self, entry: &mut Entry) {
        for trigger in &mut entry.triggers {
            self.pass_over(&entry.row, trigger, Cause::Disabled);
            self.restart(trigger);
        }
    }

    /// The cursor stays, so no slot is lost.
    pub fn set_suspended(&mut self, entry: &mut Entry, is_suspended: bool) {
        entry.row.suspended = is_suspended;
        self.follow_activity(entry);
    }

    pub fn delete(&mut self, entry: &mut Entry) {
        self.remove(&entry.row, std::mem::take(&mut entry.triggers), Cause::Deleted);
        let row = &mut entry.row;
        row.deleted = true;
        row.published = None;
        row.suspended = false;
        self.edit.sensors.insert(row.id.clone(), Vec::new());
        row.failures = 0;
        row.disabled_by = None;
        row.disabled_at = None;
        row.disabled_until = None;
        row.note = None;
    }

    fn remove(&mut self, row: &WorkflowRow, triggers: Vec<TriggerRow>, cause: Cause) {
        triggers.iter().for_each(|trigger| self.pass_over(row, trigger, cause));
        self.edit.removed_triggers.extend(triggers);
    }

    /// Notes the slots that will never start, as far as the trigger's plugin can still tell them.
    fn pass_over(&mut self, row: &WorkflowRow, trigger: &TriggerRow, cause: Cause) {
        let Ok(schedule) = Schedule::of(self.registry, trigger) else { return };
        let mut cursor = trigger.position();
        // What was due before the disable was not missed because of it.
        if let Some(disabled_at) = row.disabled_at
            && let Ok(Some(missed)) = cursor.passed_over(&schedule, disabled_at, Cause::Down)
        {
            cursor = cursor.past(missed.to);
            self.note_missed(trigger, &schedule, missed);
        }
        let cause = if row.disabled_by.is_some() { Cause::Disabled } else { cause };
        if let Ok(Some(missed)) = cursor.passed_over(&schedule, self.now, cause) {
            self.note_missed(trigger, &schedule, missed);
        }
    }

    fn note_missed(&mut self, trigger: &TriggerRow, schedule: &Schedule, stretch: Missed) {
        let was_paused = |at| self.last_pause.as_ref().is_some_and(|pause| pause.covers(at));
        for part in stretch.around(trigger.skips(), schedule).unwrap_or(vec![Passed::Missed(stretch)]) {
            self.edit.ledger.push(match part {
                Passed::Skipped(skip) => LedgerRow::skipped(trigger, &skip),
                Passed::Missed(missed) if missed.cause != Cause::Down => LedgerRow::missed(trigger, missed),
                Passed::Missed(missed) if was_paused(missed.to.at) => {
                    LedgerRow::missed(trigger, Missed { cause: Cause::Paused, ..missed })
                }
                Passed::Missed(missed) => {
                    LedgerRow { detail: Some(UNTIL_DISABLED.into()), ..LedgerRow::missed(trigger, missed) }
                }
            });
        }
    }

    fn starting(&self) -> Cursor {
        if self.counts_from_next_drain { Cursor::from_next_drain(self.now) } else { Cursor::starting(self.now) }
    }

    fn restart(&mut self, trigger: &mut TriggerRow) {
        trigger.move_to(self.starting());
        trigger.set_skips(trigger.skips().to_vec());
        self.reschedule(trigger);
    }

    fn follow_activity(&mut self, Entry { row, triggers }: &mut Entry) {
        for trigger in triggers.iter_mut().filter(|trigger| trigger.active != row.is_active()) {
            trigger.active = row.is_active();
            self.reschedule(trigger);
        }
    }

    fn reschedule(&mut self, trigger: &mut TriggerRow) {
        trigger.fault = None;
        trigger.due_at = None;
        if trigger.active {
            let schedule = self.schedules.of(&*trigger);
            // If its plugin is at fault, the next drain says so.
            trigger.due_at = schedule.as_ref().map_or(Some(AT_ONCE), |it| it.due_after(trigger.position()));
        }
    }
}
