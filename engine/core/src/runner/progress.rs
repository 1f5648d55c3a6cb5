//! How far an instance has come, and the rules that move it on. Nothing here touches the store or the clock.
//!
//! It is stored as JSON with each instance, so a new member needs a default and no name may change.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Result;
use crate::step::StepError;
use crate::store::Status;
use crate::time::Time;
use crate::workflow::{Action, Condition, OnError, Workflow};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// One for each node of the workflow, once a runner has seen the instance.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nodes: Vec<NodeProgress>,
    /// Why no further step begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    halt: Option<Halt>,
    /// When the workflow's `timeout` is up.
    #[serde(skip_serializing_if = "Option::is_none")]
    deadline: Option<i64>,
}

/// Its state, its attempts in all, and those of them that came before an operator's last `retry`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct NodeProgress(State, u32, u32);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Pending,
    /// It needs only a seat.
    Ready,
    /// It is tried again at that time.
    Delayed(#[serde(with = "Stored")] Time),
    Running,
    /// Parked since that time.
    Waiting(#[serde(with = "Stored")] Time),
    Completed,
    Skipped,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Halt {
    Failed(String),
    TimedOut(String),
    Cancelled,
    /// By that instance, under `overlap: replace`.
    Replaced(i64),
}

/// A time as a number, where a view would show text.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Time")]
struct Stored(i64);

/// The instance's data, which the rules read and add to.
pub trait Values {
    /// Whether a flow out of `from` is taken.
    fn holds(&mut self, from: Option<usize>, when: &Condition) -> Result<Result<bool, String>>;

    /// Does the work of a node that needs no worker.
    fn evaluate(&mut self, node: usize) -> Result<Result<Value, String>>;

    /// Records an attempt that needed no worker.
    fn record(&mut self, node: usize, number: u32, since: Time, end: Result<Value, String>);
}

impl Progress {
    pub fn state(&self, node: usize) -> State {
        self.nodes.get(node).map_or(State::Pending, |node| node.0)
    }

    fn all(&self, matches: impl Fn(State) -> bool) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(move |node| matches(self.state(*node)))
    }

    /// Does all that needs no worker. The nodes are in the order of their flows, so one pass is enough.
    pub fn settle(&mut self, workflow: &Workflow, values: &mut dyn Values, now: Time) -> Result<()> {
        self.nodes.resize(workflow.nodes.len(), NodeProgress::default());
        if let Some(timeout) = workflow.timeout.filter(|_| self.deadline.is_some_and(|deadline| deadline <= now.0)) {
            self.halt = match self.halt.take() {
                None => Some(Halt::TimedOut(format!("the workflow's timeout of {timeout} is up"))),
                Some(Halt::Failed(error)) => Some(Halt::TimedOut(error)),
                other => other,
            };
        }
        for node in 0..self.nodes.len() {
            match self.state(node) {
                State::Delayed(until) if until <= now => self.nodes[node].0 = State::Ready,
                State::Pending if self.halt.is_none() => self.arrive(workflow, node, values, now)?,
                State::Waiting(since) if self.halt.is_none() => {
                    if let Some((_, end)) = wait_end(workflow, node, since).filter(|(at, _)| *at <= now) {
                        self.conclude(workflow, node, values, since, end);
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn arrive(&mut self, workflow: &Workflow, node: usize, values: &mut dyn Values, now: Time) -> Result<()> {
        let flows = &workflow.nodes[node].flows;
        let source = |from: Option<usize>| from.map_or(State::Completed, |from| self.state(from));
        if !flows.iter().all(|flow| matches!(source(flow.from), State::Completed | State::Skipped)) {
            return Ok(());
        }
        let mut is_reached: Result<bool, String> = Ok(false);
        for flow in flows.iter().filter(|flow| source(flow.from) == State::Completed) {
            let is_taken = flow.when.as_ref().map_or(Ok(Ok(true)), |when| values.holds(flow.from, when))?;
            is_reached = is_reached.and_then(|is_reached| Ok(is_taken? || is_reached));
        }
        match (is_reached, &workflow.nodes[node].action) {
            (Err(error), _) => self.conclude(workflow, node, values, now, Err(format!("a `when` on its way: {error}"))),
            (Ok(false), _) => self.nodes[node].0 = State::Skipped,
            (_, Action::Passthrough | Action::End) => self.nodes[node].0 = State::Completed,
            (_, Action::Wait(_)) => self.nodes[node].0 = State::Waiting(now),
            (_, Action::Step { .. }) => self.nodes[node].0 = State::Ready,
            (_, Action::Formula { .. } | Action::Emit { .. }) => {
                let end = values.evaluate(node)?;
                self.conclude(workflow, node, values, now, end);
            }
        }
        Ok(())
    }

    /// Ends a node that has no worker, such as a wait that is signalled.
    pub fn conclude(
        &mut self,
        workflow: &Workflow,
        node: usize,
        values: &mut dyn Values,
        since: Time,
        end: Result<Value, String>,
    ) {
        self.nodes[node].1 += 1;
        match &end {
            Ok(_) => self.complete(node),
            Err(error) => self.fail(workflow, node, error),
        }
        values.record(node, self.nodes[node].1, since, end);
    }

    pub fn complete(&mut self, node: usize) {
        self.nodes[node].0 = State::Completed;
    }

    fn fail(&mut self, workflow: &Workflow, node: usize, error: &str) {
        self.nodes[node].0 = State::Failed;
        self.halt.get_or_insert_with(|| Halt::Failed(format!("step `{}`: {error}", workflow.nodes[node].id)));
    }

    /// After an attempt that did not complete.
    pub fn fall_short(&mut self, workflow: &Workflow, node: usize, error: &StepError, now: Time) {
        let retry = workflow.nodes[node].options.retry.filter(|_| error.retryable && self.may_go_on(workflow, node));
        match retry.and_then(|retry| retry.delay_after(self.tries(node), error.retry_after)) {
            _ if self.must_stop(workflow, node) => self.nodes[node].0 = State::Cancelled,
            Some(delay) => self.nodes[node].0 = State::Delayed(now + delay),
            None => self.fail(workflow, node, &error.message),
        }
    }

    /// The steps that could begin now, in order.
    pub fn ready(&self, workflow: &Workflow) -> Vec<usize> {
        let group = |node: usize| workflow.nodes[node].options.group;
        let mut room: Vec<_> = workflow.groups.iter().map(|group| group.concurrency.unwrap_or(u32::MAX)).collect();
        let mut take_room = |node| {
            let room = group(node).map(|group| &mut room[group]);
            room.is_none_or(|room| std::mem::replace(room, room.saturating_sub(1)) > 0)
        };
        self.all(|state| state == State::Running).for_each(|node| _ = take_room(node));
        self.all(|state| state == State::Ready)
            .filter(|node| self.may_go_on(workflow, *node) && take_room(*node))
            .collect()
    }

    /// Gives the attempt's number.
    pub fn begin(&mut self, node: usize) -> u32 {
        let NodeProgress(state, attempts, _) = &mut self.nodes[node];
        (*state, *attempts) = (State::Running, *attempts + 1);
        *attempts
    }

    /// Attempts since an operator's last `retry`.
    pub fn tries(&self, node: usize) -> u32 {
        self.nodes[node].1 - self.nodes[node].2
    }

    /// The rule of the node's group, if one of the group has failed.
    fn group_rule(&self, workflow: &Workflow, node: usize) -> Option<OnError> {
        let group = workflow.nodes[node].options.group?;
        let mut failed = self.all(|state| state == State::Failed);
        failed.any(|other| workflow.nodes[other].options.group == Some(group)).then(|| workflow.groups[group].on_error)
    }

    fn may_go_on(&self, workflow: &Workflow, node: usize) -> bool {
        match self.halt {
            None => true,
            Some(Halt::Failed(_)) => self.group_rule(workflow, node) == Some(OnError::WaitAll),
            Some(_) => false,
        }
    }

    /// Whether an attempt of the node that is running must be stopped.
    pub fn must_stop(&self, workflow: &Workflow, node: usize) -> bool {
        match self.halt {
            None => false,
            Some(Halt::Failed(_)) => self.group_rule(workflow, node) == Some(OnError::FailFast),
            Some(_) => true,
        }
    }

    /// Why steps are being stopped.
    pub fn stop_reason(&self) -> &str {
        match &self.halt {
            Some(Halt::Cancelled) => "the instance was cancelled",
            Some(Halt::Replaced(_)) => "a later slot replaced the instance",
            Some(Halt::TimedOut(_)) => "the workflow's timeout is up",
            _ => "another step of its group failed",
        }
    }

    pub fn cancel(&mut self, replaced_by: Option<i64>) {
        self.halt = Some(replaced_by.map_or(Halt::Cancelled, Halt::Replaced));
    }

    pub fn is_halted(&self) -> bool {
        self.halt.is_some()
    }

    /// After an operator's `retry`: what has completed stays so, and the rest gets its attempts and its time anew.
    pub fn resume(&mut self) {
        (self.halt, self.deadline) = (None, None);
        for NodeProgress(state, attempts, earlier) in &mut self.nodes {
            if matches!(state, State::Failed | State::Cancelled) {
                (*state, *earlier) = (State::Pending, *attempts);
            }
        }
    }

    /// Gives the status, and why an instance failed or was replaced. Once it has ended, nothing is left waiting.
    pub fn sum_up(&mut self, workflow: &Workflow, now: Time) -> (Status, Option<String>) {
        let is_under_way = |node| match self.state(node) {
            State::Running => true,
            State::Ready | State::Delayed(_) => self.may_go_on(workflow, node),
            _ => false,
        };
        let has_begun = self.nodes.iter().any(|node| node.1 > 0 || matches!(node.0, State::Waiting(_)));
        let open = match self.halt {
            _ if (0..self.nodes.len()).any(is_under_way) => {
                Some(if has_begun { Status::Running } else { Status::Queued })
            }
            None => self.all(|state| matches!(state, State::Waiting(_))).next().map(|_| Status::Waiting),
            Some(_) => None,
        };
        if let Some(status) = open {
            self.deadline = self.deadline.or(workflow.timeout.filter(|_| has_begun).map(|timeout| (now + timeout).0));
            return (status, None);
        }
        for NodeProgress(state, ..) in &mut self.nodes {
            if matches!(state, State::Ready | State::Delayed(_) | State::Waiting(_)) {
                *state = State::Cancelled;
            }
        }
        match &self.halt {
            None => (Status::Completed, None),
            Some(Halt::Cancelled) => (Status::Cancelled, None),
            Some(Halt::Replaced(by)) => (Status::Cancelled, Some(format!("replaced by instance {by}"))),
            Some(Halt::Failed(error) | Halt::TimedOut(error)) => (Status::Failed, Some(error.clone())),
        }
    }

    /// When time alone will move the node on.
    pub fn due_at(&self, workflow: &Workflow, node: usize) -> Option<Time> {
        match self.state(node) {
            State::Delayed(until) if self.may_go_on(workflow, node) => Some(until),
            State::Waiting(since) if self.halt.is_none() => wait_end(workflow, node, since).map(|(at, _)| at),
            _ => None,
        }
    }

    pub fn wake_at(&self, workflow: &Workflow) -> Option<Time> {
        let deadline = self.deadline.map(Time).filter(|_| matches!(self.halt, None | Some(Halt::Failed(_))));
        (0..self.nodes.len()).filter_map(|node| self.due_at(workflow, node)).chain(deadline).min()
    }
}

/// When and how a wait ends if nobody signals it.
fn wait_end(workflow: &Workflow, node: usize, since: Time) -> Option<(Time, Result<Value, String>)> {
    let node = &workflow.nodes[node];
    let length = if let Action::Wait(length) = node.action { length } else { None };
    match node.options.timeout.filter(|timeout| length.is_none_or(|length| *timeout < length)) {
        Some(timeout) => Some((since + timeout, Err(format!("timed out after {timeout} with no signal")))),
        None => length.map(|length| (since + length, Ok(json!({})))),
    }
}
