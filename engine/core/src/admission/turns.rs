//! Lets instances that await their turn go, as `concurrency`, `overlap` and backfills allow.
//!
//! Within a tenant the oldest goes first. Tenants take turns, and a backfill comes after every live instance.

use std::collections::{HashMap, VecDeque};

use crate::Result;
use crate::store::{AwaitingRow, BATCH, BacklogRow, GateRow, InstanceRow, Tx};

/// How many tenants' lines of one workflow are looked at in one go.
const MOST_TENANTS: usize = 256;

/// Left by an instance that has ended.
pub struct Vacancy {
    pub workflow: String,
    pub tenant: String,
}

/// Counts instances out of their workflows' backlogs, and lets others take their places.
pub fn vacate(tx: &mut Tx<'_>, vacancies: &[Vacancy]) -> Result<()> {
    if vacancies.is_empty() {
        return Ok(());
    }
    let backlogs = tx.backlogs(vacancies.iter().map(|vacancy| &vacancy.workflow))?;
    let mut backlogs: HashMap<_, _> = backlogs.into_iter().map(|row| (row.workflow.clone(), row)).collect();
    let mut last_tenants = HashMap::new();
    for Vacancy { workflow, tenant } in vacancies {
        if let Some(backlog) = backlogs.get_mut(workflow) {
            backlog.unfinished = backlog.unfinished.saturating_sub(1);
            last_tenants.insert(workflow, tenant);
        }
    }
    let (left, cleared): (Vec<_>, Vec<_>) = backlogs.into_values().partition(|backlog| backlog.unfinished > 0);
    tx.delete(&cleared)?;
    tx.update(&left)?;
    for gate in gates(tx, left)? {
        release(tx, &gate, last_tenants[&gate.id])?;
    }
    Ok(())
}

/// After these workflows have gained instances that await their turn, or new rules.
pub fn reconsider(tx: &mut Tx<'_>, workflows: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let mut workflows = workflows.into_iter().peekable();
    if workflows.peek().is_some() {
        let backlogs = tx.backlogs(workflows)?;
        for gate in gates(tx, backlogs)? {
            release(tx, &gate, "")?;
        }
    }
    Ok(())
}

/// Counts an instance that had ended in again. Call it before the row is stored as unfinished.
pub fn readmit(tx: &mut Tx<'_>, row: &InstanceRow) -> Result<()> {
    let unfinished = tx.count_unfinished(&row.workflow)? + 1;
    tx.put(&[BacklogRow { workflow: row.workflow.clone(), unfinished }])
}

fn gates(tx: &mut Tx<'_>, backlogs: Vec<BacklogRow>) -> Result<Vec<GateRow>> {
    if backlogs.is_empty() { Ok(Vec::new()) } else { tx.gates(backlogs.iter().map(|backlog| &backlog.workflow)) }
}

/// One tenant's live instances that await their turn.
struct TenantLine {
    tenant: String,
    front: VecDeque<AwaitingRow>,
    /// The last one that was fetched.
    fetched_up_to: i64,
}

/// `last_tenant` is the one whose instance has just ended. It comes last among equals.
fn release(tx: &mut Tx<'_>, gate: &GateRow, last_tenant: &str) -> Result<()> {
    let mut lines = tenant_lines(tx, &gate.id, last_tenant)?;
    let has_backfill = !tx.turns(&gate.id).awaiting_backfills(1)?.is_empty();
    if lines.is_empty() && !has_backfill {
        return Ok(());
    }
    let mut under_way = UnderWay::of(tx, gate)?;
    let mut going = Vec::new();
    // A live instance that waits for a backfill's must not be overtaken by the backfill's next.
    let mut held_up = Vec::new();
    while under_way.room > 0 {
        let Some(place) = (0..lines.len()).min_by_key(|place| under_way.counted(&lines[*place].tenant)) else { break };
        let line = &mut lines[place];
        if line.front.is_empty() {
            // As a rule one goes, however long the line is.
            let wanted = if line.fetched_up_to == 0 { 2 } else { BATCH };
            line.front = tx.turns(&gate.id).awaiting_live(&line.tenant, line.fetched_up_to, wanted)?.into();
            line.fetched_up_to = line.front.back().map_or(i64::MAX, |row| row.id);
        }
        match line.front.pop_front() {
            Some(row) if under_way.take(tx, &gate.id, &row)? => going.push(row.id),
            Some(_) => held_up.push(lines.remove(place).tenant),
            None => _ = lines.remove(place),
        }
    }
    if has_backfill && under_way.room > 0 {
        let mut turns = tx.turns(&gate.id);
        let counts = turns.count_backfills_under_way()?..;
        for (count, row) in counts.zip(turns.awaiting_backfills(crate::base::limits::BACKFILL_AT_ONCE as usize)?) {
            let is_full = count >= row.backfill.into() || under_way.room == 0;
            if is_full || held_up.contains(&row.tenant) || !under_way.take(tx, &gate.id, &row)? {
                break;
            }
            going.push(row.id);
        }
    }
    tx.turns(&gate.id).release(going)
}

/// In rotation, beginning after `last_tenant`.
fn tenant_lines(tx: &mut Tx<'_>, workflow: &str, last_tenant: &str) -> Result<Vec<TenantLine>> {
    let mut lines: Vec<TenantLine> = Vec::new();
    let mut after = last_tenant.to_owned();
    let mut has_wrapped = last_tenant.is_empty();
    while lines.len() < MOST_TENANTS {
        match tx.turns(workflow).awaiting_tenant_after(&after)? {
            Some(tenant) if lines.first().is_some_and(|first| first.tenant == tenant) => break,
            Some(tenant) => {
                after.clone_from(&tenant);
                lines.push(TenantLine { tenant, front: VecDeque::new(), fetched_up_to: 0 });
            }
            None if has_wrapped => break,
            None => {
                has_wrapped = true;
                after.clear();
            }
        }
    }
    Ok(lines)
}

/// A workflow's instances that are under way, with those that are about to be.
struct UnderWay {
    /// How many more `concurrency` allows.
    room: u64,
    /// Without `concurrency` they could be too many to count, and this has only those that are about to be.
    by_tenant: HashMap<String, u64>,
    is_counted_whole: bool,
}

impl UnderWay {
    fn of(tx: &mut Tx<'_>, gate: &GateRow) -> Result<Self> {
        let Some(concurrency) = gate.concurrency else {
            return Ok(Self { room: u64::MAX, by_tenant: HashMap::new(), is_counted_whole: false });
        };
        let by_tenant: HashMap<_, _> = tx.turns(&gate.id).count_under_way()?.into_iter().collect();
        Ok(Self {
            room: u64::from(concurrency).saturating_sub(by_tenant.values().sum()),
            by_tenant,
            is_counted_whole: true,
        })
    }

    fn counted(&self, tenant: &str) -> u64 {
        self.by_tenant.get(tenant).copied().unwrap_or(0)
    }

    /// Gives whether it may go, and counts it if so.
    fn take(&mut self, tx: &mut Tx<'_>, workflow: &str, row: &AwaitingRow) -> Result<bool> {
        if row.exclusive_run {
            if self.counted(&row.tenant) > 0 {
                return Ok(false);
            }
            if !self.is_counted_whole && tx.turns(workflow).any_under_way(&row.tenant)?.is_some() {
                return Ok(false);
            }
        }
        self.room -= 1;
        *self.by_tenant.entry(row.tenant.clone()).or_default() += 1;
        Ok(true)
    }
}
