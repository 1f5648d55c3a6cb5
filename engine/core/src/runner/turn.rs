//! One transaction of a worker: it hands in what has finished, and takes on what there is room for.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use super::attempt::{Finished, Job};
use super::instance::{Ended, Instance, Writes};
use super::leases::Lookout;
use super::seats::Seats;
use super::{Reach, Shared};
use crate::Result;
use crate::store::{AttemptKey, InstanceRow, LeaseRow, Presence, Tx};
use crate::time::Millis;

/// What a worker knows when its turn begins.
#[derive(Clone)]
pub struct Turn {
    pub worker: String,
    pub reach: Reach,
    /// It is shutting down, and takes on nothing.
    pub is_closing: bool,
    pub renews: bool,
    pub finished: Arc<Vec<Finished>>,
    /// The attempts that it is running.
    pub running: HashSet<AttemptKey>,
    pub lookout: Lookout,
    /// The workflow that last got a seat from the queue.
    pub last_seated: String,
}

pub struct Taken {
    pub turn: Turn,
    /// New attempts to run, each with its lease.
    pub jobs: Vec<(Job, LeaseRow)>,
    /// The attempts that the worker has a lease on and need not stop.
    pub wanted: HashSet<AttemptKey>,
    pub ended: Vec<Ended>,
    pub stalled: Vec<i64>,
    /// How long until there is more to do, if nothing else changes.
    pub wait: Option<Millis>,
    pub others_are_running: bool,
    pub is_paused: bool,
}

struct Work<'a, 't> {
    tx: &'a mut Tx<'t>,
    shared: &'a Shared,
    turn: &'a Turn,
    /// No step may begin.
    is_halted: bool,
    writes: Writes,
    seats: Seats,
    jobs: Vec<(Job, LeaseRow)>,
}

impl Turn {
    pub fn take(mut self, tx: &mut Tx<'_>, shared: &Shared, presence: impl Fn(&str) -> Presence) -> Result<Taken> {
        if self.renews {
            tx.renew_leases(&self.worker)?;
        }
        let handed_in: HashSet<_> = self.finished.iter().map(|finished| finished.key).collect();
        let is_over = |lease: &LeaseRow| lease.worker == self.worker && handed_in.contains(&lease.key());
        let (over, mut leases): (Vec<_>, Vec<_>) = tx.leases()?.into_iter().partition(is_over);
        tx.delete(&over)?;
        if !self.is_closing {
            self.take_over(tx, &mut leases, presence)?;
        }
        super::raise_late(tx, shared)?;
        let is_paused = tx.site()?.is_paused();
        let is_halted = self.is_closing || is_paused;
        let most = if is_halted { 0 } else { tx.settings()?.max_running_steps as usize };
        let seats = Seats::new(most, leases.iter().map(|lease| &lease.workflow));
        let mut work = Work { tx, shared, turn: &self, is_halted, writes: Writes::default(), seats, jobs: Vec::new() };
        work.hand_in(&over)?;
        let (last_seated, wait) = match self.reach {
            _ if is_halted => (None, None),
            Reach::All => work.take_on_all()?,
            Reach::Only(id) => (None, work.take_on(id)?),
        };
        let begun: Vec<_> = work.jobs.iter().map(|(_, lease)| lease.clone()).collect();
        work.pick_up(&leases)?;
        let Work { writes: Writes { stops, ended, stalled, .. }, jobs, .. } = work;
        tx.insert(&begun)?;
        leases.extend(begun);

        let stops: HashSet<_> = stops.into_iter().collect();
        let to_stop =
            leases.iter_mut().filter(|lease| !lease.stopping && stops.contains(&(lease.instance, lease.node)));
        let stop = |lease: &mut LeaseRow| {
            lease.stopping = true;
            lease.clone()
        };
        tx.update(&to_stop.map(stop).collect::<Vec<_>>())?;
        let wanted = leases.iter().filter(|it| it.worker == self.worker && !it.stopping).map(LeaseRow::key).collect();
        let others_are_running = leases.iter().any(|lease| lease.worker != self.worker);
        self.last_seated = last_seated.unwrap_or(self.last_seated);
        Ok(Taken { turn: self, jobs, wanted, ended, stalled, wait, others_are_running, is_paused })
    }

    /// Takes the leases of dead and stalled workers, who can record nothing from then on.
    fn take_over(
        &mut self,
        tx: &mut Tx<'_>,
        leases: &mut [LeaseRow],
        presence: impl Fn(&str) -> Presence,
    ) -> Result<()> {
        let others = leases.iter().filter(|lease| lease.worker != self.worker);
        let lapsed: HashSet<_> = self.lookout.lapsed(others, presence, tx.now, Instant::now()).into_iter().collect();
        let mut taken = Vec::new();
        for lease in leases.iter_mut().filter(|lease| lapsed.contains(&lease.key())) {
            (lease.worker, lease.recovering, lease.renewed_at) = (self.worker.clone(), true, tx.now);
            taken.push(lease.clone());
        }
        tx.update(&taken)
    }
}

