//! The versions that instances run, kept parsed. A version never changes, so nothing here goes stale.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::check::MESSAGE_RETRY;
use crate::extend::Registry;
use crate::extend::step::{secrets_in_expression, secrets_in_leaves};
use crate::model::{Action, Approval, Call, Condition, Flow, Node, NodeOptions, Workflow};
use crate::store::{ALERT_MESSAGE, Cell, Column, DefinitionRow, InstanceRow, Json, Tx};
use crate::{Error, Result};

/// Of the JSON of one generation. Parsed, they take a few times as much.
const MOST_BYTES: usize = 1024 * 1024;

pub struct Definition {
    pub workflow: Workflow,
    pub file: PathBuf,
    /// Its instances have rows about their seats, approvals or upstreams.
    pub has_holdings: bool,
    secrets: OnceLock<BTreeSet<String>>,
}

impl Definition {
    fn new(workflow: Workflow, file: PathBuf) -> Self {
        let holds = |node: &Node| {
            !node.options.pools.is_empty() || matches!(node.action, Action::Approval(_) | Action::Upstream(_))
        };
        let has_holdings = !workflow.pools.is_empty() || workflow.nodes.iter().any(holds);
        Self { workflow, file, has_holdings, secrets: OnceLock::new() }
    }

    /// What a part runs: the body of the loop with that id, or else the alert's message.
    fn part(&self, name: &str) -> Option<Self> {
        let mut workflow = match self.workflow.node(name).map(|node| &self.workflow.nodes[node].action) {
            Some(Action::Loop(it)) => {
                return Some(Self::new(self.workflow.with_nodes(it.body.clone()), self.file.clone()));
            }
            _ if ALERT_MESSAGE.ends_with(name) => self.workflow.with_nodes(Vec::new()),
            _ => return None,
        };
        let action = Action::Step { kind: "notify".into(), config: workflow.alert.take()?.notify? };
        let options = NodeOptions { retry: Some(MESSAGE_RETRY), ..NodeOptions::default() };
        let flows = vec![Flow::default()];
        workflow.nodes.push(Node {
            id: "alert".into(),
            action,
            flows,
            reads: Some(Vec::new()),
            outer_reads: Vec::new(),
            options,
        });
        // The servers with that label may be what has failed.
        workflow.runs_on = None;
        Some(Self::new(workflow, self.file.clone()))
    }

    /// The secrets that its steps and conditions name.
    pub fn secrets(&self, registry: &Registry) -> &BTreeSet<String> {
        self.secrets.get_or_init(|| {
            let mut names = BTreeSet::new();
            let of_step =
                |kind: &str, config| registry.step(kind).map(|step| step.secrets_named(config)).unwrap_or_default();
            for node in self.workflow.all_nodes() {
                match &node.action {
                    Action::Step { kind, config } => names.extend(of_step(kind, config)),
                    Action::Approval(Approval { notify: Some(config), .. }) => names.extend(of_step("notify", config)),
                    Action::Emit { data, .. } | Action::Call(Call { data, .. }) => {
                        names.extend(secrets_in_leaves(data))
                    }
                    _ => {}
                }
                names.extend(node.options.when.iter().flat_map(|when| secrets_in_expression(when)));
                for flow in &node.flows {
                    if let Some(Condition::Expression(expression)) = &flow.when {
                        names.extend(secrets_in_expression(expression));
                    }
                }
            }
            names
        })
    }
}

#[derive(Default)]
pub struct Definitions(Mutex<Cache>);

#[derive(Default)]
struct Cache {
    /// By workflow and version.
    parsed: HashMap<(String, i64), Arc<Definition>>,
    bytes: usize,
    /// The generation before, so that what was just loaded is not gone at once.
    older: HashMap<(String, i64), Arc<Definition>>,
}

/// Definitions that are parsed, and not in the cache.
#[derive(Default)]
pub struct DefinitionBatch {
    parsed: HashMap<(String, i64), Arc<Definition>>,
    /// Of their JSON.
    pub bytes: usize,
}

fn parse(row: DefinitionRow) -> Result<Arc<Definition>> {
    let Json::<Workflow>(workflow) = Column::read(Cell::Text(row.definition))?;
    Ok(Arc::new(Definition::new(workflow.shrunk(), row.path.into())))
}

