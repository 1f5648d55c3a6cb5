//! What to say when a workflow, an instance or the whole store is not there.

use std::path::Path;

use downbeat_core::source::{nearest, one_line};
use downbeat_core::{Error, WorkflowQuery};

use super::{Session, gather};

impl Session {
    /// An empty list. Its usual cause is a command that is run in another folder than the store's.
    pub fn nothing(&self, otherwise: &str) -> String {
        self.engine.absent_store().map_or(otherwise.into(), |store| {
            format!(
                "There is no store at {} yet. `downbeat apply FILE` makes it; `--store` names another.",
                one_line(&store)
            )
        })
    }

    /// The likely cause, if there is a better one than what the engine `said`.
    pub async fn explain(&self, said: String, workflow: Option<String>) -> String {
        let Some(id) = workflow else { return said };
        if !matches!(self.engine.versions(&id, None, 1).await, Err(Error::Missing(_))) {
            return said;
        }
        let all = gather(0, async |after, limit| {
            self.engine.workflows(WorkflowQuery { after, limit, ..Default::default() }).await
        })
        .await;
        let (all, path) = (all.unwrap_or_default().0, downbeat_core::source::absolute(id.as_ref()));
        let from_that_file =
            all.iter().find(|it| it.file.as_deref().map(Path::new) == Some(&path)).map(|it| it.id.as_str());
        let cause = match from_that_file.or_else(|| nearest(&id, all.iter().map(|it| it.id.as_str()))) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None if path.is_file() => "that is a file, which `downbeat apply` saves and `downbeat test` runs".into(),
            None if let Some(store) = self.engine.absent_store() => format!("there is no store at {store} yet"),
            None => return said,
        };
        format!("there is no workflow `{id}`; {cause}")
    }
}
