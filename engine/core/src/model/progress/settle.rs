//! Moves an instance on as far as it goes without a worker: along its flows, and through its timers.

use serde_json::json;

use super::{Halt, NodeProgress, Progress, State};
use crate::base::json::JsonText;
use crate::base::time::{Millis, Time};
use crate::model::{Action, Flow, Workflow};

/// What only a user's code can tell. `None` means that it is not known yet, and leaves the node undecided.
///
/// An answer depends only on values of completed steps, which never change. So it holds whenever it is applied.
pub trait Answers {
    /// Whether any of these flows into the node is taken.
    fn is_reached(&mut self, node: usize, flows: &[&Flow]) -> Option<Result<bool, String>>;

    /// The value of a formula, or the data of an `emit`.
    fn value(&mut self, node: usize) -> Option<Result<JsonText, String>>;
}

pub struct NoAnswers;

impl Answers for NoAnswers {
    fn is_reached(&mut self, _: usize, _: &[&Flow]) -> Option<Result<bool, String>> {
        None
    }

    fn value(&mut self, _: usize) -> Option<Result<JsonText, String>> {
        None
    }
}

/// What must be stored with the new progress.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Concluded(Conclusion),
    Emit { node: usize, data: JsonText },
}

/// An attempt that needed no worker.
#[derive(Clone, Debug, PartialEq)]
pub struct Conclusion {
    pub node: usize,
    pub number: u32,
    pub since: Time,
    pub end: Result<JsonText, String>,
}

const TICK: Millis = Millis(1);

impl Progress {
    /// Timers apply in the order of their times, however late they are noticed.
    pub fn settle(&mut self, workflow: &Workflow, answers: &mut dyn Answers, now: Time) -> Vec<Effect> {
        self.nodes.resize(workflow.nodes.len(), NodeProgress::default());
        let mut effects = Vec::new();
        let Some(deadline) = self.pending_deadline().filter(|deadline| *deadline <= now) else {
            self.advance_to(now, workflow, answers, &mut effects);
            return effects;
        };
        while let Some(timer) = self.next_timer(workflow).filter(|timer| *timer < deadline) {
            self.advance_to(timer, workflow, answers, &mut effects);
        }
        self.advance_to(deadline - TICK, workflow, answers, &mut effects);
        // What is left of evaluations and events takes no time of the instance's own.
        if self.has_node(|state| matches!(state, State::Ready | State::Delayed(_) | State::Running | State::Waiting(_)))
        {
            self.time_out(workflow);
        }
        effects
    }

    /// Follows the flows with no regard to timers. An evaluation does this on a copy, to learn what will be asked.
    pub fn follow_flows(&mut self, workflow: &Workflow, answers: &mut dyn Answers, now: Time) -> Vec<Effect> {
        let mut effects = Vec::new();
        // The nodes are in the order of their flows, so one pass is enough.
        for node in 0..self.nodes.len() {
            if self.halt.is_none() && matches!(self.state(node), State::Pending | State::Undecided) {
                effects.extend(self.arrive(workflow, node, answers, now));
            }
        }
        effects
    }

    fn advance_to(&mut self, now: Time, workflow: &Workflow, answers: &mut dyn Answers, effects: &mut Vec<Effect>) {
        loop {
            let due = (0..self.nodes.len()).filter_map(|node| Some((self.due_at(workflow, node)?, node)));
            let Some((_, node)) = due.filter(|(at, _)| *at <= now).min() else { break };
            match self.state(node) {
                State::Waiting(since) => {
                    let end = wait_end(workflow, node, since).expect("a wait that is due has an end").result;
                    effects.push(Effect::Concluded(self.conclude(workflow, node, since, end)));
                }
                _ => self.nodes[node].state = State::Ready,
            }
        }
        effects.extend(self.follow_flows(workflow, answers, now));
    }

    fn time_out(&mut self, workflow: &Workflow) {
        let timeout = workflow.timeout.unwrap_or_default();
        self.halt = match self.halt.take() {
            None => Some(Halt::TimedOut(format!("the workflow's timeout of {timeout} is up"))),
            Some(Halt::Failed(error)) => Some(Halt::TimedOut(error)),
            other => other,
        };
    }

