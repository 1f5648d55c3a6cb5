//! Fetches what a task reads of its instance: earlier steps' values, and `previous`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::instance::Instance;
use crate::base::json::JsonText;
use crate::extend::step::{Scope, StepValue};
use crate::model::{Action, Visibility};
use crate::store::{InstanceRow, SuccessRow, Tx};
use crate::{Error, Result};

/// How long a task waits for a store that is away, before it gives up.
const STORE_TIMEOUT: Duration = Duration::from_secs(30);
const STORE_RETRY: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct ScopeReader {
    pub shared: Arc<Shared>,
    pub instance: Arc<Instance>,
    pub stop: CancellationToken,
}

impl ScopeReader {
    /// With no steps' values.
    pub async fn scope(&self) -> Result<Scope> {
        let row = &self.instance.row;
        let workflow = self.instance.workflow();
        let previous = if workflow.names_previous {
            let instance = self.instance.clone();
            self.read(move |tx| previous(tx, &instance.row)).await?
        } else {
            Value::Null.into()
        };
        let slot = row.slot.map(|slot| row.on_its_clock(slot));
        let created_at = row.on_its_clock(row.created_at);
        let mut variables = workflow.variables.clone();
        for name in workflow.slot_variables() {
            variables.insert(name.into(), slot.unwrap_or(created_at).to_string().into());
        }
        variables.extend(row.data.0.clone());
        variables.extend(workflow.constants.clone());
        Ok(Scope {
            instance: row.id,
            slot,
            created_at,
            data: row.data.0.clone(),
            variables,
            steps: Vec::new(),
            previous: previous.into(),
            secrets: self.shared.secrets.clone(),
        })
    }

    /// The nodes that lead to this one, in order.
    pub fn earlier(&self, node: usize) -> Vec<usize> {
        let ancestors = self.instance.workflow().ancestors(node);
        (0..node).filter(|other| ancestors[*other]).collect()
    }

    /// The nodes whose values a node's action may read.
    pub fn read_by(&self, node: usize) -> Vec<usize> {
        let nodes = &self.instance.workflow().nodes;
        let sees_hidden = matches!(nodes[node].action, Action::Formula { .. });
        let mut read = nodes[node].reads.clone().unwrap_or_else(|| self.earlier(node));
        read.retain(|other| sees_hidden || nodes[*other].options.role != Visibility::Hidden);
        read
    }

    pub fn has_value(&self, node: usize) -> bool {
        self.instance.progress.has_value(self.instance.workflow(), node)
    }

    /// Of those of the nodes that have one.
    pub async fn values(&self, mut nodes: Vec<usize>) -> Result<HashMap<usize, StepValue>> {
        nodes.retain(|node| self.has_value(*node));
        if nodes.is_empty() {
            return Ok(HashMap::new());
        }
        let id = self.instance.row.id;
        let values = self.read(move |tx| tx.values(id, &nodes)).await?;
        Ok(values.into_iter().map(|(node, value)| (node, value.into())).collect())
    }

    /// As a [`Scope`] has them.
    pub fn named(&self, nodes: &[usize], values: &HashMap<usize, StepValue>) -> Vec<(String, StepValue)> {
        let all = &self.instance.workflow().nodes;
        nodes.iter().filter_map(|node| Some((all[*node].id.clone(), values.get(node)?.clone()))).collect()
    }

    /// A store that is away for a moment is no reason to fail a task.
    async fn read<T: Send + 'static>(
        &self,
        query: impl Fn(&mut Tx<'_>) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        let began = Instant::now();
        loop {
            match self.shared.store.read(query.clone()).await {
                Err(Error::Store(_)) if began.elapsed() < STORE_TIMEOUT && !self.stop.is_cancelled() => {
                    tokio::time::sleep(STORE_RETRY).await;
                }
                answer => return answer,
            }
        }
    }
}

fn previous(tx: &mut Tx<'_>, row: &InstanceRow) -> Result<JsonText> {
    let mut kept = Vec::from_iter(tx.success_before(row)?);
    tx.fill_results(&mut kept)?;
    let is_earlier = |success: &SuccessRow| {
        success.rank().0 < row.slot_or_start().at || (row.backfill == 0 && success.instance < row.id)
    };
    let pruned = tx.pruned_success(&row.workflow, &row.tenant)?.filter(is_earlier);
    let success = match kept.into_iter().map(SuccessRow::from).chain(pruned).max_by_key(SuccessRow::rank) {
        Some(SuccessRow { slot, result, .. }) => {
            JsonText::from(json!({"slot": slot})).with_members([("result", result.unwrap_or(Value::Null.into()))])
        }
        None => Value::Null.into(),
    };
    Ok(JsonText::from(json!({"slot": row.previous_slot})).with_members([("success", success)]))
}