impl Definitions {
    /// Fetches in one go what [`get`](Self::get) would fetch one by one for these instances.
    pub fn preload(&self, tx: &mut Tx<'_>, instances: &[InstanceRow]) -> Result<()> {
        let missing = self.lock().missing(instances);
        for (version, workflows) in missing {
            self.keep_all(tx.definitions_of(version, workflows)?);
        }
        Ok(())
    }

    /// Fetches what these workflows' next instances will run, so that their claim need not.
    pub fn prefetch(&self, tx: &mut Tx<'_>, workflows: Vec<String>) -> Result<DefinitionBatch> {
        let mut prefetched = DefinitionBatch::default();
        for row in tx.published_definitions(workflows)? {
            let key = (row.workflow.clone(), row.number);
            prefetched.bytes += row.definition.len();
            let known = self.lock().get(&row.workflow, row.number).cloned();
            // One that cannot be read fails the `get` of its own instances, and nothing else.
            prefetched.parsed.extend(known.or_else(|| parse(row).ok()).map(|definition| (key, definition)));
        }
        Ok(prefetched)
    }

    /// Just before their claim, since the cache keeps only a few batches. Gives those that have made way, which take a
    /// while to free.
    pub fn adopt(&self, prefetched: DefinitionBatch) -> DefinitionBatch {
        let mut cache = self.lock();
        let evicted = cache.make_room();
        cache.bytes += prefetched.bytes;
        cache.parsed.extend(prefetched.parsed);
        evicted
    }

    /// `workflow` may be that of a part.
    pub fn get(&self, tx: &mut Tx<'_>, workflow: &str, version: i64) -> Result<Arc<Definition>> {
        if let Some(found) = self.lock().get(workflow, version) {
            return Ok(found.clone());
        }
        let missing = || Error::Unreadable(format!("the store has no version {version} of `{workflow}`"));
        if let Some((outer, name)) = workflow.rsplit_once('/') {
            let part = Arc::new(self.get(tx, outer, version)?.part(name).ok_or_else(missing)?);
            self.lock().parsed.insert((workflow.into(), version), part.clone());
            return Ok(part);
        }
        let row = tx.definition(workflow, version)?.ok_or_else(missing)?;
        self.lock().make_room();
        self.keep(row)
    }

    fn keep_all(&self, rows: Vec<DefinitionRow>) {
        for row in rows {
            // One that cannot be read fails the `get` of its own instances, and nothing else.
            let _ = self.keep(row);
        }
    }

    fn keep(&self, row: DefinitionRow) -> Result<Arc<Definition>> {
        let bytes = row.definition.len();
        let key = (row.workflow.clone(), row.number);
        let definition = parse(row)?;
        let mut cache = self.lock();
        cache.bytes += bytes;
        cache.parsed.insert(key, definition.clone());
        Ok(definition)
    }

    fn lock(&self) -> MutexGuard<'_, Cache> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Cache {
    /// The workflows, by the number of the version that is missing.
    fn missing<'a>(&mut self, instances: &'a [InstanceRow]) -> HashMap<i64, Vec<&'a str>> {
        let mut missing: HashMap<_, Vec<_>> = HashMap::new();
        if instances.iter().all(|row| self.has(row)) {
            return missing;
        }
        self.make_room();
        for row in instances.iter().filter(|row| !row.is_part() && !self.has(row)) {
            missing.entry(row.version).or_default().push(row.workflow.as_str());
        }
        missing
    }

    fn has(&self, row: &InstanceRow) -> bool {
        self.get(&row.workflow, row.version).is_some()
    }

    fn get(&self, workflow: &str, version: i64) -> Option<&Arc<Definition>> {
        let key = (workflow.to_owned(), version);
        self.parsed.get(&key).or_else(|| self.older.get(&key))
    }

    /// Gives those that it has let go.
    fn make_room(&mut self) -> DefinitionBatch {
        if self.bytes <= MOST_BYTES {
            return DefinitionBatch::default();
        }
        let bytes = std::mem::take(&mut self.bytes);
        DefinitionBatch { parsed: std::mem::replace(&mut self.older, std::mem::take(&mut self.parsed)), bytes }
    }
}
