//! A checked workflow, whatever format it was written in.
//!
//! These types are stored as JSON with each version, so a new member needs a default and no name may change.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Alert, Start};
use crate::base::time::Millis;

pub type Data = Map<String, Value>;

/// The tenant that a shared workflow's slots start in.
pub const DEFAULT_TENANT: &str = "default";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workflow {
    pub id: String,
    /// The name of the `Format` that read it.
    pub format: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub variables: Data,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub constants: Data,
    /// Instances at once; the rest queue.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<u32>,
    /// From an instance's first step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Millis>,
    /// `None` follows the site's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alert: Option<Alert>,
    /// Failures in a row that disable it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause_after: Option<u32>,
    /// The label or the name of the servers that run its steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs_on: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub names_previous: bool,
    pub triggers: Vec<Trigger>,
    /// The steps, each after all that flow into it.
    pub nodes: Vec<Node>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Group>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trigger {
    pub id: String,
    pub start: Start,
    /// As the list shows it. It is kept so that the list still can when the plugin is gone.
    pub text: String,
    /// The schedule in plain words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub words: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub id: String,
    pub action: Action,
    /// The flows into it.
    pub flows: Vec<Flow>,
    /// The nodes whose values its action reads, or `None` for all that lead to it.
    #[serde(default)]
    pub reads: Option<Vec<usize>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: NodeOptions,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeOptions {
    pub label: Option<String>,
    pub timeout: Option<Millis>,
    pub retry: Option<Retry>,
    /// An index into [`Workflow::groups`].
    pub group: Option<usize>,
    pub role: Visibility,
    /// In place of the workflow's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs_on: Option<String>,
}

/// Who gets to see a node's value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    /// Later steps see it, and the last such value is the instance's result.
    #[default]
    Main,
    /// Later steps see it, but it is never the result.
    Side,
    /// A node that the format added: only its own flows and formulas see it.
    Hidden,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Passthrough,
    End,
    /// Parks until it is signalled, or for that long.
    Wait(Option<Millis>),
    /// Starts the workflows that listen for the event. The node completes in the transaction that starts them.
    Emit {
        event: String,
        /// Its texts are templates.
        data: Value,
    },
    /// A value that the workflow's format works out at once, with `Format::evaluate`.
    Formula {
        kind: String,
        formula: Value,
    },
    /// Work done by a `StepType`.
    Step {
        kind: String,
        config: Value,
    },
}

impl Action {
    pub fn gives_value(&self) -> bool {
        !matches!(self, Self::Passthrough | Self::End)
    }

    /// The node's `type`.
    pub fn kind(&self) -> &str {
        match self {
            Self::Passthrough => "passthrough",
            Self::End => "end",
            Self::Wait(_) => "wait",
            Self::Emit { .. } => "emit",
            Self::Formula { kind, .. } | Self::Step { kind, .. } => kind,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flow {
    /// An index into [`Workflow::nodes`], or `None` for the start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Expression(String),
    /// The node that the flow leaves gave this value.
    Gave(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retry {
    /// In all, the first included.
    pub attempts: u32,
    pub delay: Millis,
    pub backoff: Backoff,
    pub max_delay: Millis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backoff {
    Fixed,
    /// Doubles each time.
    Exponential,
}

impl Retry {
    /// The wait after that many failed attempts, or `None` if they were all that is allowed. `asked` is the wait
    /// that the last failure asked for.
    pub fn delay_after(&self, attempts: u32, asked: Millis) -> Option<Millis> {
        let factor = if self.backoff == Backoff::Fixed { 1 } else { 2_i64.saturating_pow(attempts.saturating_sub(1)) };
        let own = Millis(self.delay.0.saturating_mul(factor));
        (attempts < self.attempts).then(|| own.max(asked).min(self.max_delay))
    }
}

/// Steps that run side by side under a rule of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    /// Steps at once.
    pub concurrency: Option<u32>,
    pub on_error: OnError,
}

/// What a step's failure does to the rest of its group. Outside a group, running steps finish and no other begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnError {
    /// Those that run are stopped.
    FailFast,
    /// All run to their end, also those that have not begun.
    WaitAll,
}

impl Workflow {
    pub fn node(&self, id: &str) -> Option<usize> {
        self.nodes.iter().position(|node| node.id == id)
    }

    /// For each node, whether a chain of flows leads from it to `node`.
    pub fn ancestors(&self, node: usize) -> Vec<bool> {
        let mut found = vec![false; self.nodes.len()];
        for index in (0..=node).rev() {
            if index == node || found[index] {
                self.nodes[index].flows.iter().filter_map(|flow| flow.from).for_each(|from| found[from] = true);
            }
        }
        found
    }

    /// All that its `runs_on` settings name, sorted.
    pub fn labels(&self) -> Vec<String> {
        let own = self.nodes.iter().filter_map(|node| node.options.runs_on.as_ref());
        own.chain(&self.runs_on).cloned().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// The trigger that an event starts.
    pub fn listener(&self) -> Option<(&Trigger, &str)> {
        self.triggers.iter().find_map(|trigger| Some((trigger, trigger.start.event()?)))
    }

    pub fn slot_variables(&self) -> impl Iterator<Item = &str> {
        self.triggers.iter().filter_map(|trigger| trigger.start.slot_variable.as_deref())
    }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
