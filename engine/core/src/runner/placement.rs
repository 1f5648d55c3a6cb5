//! Who runs a task: the one rule that picks its queue.

use super::Shared;
use super::changes::InLine;
use crate::Result;
use crate::model::progress::Task;
use crate::store::{Queue, Tx, WorkerRole, WorkerRow};

/// Reads the workers once, and only if an instance is reserved.
#[derive(Default)]
pub struct Placement {
    workers: Option<Vec<WorkerRow>>,
}

impl Placement {
    pub fn queue_of(&mut self, tx: &mut Tx<'_>, shared: &Shared, instance: &InLine, task: Task) -> Result<Queue> {
        let workflow = &instance.definition.workflow;
        if let Some(label) = task.label(workflow) {
            return Ok(Queue::Label(label.into()));
        }
        // An alert needs the service's secrets, whoever's failure it tells of.
        if instance.from_alert {
            return Ok(Queue::Anyone);
        }
        let Some(reserved_by) = &instance.reserved_by else {
            return Ok(Queue::Anyone);
        };
        if self.workers.is_none() {
            self.workers = Some(tx.workers()?);
        }
        let Some(command) = self.workers.iter().flatten().find(|worker| worker.id == *reserved_by) else {
            return Ok(Queue::Anyone);
        };
        let runs_it = match command.role {
            WorkerRole::Command => true,
            WorkerRole::CommandIfAble => {
                let mut secrets = instance.definition.secrets(&shared.registry).iter();
                workflow.labels().is_empty() && secrets.all(|name| command.secrets.0.contains(name))
            }
            WorkerRole::Server | WorkerRole::Follower => false,
        };
        Ok(if runs_it { Queue::Reserved(command.id.clone()) } else { Queue::Anyone })
    }
}