impl Work<'_, '_> {
    /// Records the attempts whose leases the worker still held.
    fn hand_in(&mut self, over: &[LeaseRow]) -> Result<()> {
        let (turn, held): (_, HashSet<_>) = (self.turn, over.iter().map(LeaseRow::key).collect());
        let mut by_instance: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for finished in turn.finished.iter().filter(|finished| held.contains(&finished.key)) {
            by_instance.entry(finished.key.instance).or_default().push(finished);
        }
        let mut rows = self.load(by_instance.keys().copied().collect())?;
        // Only a worker that serves the whole queue can make way, since it then hands the seat on itself.
        let serves_queue = turn.reach == Reach::All && !by_instance.is_empty();
        let queueing = if serves_queue { self.tx.blocked_workflows("", 2)? } else { Vec::new() };
        for (id, finished) in by_instance {
            let row = rows.remove(&id).map_or_else(|| self.tx.instance(id), Ok)?;
            let makes_way = queueing.iter().any(|(workflow, _)| *workflow != row.workflow);
            self.move_on(row, &finished, makes_way)?;
        }
        self.writes.store(self.tx, self.shared)
    }

    fn take_on_all(&mut self) -> Result<(Option<String>, Option<Millis>)> {
        let queue = self.seats.queue(self.tx, &self.turn.last_seated)?;
        let (mut rows, mut last_seated) = (self.load(queue.iter().map(|(_, id)| *id).collect())?, None);
        for (workflow, id) in queue {
            if self.seats.has_one_for(&workflow) {
                let row = rows.remove(&id).map_or_else(|| self.tx.instance(id), Ok)?;
                self.advance(row)?;
                last_seated = Some(workflow);
            }
        }
        self.writes.store(self.tx, self.shared)?;

        let woken = self.tx.woken_instances()?;
        self.shared.definitions.preload(self.tx, &woken)?;
        woken.into_iter().try_for_each(|row| self.advance(row))?;
        self.writes.store(self.tx, self.shared)?;
        let next = self.tx.next_wake()?.into_iter().chain(self.tx.next_late()?).min();
        Ok((last_seated, next.map(|wake_at| wake_at - self.tx.now)))
    }

    fn take_on(&mut self, id: i64) -> Result<Option<Millis>> {
        let mut row = self.tx.instance(id)?;
        if row.wake_at.is_some_and(|at| at <= self.tx.now) || (row.blocked && self.seats.has_one_for(&row.workflow)) {
            self.advance(row)?;
            self.writes.store(self.tx, self.shared)?;
            row = self.tx.instance(id)?;
        }
        Ok(row.wake_at.map(|wake_at| wake_at - self.tx.now))
    }

    /// Makes jobs of the leases that the worker holds but does not run: those that it has just taken over, and
    /// those from a commit whose answer never reached it.
    fn pick_up(&mut self, leases: &[LeaseRow]) -> Result<()> {
        let turn = self.turn;
        for lease in leases.iter().filter(|lease| lease.worker == turn.worker && !turn.running.contains(&lease.key())) {
            let row = self.tx.instance(lease.instance)?;
            let job = Instance::open(self.tx, self.shared, &mut self.writes, row)?.job(lease.key())?;
            self.jobs.push((job, lease.clone()));
        }
        Ok(())
    }

    fn load(&mut self, ids: Vec<i64>) -> Result<HashMap<i64, InstanceRow>> {
        let rows = self.tx.some_instances(ids)?;
        self.shared.definitions.preload(self.tx, &rows)?;
        Ok(rows.into_iter().map(|row| (row.id, row)).collect())
    }

    fn advance(&mut self, row: InstanceRow) -> Result<()> {
        self.move_on(row, &[], false)
    }

    /// An instance that `makes_way` takes no seat for its next steps, and joins the queue for one.
    fn move_on(&mut self, row: InstanceRow, finished: &[&Finished], makes_way: bool) -> Result<()> {
        let (now, workflow) = (self.tx.now, row.workflow.clone());
        let is_ours = !self.is_halted && [Reach::All, Reach::Only(row.id)].contains(&self.turn.reach);
        let mut instance = Instance::open(self.tx, self.shared, &mut self.writes, row)?;
        finished.iter().for_each(|finished| instance.finish(finished));
        instance.settle()?;
        for node in instance.progress.ready(instance.workflow()) {
            if !is_ours || makes_way || !self.seats.take(&workflow) {
                break;
            }
            let key @ AttemptKey { instance: id, number, .. } = instance.begin(node);
            let lease = LeaseRow {
                instance: id,
                node,
                number,
                workflow: workflow.clone(),
                worker: self.turn.worker.clone(),
                renewed_at: now,
                stopping: false,
                recovering: false,
                trace: None,
            };
            self.jobs.push((instance.job(key)?, lease));
        }
        instance.close(is_ours)
    }
}
