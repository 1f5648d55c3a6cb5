//! What an instance's steps gave, fetched only when something reads it.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::progress::Values;
use super::{Lineage, Shared};
use crate::step::{Scope, steps_read};
use crate::store::{AttemptOutcome, AttemptRow, InstanceRow, Json, SuccessRow, Tx};
use crate::time::Time;
use crate::workflow::{Action, Condition, Role, Workflow};
use crate::{Result, limits};

pub struct Reader<'a, 't> {
    pub tx: &'a mut Tx<'t>,
    pub shared: &'a Shared,
    pub workflow: &'a Workflow,
    pub row: &'a InstanceRow,
    /// `None` for a node that gave no value.
    pub known: &'a mut HashMap<usize, Option<Value>>,
    pub attempts: &'a mut Vec<AttemptRow>,
}

impl Reader<'_, '_> {
    fn fetch(&mut self, nodes: &[usize]) -> Result<()> {
        let has_value = |node: usize| !matches!(self.workflow.nodes[node].action, Action::Passthrough | Action::End);
        let unknown: Vec<_> =
            nodes.iter().copied().filter(|node| has_value(*node) && !self.known.contains_key(node)).collect();
        if !unknown.is_empty() {
            self.known.extend(unknown.iter().map(|node| (*node, None)));
            self.known.extend(self.tx.values(self.row.id, &unknown)?.into_iter().map(|(node, it)| (node, Some(it.0))));
        }
        Ok(())
    }

    pub fn value(&mut self, node: usize) -> Result<Option<&Value>> {
        self.fetch(&[node])?;
        Ok(self.known.get(&node).and_then(Option::as_ref))
    }

    fn earlier(&self, node: usize) -> impl Iterator<Item = usize> + use<> {
        self.workflow
            .ancestors(node)
            .into_iter()
            .enumerate()
            .filter_map(|(node, is_earlier)| is_earlier.then_some(node))
    }

    /// What a node's action sees.
    pub fn scope_of(&mut self, node: usize) -> Result<Scope> {
        let nodes = &self.workflow.nodes;
        let sees_hidden = matches!(nodes[node].action, Action::Formula { .. });
        let mut read = nodes[node].reads.clone().unwrap_or_else(|| self.earlier(node).collect());
        read.retain(|other| sees_hidden || nodes[*other].options.role != Role::Hidden);
        self.scope(&read)
    }

    fn scope(&mut self, nodes: &[usize]) -> Result<Scope> {
        self.fetch(nodes)?;
        let previous = if self.workflow.names_previous { self.previous()? } else { Value::Null };
        let (row, workflow) = (self.row, self.workflow);
        let value = |node: &usize| Some((workflow.nodes[*node].id.clone(), self.known.get(node)?.clone()?));
        let (slot, created_at) = (row.slot.map(|slot| row.on_its_clock(slot)), row.on_its_clock(row.created_at));
        let times = workflow.slot_variables().map(|name| (name.into(), slot.unwrap_or(created_at).to_string().into()));
        let variables = workflow.variables.clone().into_iter().chain(times).chain(row.data.0.clone());
        Ok(Scope {
            instance: row.id,
            slot,
            created_at,
            data: row.data.0.clone(),
            variables: variables.chain(workflow.constants.clone()).collect(),
            steps: nodes.iter().filter_map(value).collect(),
            previous,
            secrets: self.shared.secrets.clone(),
        })
    }

    fn previous(&mut self) -> Result<Value> {
        // A backfill's instances are made out of order, so they count by their slots alone.
        let (row, is_backfill) = (self.row, self.row.backfill > 0);
        let made_before = if is_backfill { None } else { self.tx.completed_before(row)? };
        let kept = made_before.into_iter().chain(self.tx.completed_for_earlier_slot(row)?).map(SuccessRow::from);
        let is_earlier =
            |it: &SuccessRow| it.rank().0 < row.slot_or_start().at || (!is_backfill && it.instance < row.id);
        let pruned = self.tx.pruned_success(&row.workflow, &row.tenant)?.filter(is_earlier);
        let success = kept.chain(pruned).max_by_key(SuccessRow::rank);
        let success = success.map(|it| json!({"slot": it.slot, "result": it.result.map(|result| result.0)}));
        Ok(json!({"slot": self.row.previous_slot, "success": success}))
    }

    fn emit(&mut self, node: usize, event: &str, data: &Value) -> Result<Result<Value, String>> {
        let (lineage, most) = (Lineage::after(self.row), limits::CHAIN);
        if lineage.depth >= most {
            return Ok(Err(format!("`{event}` would make a chain of more than {most} instances; do its events loop?")));
        }
        let data = self.scope_of(node)?.render_leaves(data.clone()).map_err(|error| error.message);
        // Start data is stored and shown, so it must hold no secret.
        let data = data.map(|data| self.shared.secrets.mask_value(data)).and_then(|data| {
            limits::to_json(&data, limits::DATA_BYTES).map_err(|why| format!("its `data` {why}"))?;
            if let Value::Object(data) = data { Ok(data) } else { Err("its `data` is not a mapping".into()) }
        });
        Ok(match data {
            Ok(data) => Ok(json!(super::emit(self.tx, self.shared, event, &data, Some(&self.row.tenant), lineage)?)),
            Err(why) => Err(self.shared.secrets.mask(&why)),
        })
    }
}

impl Values for Reader<'_, '_> {
    fn holds(&mut self, from: Option<usize>, when: &Condition) -> Result<Result<bool, String>> {
        let expression = match (when, from) {
            (Condition::Gave(value), Some(from)) => return Ok(Ok(self.value(from)? == Some(value))),
            (Condition::Gave(_), None) => return Ok(Ok(false)),
            (Condition::Expression(expression), _) => expression,
        };
        let read: Vec<_> = match steps_read(expression) {
            Some(ids) => ids.iter().filter_map(|id| self.workflow.node(id)).collect(),
            None => from.into_iter().flat_map(|from| self.earlier(from).chain([from])).collect(),
        };
        Ok(self.scope(&read)?.holds(expression).map_err(|error| self.shared.secrets.mask(&error)))
    }

    fn evaluate(&mut self, node: usize) -> Result<Result<Value, String>> {
        let (format, action) = (self.shared.registry.format(&self.workflow.format), &self.workflow.nodes[node].action);
        if let Action::Emit { event, data } = action {
            return self.emit(node, event, data);
        }
        let (Some(format), Action::Formula { kind, formula }) = (format, action) else {
            return Ok(Err(format!("this build cannot run `{}`", action.kind())));
        };
        let fits = |value: Value| limits::to_json(&value, limits::VALUE_BYTES).map(|_| value);
        let value = format.evaluate(kind, formula, &self.scope_of(node)?);
        Ok(value.and_then(|value| fits(value).map_err(|why| format!("its value {why}"))))
    }

    fn record(&mut self, node: usize, number: u32, since: Time, end: Result<Value, String>) {
        self.known.insert(node, end.clone().ok());
        self.attempts.push(AttemptRow {
            instance: self.row.id,
            node,
            number,
            outcome: if end.is_ok() { AttemptOutcome::Completed } else { AttemptOutcome::Failed },
            started_at: since,
            ended_at: Some(self.tx.now),
            pruned: false,
            error: end.as_ref().err().cloned(),
            value: end.ok().map(Json),
            output: None,
        });
    }
}
