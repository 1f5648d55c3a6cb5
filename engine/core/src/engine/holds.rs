//! Holding a workflow back: disabling it, for good or until a time, enabling it, and skipping one of its slots.

use std::sync::Arc;

use chrono::{Offset, Utc};
use downbeat_plugin_api::Zone;

use super::managing::refuse_shared;
use super::site::pause_in_place;
use super::workflows::view;
use super::{Engine, check_note};
use crate::base::time::{Millis, Time};
use crate::base::typed_time;
use crate::catalog::{self, Editor, Entry, Planned, SkipChange};
use crate::engine::access::Right;
use crate::engine::view::{
    ComingSlot, HoldKind, HoldView, RefusedWorkflow, SkipView, Tagged, WorkflowView, coming_skips, hold_digest,
};
use crate::runner::Shared;
use crate::store::{AuditAction, DisabledBy, Standing, TriggerRow, Tx, WorkflowQuery, WorkflowRow};
use crate::{Error, Result};

/// Of each kind of hold, in `status`.
const MOST_TOLD: usize = 100;
const TAGGED_AT_ONCE: usize = 250;
const NEVER: Time = Time(i64::MAX);

/// A request to disable a workflow, or to pause the site.
#[derive(Clone, Debug, Default)]
pub struct Hold {
    pub note: Option<String>,
    /// When it ends by itself, as it was typed: a time on the site's clock, or a duration.
    pub until: Option<String>,
    /// Refuses it if someone else's hold is in place, whose note it would replace.
    pub only_if_new: bool,
}

impl Hold {
    pub(super) fn checked(self) -> Result<Self> {
        Ok(Self { note: check_note(self.note)?, ..self })
    }

    pub(super) fn end(&self, tx: &mut Tx<'_>, shared: &Shared) -> Result<Option<Time>> {
        let Some(typed) = &self.until else { return Ok(None) };
        let zone = shared.registry.zones.require(&tx.site()?.settings.timezone)?;
        let text = typed_time::on_next_day(typed, zone.wall_time(tx.now.utc()));
        let end = match (Time::parse(&text, Some(&zone)), Millis::parse(typed)) {
            (Ok(end), _) => end,
            (Err(_), Some(length)) => tx.now + length,
            (Err(why), None) => return Err(Error::Invalid(format!("`until`: {why}, or as a duration such as `2h`"))),
        };
        if end <= tx.now {
            let (end, now) = (end.on(&zone), tx.now.on(&zone));
            return Err(Error::Invalid(format!("`until`: {end} has passed, as it is now {now}; give a later time")));
        }
        Ok(Some(end))
    }

    /// For the audit.
    pub(super) fn remark(&self, tx: &mut Tx<'_>, shared: &Shared, end: Option<Time>) -> Result<Option<String>> {
        let Some(end) = end else { return Ok(self.note.clone()) };
        Ok(Some(noted(format!("until {}", end.on(&site_zone(tx, shared)?)), self.note.as_deref())))
    }

    pub(super) fn refusal(what: &str, note: Option<&str>) -> Error {
        let note = note.map(|note| format!(" ({note})")).unwrap_or_default();
        Error::Conflict(format!("{what}{note}, so nothing was changed"))
    }
}

fn noted(what: String, note: Option<&str>) -> String {
    match note {
        Some(note) => format!("{note} ({what})"),
        None => what,
    }
}

/// The hold that a request to enable or to resume means to end. With nothing given, it ends any.
#[derive(Clone, Debug, Default)]
pub struct SeenHold {
    pub since: Option<Time>,
    /// It also tells a hold whose note or end has been replaced.
    pub digest: Option<String>,
}

impl SeenHold {
    pub(super) fn is_other_than(&self, since: Time, digest: &str) -> bool {
        self.since.is_some_and(|seen| seen != since) || self.digest.as_ref().is_some_and(|seen| seen != digest)
    }
}

