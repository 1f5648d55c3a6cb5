use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::runner::State;
use crate::step::{Kept, Mask};
use crate::store::record::words;
use crate::store::{AT_ONCE, AttemptOutcome, AttemptRow, InstanceRow, Origin, Status};
use crate::time::{Slot, Time};
use crate::workflow::{Data, Role, Workflow};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct InstanceView {
    pub id: i64,
    pub workflow: String,
    pub version: i64,
    pub tenant: String,
    pub status: Status,
    pub trigger: Option<String>,
    pub origin: Origin,
    /// The instance that emitted its event, or that its alert is about.
    pub parent: Option<i64>,
    /// `null` unless a slot started it.
    pub slot: Option<Slot>,
    /// The start data.
    #[schema(value_type = Object)]
    pub data: Data,
    pub created_at: Time,
    /// The end of its jitter.
    pub not_before: Option<Time>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub result: Option<Value>,
    pub error: Option<String>,
}

impl InstanceView {
    pub(crate) fn new(row: InstanceRow, mask: &Mask) -> Self {
        Self {
            slot: row.slot.map(|slot| row.on_its_clock(slot)),
            id: row.id,
            workflow: row.workflow,
            version: row.version,
            tenant: row.tenant,
            status: row.status,
            trigger: row.trigger,
            origin: row.origin,
            parent: row.parent,
            not_before: Some(row.not_before).filter(|at| *at != AT_ONCE),
            data: row.data.0.into_iter().map(|(name, value)| (name, mask.value(value))).collect(),
            created_at: row.created_at,
            started_at: row.started_at,
            ended_at: row.ended_at,
            result: row.result.map(|result| mask.value(result.0)),
            error: row.error,
        }
    }
}

/// An instance with its steps.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct InstanceDetail {
    #[serde(flatten)]
    pub instance: InstanceView,
    pub steps: Vec<StepView>,
}

words! {
    StepStatus {
        Pending = "pending",
        /// It waits for a seat, or for its retry's delay.
        Ready = "ready",
        Running = "running",
        Waiting = "waiting",
        Completed = "completed",
        Skipped = "skipped",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct StepView {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub label: Option<String>,
    pub status: StepStatus,
    /// What its last attempt gave.
    pub value: Option<Value>,
    /// When its retry begins, or its wait ends.
    pub due_at: Option<Time>,
    pub attempts: Vec<AttemptView>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct AttemptView {
    pub number: u32,
    pub outcome: AttemptOutcome,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub error: Option<String>,
    #[serde(serialize_with = "Kept::as_text")]
    #[schema(value_type = String)]
    pub stdout: Kept,
    #[serde(serialize_with = "Kept::as_text")]
    #[schema(value_type = String)]
    pub stderr: Kept,
    /// Its output is older than `keep_output`, and gone.
    pub pruned: bool,
}

impl InstanceDetail {
    pub(crate) fn new(row: InstanceRow, workflow: &Workflow, attempts: Vec<AttemptRow>, mask: &Mask) -> Self {
        let progress = &row.progress.0;
        let step = |(index, node): (usize, &crate::workflow::Node)| StepView {
            id: node.id.clone(),
            kind: node.action.kind().into(),
            label: node.options.label.clone(),
            status: progress.state(index).into(),
            value: None,
            due_at: progress.due_at(workflow, index),
            attempts: Vec::new(),
        };
        let mut steps: Vec<_> = workflow.nodes.iter().enumerate().map(step).collect();
        for AttemptRow { node, number, outcome, started_at, ended_at, pruned, error, value, output, .. } in attempts {
            let crate::step::Captured { stdout, stderr } = output.unwrap_or_default().0;
            steps[node].value = value.map(|value| mask.value(value.0));
            steps[node].attempts.push(AttemptView {
                number,
                outcome,
                started_at,
                ended_at,
                error,
                stdout,
                stderr,
                pruned,
            });
        }
        let mut roles = workflow.nodes.iter().map(|node| node.options.role);
        steps.retain(|step| roles.next() != Some(Role::Hidden) || step.status == StepStatus::Failed);
        Self { instance: InstanceView::new(row, mask), steps }
    }
}

impl From<State> for StepStatus {
    fn from(state: State) -> Self {
        match state {
            State::Pending => Self::Pending,
            State::Ready | State::Delayed(_) => Self::Ready,
            State::Running => Self::Running,
            State::Waiting(_) => Self::Waiting,
            State::Completed => Self::Completed,
            State::Skipped => Self::Skipped,
            State::Failed => Self::Failed,
            State::Cancelled => Self::Cancelled,
        }
    }
}