    /// Decides a node whose flows have all arrived.
    fn arrive(&mut self, workflow: &Workflow, node: usize, answers: &mut dyn Answers, now: Time) -> Option<Effect> {
        let source = |flow: &Flow| flow.from.map_or(State::Completed, |from| self.state(from));
        let flows = &workflow.nodes[node].flows;
        if !flows.iter().all(|flow| matches!(source(flow), State::Completed | State::Skipped)) {
            return None;
        }
        let open: Vec<&Flow> = flows.iter().filter(|flow| source(flow) == State::Completed).collect();
        self.nodes[node].state = State::Undecided;
        let has_condition = open.iter().any(|flow| flow.when.is_some());
        let is_reached = if has_condition { answers.is_reached(node, &open)? } else { Ok(!open.is_empty()) };
        let end = match (is_reached, &workflow.nodes[node].action) {
            (Err(error), _) => Err(format!("a `when` on its way: {error}")),
            (Ok(false), _) => return self.enter(node, State::Skipped),
            (Ok(true), Action::Passthrough | Action::End) => return self.enter(node, State::Completed),
            (Ok(true), Action::Wait(_)) => return self.enter(node, State::Waiting(now)),
            (Ok(true), Action::Step { .. }) => return self.enter(node, State::Ready),
            (Ok(true), Action::Formula { .. }) => answers.value(node)?,
            (Ok(true), Action::Emit { .. }) => match answers.value(node)? {
                Ok(data) => {
                    self.nodes[node].state = State::Emitting;
                    return Some(Effect::Emit { node, data });
                }
                Err(error) => Err(error),
            },
        };
        Some(Effect::Concluded(self.conclude(workflow, node, now, end)))
    }

    fn enter(&mut self, node: usize, state: State) -> Option<Effect> {
        self.nodes[node].state = state;
        None
    }

    /// Ends a node that has no worker, such as a wait that is signalled, or an `emit` that is delivered.
    pub fn conclude(
        &mut self,
        workflow: &Workflow,
        node: usize,
        since: Time,
        end: Result<JsonText, String>,
    ) -> Conclusion {
        self.nodes[node].attempts += 1;
        match &end {
            Ok(_) => self.complete_attempt(node),
            Err(error) => self.fail(workflow, node, error),
        }
        Conclusion { node, number: self.nodes[node].attempts, since, end }
    }

    /// When time alone will move the node on.
    pub fn due_at(&self, workflow: &Workflow, node: usize) -> Option<Time> {
        match self.state(node) {
            State::Delayed(until) if self.may_go_on(workflow, node) => Some(until),
            State::Waiting(since) if self.halt.is_none() => wait_end(workflow, node, since).map(|end| end.at),
            _ => None,
        }
    }

    fn next_timer(&self, workflow: &Workflow) -> Option<Time> {
        (0..self.nodes.len()).filter_map(|node| self.due_at(workflow, node)).min()
    }

    /// The workflow's deadline, while it can still stop anything.
    fn pending_deadline(&self) -> Option<Time> {
        match self.halt {
            None | Some(Halt::Failed(_)) => self.deadline.map(Time),
            Some(_) => None,
        }
    }

    /// When an instance that is settled as of `now` must next be settled.
    pub fn wake_at(&self, workflow: &Workflow, now: Time) -> Option<Time> {
        let deadline = self.pending_deadline().filter(|deadline| *deadline > now);
        self.next_timer(workflow).into_iter().chain(deadline).min()
    }
}

/// When and how a wait ends if nobody signals it.
struct WaitEnd {
    at: Time,
    result: Result<JsonText, String>,
}

fn wait_end(workflow: &Workflow, node: usize, since: Time) -> Option<WaitEnd> {
    let node = &workflow.nodes[node];
    let length = if let Action::Wait(length) = node.action { length } else { None };
    match node.options.timeout.filter(|timeout| length.is_none_or(|length| *timeout < length)) {
        Some(timeout) => {
            Some(WaitEnd { at: since + timeout, result: Err(format!("timed out after {timeout} with no signal")) })
        }
        None => length.map(|length| WaitEnd { at: since + length, result: Ok(json!({}).into()) }),
    }
}