/// A request to pass over one coming slot.
#[derive(Clone, Debug, Default)]
pub struct SkipRequest {
    /// As it was typed, on the schedule's clock. `None` is the next slot, or for `undo` the first that is skipped.
    pub slot: Option<String>,
    pub note: Option<String>,
    /// Lets the slot start after all.
    pub undo: bool,
    /// Refuses it if someone else has skipped the slot, whose note it would replace.
    pub only_if_new: bool,
}

impl SkipRequest {
    fn checked(self) -> Result<Self> {
        let note = check_note(self.note)?;
        if self.undo && note.is_some() {
            return Err(Error::Invalid("a skip that is undone keeps no note; leave it out".into()));
        }
        Ok(Self { note, ..self })
    }
}

impl Engine {
    /// It is refused if the workflow has another disable than the one that was seen.
    pub async fn enable(&self, id: &str, seen: SeenHold) -> Result<WorkflowView> {
        self.hold_one(AuditAction::Enable, id, move |it| it.enable(&seen)).await
    }

    pub async fn disable(&self, id: &str, hold: Hold) -> Result<WorkflowView> {
        let hold = hold.checked()?;
        self.hold_one(AuditAction::Disable, id, move |it| it.disable(&hold)).await
    }

    pub async fn skip(&self, id: &str, request: SkipRequest) -> Result<SkipView> {
        let request = request.checked()?;
        self.hold_one(AuditAction::Skip, id, move |it| it.skip(&request)).await
    }

    pub async fn enable_tagged(&self, tag: &str) -> Result<Tagged<WorkflowView>> {
        self.enable_many(with_tag(tag)).await
    }

    pub async fn disable_tagged(&self, tag: &str, hold: Hold) -> Result<Tagged<WorkflowView>> {
        self.disable_many(with_tag(tag), hold).await
    }

    pub async fn skip_tagged(&self, tag: &str, request: SkipRequest) -> Result<Tagged<SkipView>> {
        self.skip_many(with_tag(tag), request).await
    }

    /// All that the query finds, whatever its `limit`.
    pub async fn enable_many(&self, query: WorkflowQuery) -> Result<Tagged<WorkflowView>> {
        self.hold_many(AuditAction::Enable, query, |it| it.enable(&SeenHold::default())).await
    }

    pub async fn disable_many(&self, query: WorkflowQuery, hold: Hold) -> Result<Tagged<WorkflowView>> {
        let mut hold = hold.checked()?;
        // A duration must give all batches the same end.
        let asked = hold.clone();
        let end = self.read(Right::Hold, move |tx, shared| asked.end(tx, shared)).await?;
        hold.until = end.map(|end| end.to_string());
        self.hold_many(AuditAction::Disable, query, move |it| it.disable(&hold)).await
    }

    pub async fn skip_many(&self, query: WorkflowQuery, request: SkipRequest) -> Result<Tagged<SkipView>> {
        let request = request.checked()?;
        self.hold_many(AuditAction::Skip, query, move |it| it.skip(&request)).await
    }

    /// A batch at a time. A workflow that refuses keeps no other from being changed.
    async fn hold_many<T: Send + 'static>(
        &self,
        action: AuditAction,
        query: WorkflowQuery,
        change: impl Change<T>,
    ) -> Result<Tagged<T>> {
        if query.standing == Some(Standing::Deleted) {
            return Err(Error::Invalid("these workflows are deleted; restore them first".into()));
        }
        let change = Arc::new(change);
        let mut all = Tagged::new(query.tag.as_deref().unwrap_or_default());
        let mut query = WorkflowQuery { after: None, limit: TAGGED_AT_ONCE, ..query };
        loop {
            let change = change.clone();
            let batch = query.clone();
            let edit = self.commit(Right::Hold, action, move |tx, shared| plan_batch(tx, shared, &batch, &*change));
            let outcomes = edit.await?;
            let Some(last) = outcomes.last() else { break };
            query.after = Some(last.workflow.clone());
            for Outcome { workflow, result } in outcomes {
                match result {
                    Ok(answer) => all.workflows.push(answer),
                    Err(reason) => all.refused.push(RefusedWorkflow { workflow, reason }),
                }
            }
        }
        if let (None, Some(tag)) = (query.after, query.tag) {
            return Err(Error::Missing(format!("no workflow has the tag `{tag}`; `downbeat list` shows their tags")));
        }
        Ok(all)
    }

    async fn hold_one<T: Send + 'static>(&self, action: AuditAction, id: &str, change: impl Change<T>) -> Result<T> {
        let id = id.to_owned();
        let edit = self.commit(Right::Hold, action, move |tx, shared| {
            catalog::plan_change(tx, &shared.registry, &id, |tx, editor, entry| {
                refuse_shared(tx, entry)?;
                change(Held { tx, shared, editor, entry })
            })
        });
        edit.await
    }
}

