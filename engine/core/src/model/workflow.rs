//! A checked workflow, whatever format it was written in.
//!
//! These types are stored as JSON with each version, so a new member needs a default and no name may change.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Action, Alert, EVENT_START, Inputs, Node, PLAIN_START, Parallel, Start};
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
    /// Sorted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub variables: Data,
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub constants: Data,
    #[serde(skip_serializing_if = "Inputs::is_empty")]
    pub inputs: Inputs,
    /// An instance holds a seat in each. Sorted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<String>,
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
    /// That of its defaults, for the instances of triggers that have no zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_timezone: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub names_previous: bool,
    pub triggers: Vec<Trigger>,
    /// The steps, each after all that flow into it. A group's own follow it, and those of a `finally` come last.
    pub nodes: Vec<Node>,
    #[serde(rename = "groups", skip_serializing_if = "Vec::is_empty")]
    pub parallels: Vec<Parallel>,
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
    /// The names in the start data that its type gives.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub start_data: Vec<String>,
}

impl Workflow {
    /// For one that is kept among thousands. Room for four nodes and four triggers is most of a small one's size.
    pub(crate) fn shrunk(mut self) -> Self {
        self.triggers.shrink_to_fit();
        self.nodes.shrink_to_fit();
        self
    }

    pub fn node(&self, id: &str) -> Option<usize> {
        self.nodes.iter().position(|node| node.id == id)
    }

    /// With those in the bodies of its loops.
    pub fn all_nodes(&self) -> Vec<&Node> {
        let mut all: Vec<_> = self.nodes.iter().collect();
        let mut next = 0;
        while let Some(node) = all.get(next) {
            if let Action::Loop(it) = &node.action {
                all.extend(&it.body);
            }
            next += 1;
        }
        all
    }

    pub fn called_workflows(&self) -> impl Iterator<Item = (&Node, &str)> {
        self.all_nodes().into_iter().filter_map(|node| match &node.action {
            Action::Call(call) => Some((node, call.workflow.as_str())),
            _ => None,
        })
    }

    /// Those that it calls, follows or waits for, each after the id of the node that names it.
    pub fn named_workflows(&self) -> Vec<(&str, &str)> {
        let mut named: Vec<_> = self.called_workflows().map(|(node, id)| (node.id.as_str(), id)).collect();
        named.extend(self.triggers.iter().filter_map(|trigger| Some((trigger.id.as_str(), trigger.start.followed()?))));
        for node in self.all_nodes() {
            if let Action::Upstream(upstream) = &node.action {
                named.extend(upstream.workflows.iter().map(|id| (node.id.as_str(), id.as_str())));
            }
        }
        named
    }

    /// Sorted.
    pub fn all_pools(&self) -> Vec<&str> {
        let of_nodes = self.all_nodes().into_iter().flat_map(|node| &node.options.pools);
        of_nodes.chain(&self.pools).map(String::as_str).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// The workflow as a part of it runs: a loop's item, or an alert's message.
    pub fn with_nodes(&self, nodes: Vec<Node>) -> Self {
        Self { nodes, pools: Vec::new(), timeout: None, pause_after: None, ..self.clone() }
    }

    /// The zone of the trigger with that id, or else of the first that names one, or else of its defaults.
    pub fn timezone(&self, trigger: Option<&str>) -> Option<&str> {
        let own = match self.triggers.iter().find(|it| Some(it.id.as_str()) == trigger) {
            Some(trigger) => trigger.start.timezone.as_deref(),
            None => self.triggers.iter().find_map(|it| it.start.timezone.as_deref()),
        };
        own.or(self.default_timezone.as_deref())
    }

    /// Whether start data of this name has a meaning in it.
    pub fn declares(&self, name: &str) -> bool {
        self.variables.contains_key(name)
            || self.inputs.get(name).is_some()
            || self.given_by_starts().any(|it| it == name)
    }

    /// All that its `runs_on` settings name, sorted.
    pub fn labels(&self) -> Vec<String> {
        let own = self.all_nodes().into_iter().filter_map(|node| node.options.runs_on.as_ref());
        own.chain(&self.runs_on).cloned().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// The trigger that an event starts.
    pub fn listener(&self, event: &str) -> Option<&Trigger> {
        self.triggers.iter().find(|trigger| trigger.start.event() == Some(event))
    }

    /// The trigger that a start by hand counts as, if any does.
    pub fn trigger_by_hand(&self) -> Option<&Trigger> {
        let of_type = |kind| self.triggers.iter().find(|trigger| trigger.start.kind == kind);
        of_type(PLAIN_START).or(of_type(EVENT_START))
    }

    /// The names of all start data that its start nodes bring.
    pub fn given_by_starts(&self) -> impl Iterator<Item = &str> {
        self.slot_variables().chain(self.triggers.iter().flat_map(|trigger| &trigger.start_data).map(String::as_str))
    }

    pub fn slot_variables(&self) -> impl Iterator<Item = &str> {
        self.triggers.iter().filter_map(|trigger| trigger.start.slot_variable.as_deref())
    }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
