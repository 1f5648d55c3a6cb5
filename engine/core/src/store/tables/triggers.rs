//! The triggers that are in effect, each with its cursor.

use crate::Result;
use crate::base::time::Time;
use crate::model::{Cursor, Skip, Start};
use crate::schedule::Timing;
use crate::store::record::record;
use crate::store::{BATCH, Cell, Column, Json, Readable, Series, Tx, UnreadableRow};

record! {
    #[derive(PartialEq)]
    TriggerRow in "triggers", key 2 {
        workflow: String,
        id: String,
        kind: String,
        start: Json<Start>,
        /// Its own, or the site's.
        zone: String,
        anchor: Time,
        active: bool,
        cursor: Time,
        floor: Time,
        pending: bool,
        /// When a drain must next look at it: as a rule, its next slot.
        due_at: Option<Time>,
        /// Why its slots are not starting.
        fault: Option<String>,
        /// Its slots after the cursor that are to be passed over, earliest first.
        skips: Option<Json<Vec<Skip>>>,
        /// Never the same after a write, so that a drain can tell that its plan is stale.
        revision: i64,
    }
}

record! {
    /// The part of a trigger that a drain writes.
    CursorRow in "triggers", key 2 {
        workflow: String,
        id: String,
        cursor: Time,
        floor: Time,
        pending: bool,
        due_at: Option<Time>,
        fault: Option<String>,
        revision: i64,
    }
}

record! {
    SkipsRow in "triggers", key 2 {
        workflow: String,
        id: String,
        skips: Option<Json<Vec<Skip>>>,
    }
}

record! {
    /// Why a trigger's slots are not starting.
    FaultRow in "triggers", key 2 {
        workflow: String,
        id: String,
        kind: String,
        fault: Option<String>,
    }
}

pub struct SharedTiming {
    pub start: Start,
    pub zone: String,
    pub anchor: Time,
    /// How many have it.
    pub triggers: u64,
}

/// A place in the order in which triggers are due. The default lies before all of them.
#[derive(Clone, Default)]
pub struct DuePlace {
    due_at: Time,
    workflow: String,
    id: String,
}

impl From<&TriggerRow> for DuePlace {
    fn from(row: &TriggerRow) -> Self {
        Self { due_at: row.due_at.unwrap_or_default(), workflow: row.workflow.clone(), id: row.id.clone() }
    }
}

impl<'a> From<&'a TriggerRow> for Timing<'a> {
    fn from(row: &'a TriggerRow) -> Self {
        Self { start: &row.start.0, zone: &row.zone, anchor: row.anchor }
    }
}

impl TriggerRow {
    pub fn has_schedule_of(&self, other: &Self) -> bool {
        Timing::from(self) == Timing::from(other)
    }

    /// Whether it follows the site's zone, and is not in that one.
    pub fn must_move_to(&self, site_zone: &str) -> bool {
        self.start.0.timezone.is_none() && self.zone != site_zone
    }

    pub fn has_run_out_of_holidays(&self, now: Time) -> bool {
        self.start.0.working_days.as_ref().is_some_and(|days| days.has_run_out(now.utc().date_naive()))
    }

    pub fn skips(&self) -> &[Skip] {
        self.skips.as_ref().map_or(&[], |skips| &skips.0)
    }

    pub fn skip_at(&self, at: Time) -> Option<&Skip> {
        self.skips().iter().find(|skip| skip.at() == at)
    }

    /// Of two for one slot, the first counts. Those that the cursor has passed are left out.
    pub fn set_skips(&mut self, mut skips: Vec<Skip>) {
        skips.retain(|skip| skip.at() > self.cursor);
        skips.sort_by_key(Skip::at);
        skips.dedup_by_key(|skip| skip.at());
        self.skips = if skips.is_empty() { None } else { Some(Json(skips)) };
    }

    pub fn position(&self) -> Cursor {
        Cursor { at: self.cursor, floor: self.floor, is_pending: self.pending }
    }

    pub fn move_to(&mut self, cursor: Cursor) {
        (self.cursor, self.floor, self.pending) = (cursor.at, cursor.floor, cursor.is_pending);
    }
}