fn with_tag(tag: &str) -> WorkflowQuery {
    WorkflowQuery { tag: Some(tag.into()), ..WorkflowQuery::default() }
}

struct Outcome<T> {
    workflow: String,
    /// An error says why it was left as it was.
    result: Result<T, String>,
}

fn plan_batch<T>(
    tx: &mut Tx<'_>,
    shared: &Shared,
    query: &WorkflowQuery,
    change: &impl Change<T>,
) -> Result<Planned<Vec<Outcome<T>>>> {
    let mut editor = Editor::new(tx, &shared.registry)?;
    let rows = tx.workflows(query)?;
    let mut entries = editor.load(tx, rows)?;
    let mut outcomes = Vec::new();
    for entry in &mut entries {
        let changed = refuse_shared(tx, entry).and_then(|()| change(Held { tx, shared, editor: &mut editor, entry }));
        let result = match changed {
            Ok(answer) => Ok(answer),
            Err(Error::Invalid(reason) | Error::Conflict(reason) | Error::Forbidden(reason)) => Err(reason),
            Err(error) => return Err(error),
        };
        outcomes.push(Outcome { workflow: entry.row.id.clone(), result });
    }
    Ok(Planned { edit: editor.finish(entries), answer: outcomes })
}

/// It leaves the workflow as it was if it refuses.
trait Change<T>: Fn(Held<'_, '_, '_>) -> Result<T> + Send + Sync + 'static {}

impl<T, F: Fn(Held<'_, '_, '_>) -> Result<T> + Send + Sync + 'static> Change<T> for F {}

/// A workflow whose holds are being changed.
struct Held<'a, 't, 'e> {
    tx: &'a mut Tx<'t>,
    shared: &'a Shared,
    editor: &'a mut Editor<'e>,
    entry: &'a mut Entry,
}

impl Held<'_, '_, '_> {
    fn enable(self, seen: &SeenHold) -> Result<WorkflowView> {
        let row = &self.entry.row;
        if row
            .disabled_at
            .is_some_and(|since| seen.is_other_than(since, &hold_digest(since, row.disabled_until, &row.note)))
        {
            return Err(Hold::refusal(&format!("workflow `{}` has been disabled anew", row.id), row.note.as_deref()));
        }
        self.editor.set_disabled(self.entry, None, None);
        self.view()
    }

    fn disable(self, hold: &Hold) -> Result<WorkflowView> {
        let until = hold.end(self.tx, self.shared)?;
        let row = &self.entry.row;
        if hold.only_if_new && row.disabled_by.is_some() {
            return Err(Hold::refusal(&format!("workflow `{}` is disabled already", row.id), row.note.as_deref()));
        }
        self.editor.set_disabled(self.entry, Some(DisabledBy::Operator), hold.note.clone());
        self.entry.row.disabled_until = until;
        if let Some(remark) = hold.remark(self.tx, self.shared, until)? {
            self.editor.remark(self.entry, remark);
        }
        self.view()
    }

    fn skip(self, request: &SkipRequest) -> Result<SkipView> {
        let registry = &self.shared.registry;
        let typed = request.slot.as_deref();
        let mut entry = self.entry.clone();
        let SkipChange { slot, note, has_changed } = if request.undo {
            catalog::undo_skip(&mut entry, registry, self.tx.now, typed)?
        } else {
            catalog::skip(&mut entry, registry, self.tx.now, typed, request.note.clone())?
        };
        let id = &entry.row.id;
        if !request.undo && self.tx.spent(&[(id, slot.at)])?.iter().any(|(.., at)| *at == slot.at) {
            return Err(Error::Conflict(format!(
                "{slot} of `{id}` was dealt with while the clock was ahead, and cannot start again; name a later slot"
            )));
        }
        if request.only_if_new
            && !request.undo
            && let Some(earlier) = self.entry.triggers.iter().find_map(|trigger| trigger.skip_at(slot.at))
        {
            return Err(Hold::refusal(&format!("{slot} is skipped already"), earlier.note.as_deref()));
        }
        *self.entry = entry;
        let remark = if request.undo { format!("undone for {slot}") } else { noted(slot.to_string(), note.as_deref()) };
        self.editor.remark(self.entry, remark);
        let WorkflowView { id, next_slot, .. } = self.view()?;
        Ok(SkipView { workflow: id, slot, skipped: !request.undo, changed: has_changed, note, next_slot })
    }

    fn view(self) -> Result<WorkflowView> {
        view(self.tx, self.shared, self.entry.row.clone(), &self.entry.triggers)
    }
}

/// What holds back a workflow's coming slots, as things stand.
pub(super) struct Holds {
    /// The last instant of each.
    disabled_through: Option<Time>,
    paused_through: Option<Time>,
}

impl Holds {
    pub fn of(tx: &mut Tx<'_>, row: &WorkflowRow) -> Result<Self> {
        let disabled_through = row.disabled_by.map(|_| row.disabled_until.unwrap_or(NEVER));
        Ok(Self { disabled_through, paused_through: paused_through(tx)? })
    }

    /// Says of each slot what holds it back.
    pub fn mark(&self, slots: &mut [ComingSlot], triggers: &[TriggerRow]) {
        for it in slots {
            let is_skipped = triggers.iter().any(|trigger| trigger.skip_at(it.slot.at).is_some());
            it.held = if is_skipped { Some(HoldKind::Skipped) } else { self.at(it.slot.at) };
        }
    }

    /// Whatever is skipped.
    pub fn at(&self, time: Time) -> Option<HoldKind> {
        if Some(time) <= self.disabled_through {
            Some(HoldKind::Disabled)
        } else if Some(time) <= self.paused_through {
            Some(HoldKind::Paused)
        } else {
            None
        }
    }
}

/// A slot at the very end of a pause is due then, and so starts.
pub(super) fn paused_through(tx: &mut Tx<'_>) -> Result<Option<Time>> {
    Ok(pause_in_place(tx)?.map(|pause| pause.until.map_or(NEVER, |until| Time(until) - Millis(1))))
}

/// The skips and the disables that will end by themselves, the earliest first.
pub(super) fn coming(tx: &mut Tx<'_>, shared: &Shared) -> Result<Vec<HoldView>> {
    let zone = site_zone(tx, shared)?;
    let mut holds = Vec::new();
    for triggers in tx.triggers_with_skips(MOST_TOLD)?.chunk_by(|a, b| a.workflow == b.workflow) {
        for skip in coming_skips(triggers, tx.now) {
            let workflow = triggers[0].workflow.clone();
            holds.push(HoldView { workflow, kind: HoldKind::Skipped, until: skip.slot, note: skip.note });
        }
    }
    holds.sort_by_key(|hold| hold.until.at);
    holds.truncate(MOST_TOLD);
    for row in tx.disabled_until(tx.now, NEVER, MOST_TOLD)? {
        let until = row.disabled_until.unwrap_or_default().on(&zone);
        holds.push(HoldView { workflow: row.id, kind: HoldKind::Disabled, until, note: row.note });
    }
    holds.sort_by_key(|hold| hold.until.at);
    Ok(holds)
}

/// To write times in. A list must also work on a machine that does not know the site's zone.
pub(super) fn site_zone(tx: &mut Tx<'_>, shared: &Shared) -> Result<Zone> {
    Ok(shared.registry.zones.get(&tx.site()?.settings.timezone).unwrap_or_else(|| Zone::fixed(Utc.fix())))
}