impl Tx<'_> {
    pub fn triggers_of(&mut self, workflows: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<TriggerRow>> {
        let triggers = self.triggers("WHERE workflow IN [?1] ORDER BY workflow, id", &[Cell::texts(workflows)])?;
        self.with_holidays(triggers)
    }

    /// Those that cannot be read are left out: the drain sets them aside, and `status` names them.
    fn triggers(&mut self, clause: &str, parameters: &[Cell]) -> Result<Vec<TriggerRow>> {
        Ok(self.select_readable_up_to(usize::MAX, clause, parameters)?.rows)
    }

    /// Gives the trigger a fault, and has no drain look at it before that time.
    pub fn set_trigger_aside(&mut self, row: &UnreadableRow, until: Time) -> Result<()> {
        let fault = format!("its schedule is set aside: {}; mend its row, or change its file", row.reason);
        let sql = "UPDATE triggers SET fault = ?3, due_at = ?4 WHERE workflow = ?1 AND id = ?2";
        self.execute(sql, &[&row.key[..], &[fault.cell(), until.cell()]].concat()).map(drop)
    }

    fn with_holidays(&mut self, mut triggers: Vec<TriggerRow>) -> Result<Vec<TriggerRow>> {
        self.fill_holidays(triggers.iter_mut().map(|trigger| &mut trigger.start.0))?;
        Ok(triggers)
    }

    /// Each trigger's workflow, id and revision.
    pub fn revisions(
        &mut self,
        workflows: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<(String, String, i64)>> {
        self.query("SELECT workflow, id, revision FROM triggers WHERE workflow IN [?1]", &[Cell::texts(workflows)])
    }

    /// A batch of those of these start types that are due, the longest due first.
    pub fn due_triggers(&mut self, until: Time, kinds: &[String], after: &DuePlace) -> Result<Readable<TriggerRow>> {
        let clause = "WHERE due_at <= ?1 AND kind IN [?2] AND (due_at, workflow, id) > (?4, ?5, ?6)
                      ORDER BY due_at, workflow, id LIMIT ?3";
        let DuePlace { due_at, workflow, id } = after;
        let parameters =
            [until.cell(), Cell::texts(kinds), Cell::count(BATCH), due_at.cell(), workflow.cell(), id.cell()];
        let due = self.select_readable(clause, &parameters)?;
        Ok(Readable { rows: self.with_holidays(due.rows)?, ..due })
    }

    pub fn next_due(&mut self, kinds: &[String]) -> Result<Option<Time>> {
        let sql = "SELECT due_at FROM triggers WHERE due_at IS NOT NULL AND kind IN [?1] ORDER BY due_at LIMIT 1";
        self.value(sql, &[Cell::texts(kinds)])
    }

    /// How many triggers have their next slot in `from..to`.
    pub fn count_due(&mut self, from: Time, to: Time) -> Result<u64> {
        let sql = "SELECT COUNT(*) FROM triggers WHERE due_at >= ?1 AND due_at < ?2";
        Ok(self.value(sql, &[from.cell(), to.cell()])?.unwrap_or(0))
    }

    /// The timings that have a slot before that time, up to `most` of them.
    pub fn timings_due(&mut self, until: Time, most: usize) -> Result<Vec<SharedTiming>> {
        let sql = "SELECT start, zone, anchor, COUNT(*) FROM triggers WHERE due_at < ?1
                   GROUP BY start, zone, anchor LIMIT ?2";
        let mut timings = Vec::new();
        for (start, zone, anchor, triggers) in self.query(sql, &[until.cell(), Cell::count(most)])? {
            // `status` names one that cannot be read.
            if let Ok(Json(start)) = Column::read(Cell::Text(start)) {
                timings.push(SharedTiming { start, zone, anchor, triggers });
            }
        }
        self.fill_holidays(timings.iter_mut().map(|timing| &mut timing.start))?;
        Ok(timings)
    }

    /// The next workflows that have triggers, by id. A walk over all of them goes on after the last.
    pub fn scheduled_after(&mut self, workflow: &str, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT workflow FROM triggers WHERE workflow > ?1 ORDER BY workflow LIMIT ?2";
        Ok(self.query(sql, &[Cell::text(workflow), Cell::count(limit)])?.into_iter().map(|(id,)| id).collect())
    }

    pub fn triggers_with_skips(&mut self, limit: usize) -> Result<Vec<TriggerRow>> {
        self.triggers("WHERE skips IS NOT NULL ORDER BY workflow, id LIMIT ?1", &[Cell::count(limit)])
    }

    pub fn triggers_ahead_of(&mut self, time: Time) -> Result<Vec<TriggerRow>> {
        self.triggers("WHERE cursor > ?1 AND active = 1 ORDER BY workflow, id", &[time.cell()])
    }

    /// Those with a fault, and those of a start type that is not one of `kinds`.
    pub fn troubled_triggers(&mut self, kinds: &[String]) -> Result<Vec<FaultRow>> {
        if self.site()?.stamped_kinds().all(|kind| kinds.iter().any(|known| known == kind)) {
            return self.select("WHERE fault IS NOT NULL ORDER BY workflow, id", &[]);
        }
        self.select("WHERE fault IS NOT NULL OR NOT (kind IN [?1]) ORDER BY workflow, id", &[Cell::texts(kinds)])
    }

    /// Those that have a slot ahead, and no holidays left for it.
    pub fn triggers_out_of_holidays(&mut self) -> Result<Vec<TriggerRow>> {
        // An index has this very pattern.
        let clause = r#"WHERE start LIKE '%"holidays":%' AND due_at + 0 IS NOT NULL ORDER BY workflow, id"#;
        let mut triggers = self.triggers(clause, &[])?;
        triggers.retain(|trigger| trigger.has_run_out_of_holidays(self.now));
        Ok(triggers)
    }

    /// The workflow and the slot that have waited longest for a drain.
    pub fn longest_due(&mut self, kinds: &[String]) -> Result<Option<(String, Time)>> {
        let sql = "SELECT workflow, due_at FROM triggers WHERE due_at > 0 AND kind IN [?1] ORDER BY due_at LIMIT 1";
        Ok(self.query(sql, &[Cell::texts(kinds)])?.pop())
    }

    /// Has the next drain work out again the next slot of these workflows' triggers of these start types.
    pub fn forget_next_slots(&mut self, workflows: &[String], kinds: &[String]) -> Result<()> {
        let revision = self.take_numbers(Series::Revision, 1)?;
        let sql =
            "UPDATE triggers SET due_at = 0, revision = ?3 WHERE workflow IN [?1] AND kind IN [?2] AND active = 1";
        self.execute(sql, &[Cell::texts(workflows), Cell::texts(kinds), revision.cell()]).map(drop)
    }

    pub fn put_triggers(&mut self, rows: &mut [TriggerRow]) -> Result<()> {
        let revision = self.revise(rows.iter().map(|row| row.cursor).max())?;
        rows.iter_mut().for_each(|row| row.revision = revision);
        self.put(rows)
    }

    pub fn move_cursors(&mut self, rows: Vec<TriggerRow>) -> Result<()> {
        let revision = self.revise(rows.iter().map(|row| row.cursor).max())?;
        let mut shortened = Vec::new();
        for row in rows.iter().filter(|row| row.skips().first().is_some_and(|skip| skip.at() <= row.cursor)) {
            let mut row = row.clone();
            row.set_skips(row.skips().to_vec());
            shortened.push(SkipsRow { workflow: row.workflow, id: row.id, skips: row.skips });
        }
        self.update(&shortened)?;
        let part = |TriggerRow { workflow, id, cursor, floor, pending, due_at, fault, .. }| CursorRow {
            workflow,
            id,
            cursor,
            floor,
            pending,
            due_at,
            fault,
            revision,
        };
        self.update(&rows.into_iter().map(part).collect::<Vec<_>>())
    }

    fn revise(&mut self, latest_cursor: Option<Time>) -> Result<i64> {
        let Some(cursor) = latest_cursor else { return Ok(0) };
        self.note_cursor(cursor)?;
        self.take_numbers(Series::Revision, 1)
    }
}
