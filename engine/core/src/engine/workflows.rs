//! Checking, saving and managing workflows.

use std::path::PathBuf;

use super::{Engine, check_note, page};
use crate::catalog::{self, Entry, Listing, SaveKind, Saved, Synced};
use crate::check::Checked;
use crate::engine::access::Right;
use crate::engine::view::{Graph, Page, VersionView, WorkflowView};
use crate::model::check_name;
use crate::runner::Shared;
use crate::source::{Report, Source};
use crate::store::{DisabledBy, TriggerRow, Tx, VersionHead, VersionRow, WorkflowQuery, WorkflowRow, blocking};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct SaveRequest {
    pub allow_past: bool,
    /// Refuses the save unless this is still the latest version. 0 stands for a new workflow.
    pub base_version: Option<i64>,
}

impl Engine {
    /// Reads each source as this site would, or as one in `timezone`. A source can name files on the server.
    pub async fn check(
        &self,
        sources: impl IntoIterator<Item = Result<Source, Report>, IntoIter: Send> + Send + 'static,
        timezone: Option<String>,
    ) -> Result<Vec<Result<Checked, Report>>> {
        let (site_zone, now) = self.read(Right::Administer, |tx, _| Ok((tx.settings()?.timezone, tx.now))).await?;
        let registry = self.shared.registry.clone();
        blocking(move || catalog::check_all(sources.into_iter(), &registry, &timezone.unwrap_or(site_zone), now)).await
    }

    pub async fn check_one(&self, source: Source, timezone: Option<String>) -> Result<Checked> {
        self.check([Ok(source)], timezone).await?.remove(0).map_err(|report| Error::Files(vec![report]))
    }

    /// Text that comes in a request, as a source of that workflow. It keeps the folder and, unless `format` names
    /// another, the format of the latest version.
    pub async fn source(&self, id: &str, text: &str, format: Option<&str>) -> Result<Source> {
        check_name(id).map_err(|help| Error::Invalid(format!("`{id}` cannot be a workflow's id; {help}")))?;
        let name = id.to_owned();
        let latest = self.read(Right::Administer, move |tx, _| match tx.workflows_named([&name])?.remove(&name) {
            Some(row) if !row.deleted => Ok(Some(PathBuf::from(tx.version(&name, row.saved)?.path))),
            _ => Ok(None),
        });
        let latest = latest.await?;
        let kept = latest
            .as_ref()
            .filter(|it| self.registry().format_of(it).is_some())
            .and_then(|it| it.extension()?.to_str());
        let name = PathBuf::from(format!("{id}.{}", format.or(kept).unwrap_or("yaml")));
        if self.registry().format_of(&name).is_none() || name.file_stem().is_none_or(|stem| stem != id) {
            return Err(Error::Invalid("that format is not known; give `yaml`, `json` or `woml`".into()));
        }
        let source = Source::decode(&name, text.as_bytes()).map_err(|report| Error::Files(vec![report]))?;
        let ending = name.extension().unwrap_or_default();
        Ok(Source { path: latest.map_or(source.path.clone(), |path| path.with_extension(ending)), ..source })
    }

    /// Saves a [`source`](Self::source) as that workflow. Gives its warnings too.
    pub async fn save(&self, id: &str, source: Source, request: SaveRequest) -> Result<(Saved, Report)> {
        let file = self.check_one(source, None).await?;
        if file.workflow.id != id {
            let message = format!("the id is `{}`, but this is saved as `{id}`", file.workflow.id);
            return Err(Error::Files(vec![file.refuse(
                file.id_span,
                message,
                "an id cannot be changed; make them agree",
            )]));
        }
        let warnings = Report::new(&file.source, file.warnings.clone());
        Ok((self.apply(vec![file], request, |_| {}).await?.remove(0), warnings))
    }

    /// Saves all of them, or none. `progress` gets how many are done.
    pub async fn apply(
        &self,
        files: Vec<Checked>,
        request: SaveRequest,
        progress: impl Fn(usize) + Send + Sync + 'static,
    ) -> Result<Vec<Saved>> {
        self.caller.require(Right::Administer)?;
        self.create().await?;
        let apply = self.commit(Right::Administer, move |tx, shared| {
            let mut refused = Vec::new();
            for file in &files {
                request.base_version.map(|base| catalog::refuse_stale(tx, &file.workflow.id, base)).transpose()?;
                if !request.allow_past {
                    refused.extend(catalog::refuse_past(tx, &shared.registry, file)?);
                }
            }
            if !refused.is_empty() {
                return Err(Error::Files(refused));
            }
            let kind = if request.base_version.is_some() { SaveKind::Edit } else { SaveKind::Whole };
            catalog::plan_save(tx, &shared.registry, &Vec::from_iter(&files), kind, &progress)
        });
        apply.await
    }

    /// Applies the watched files whose text is new, and suspends the workflows of those that are gone.
    pub async fn sync_files(&self, listing: Listing) -> Result<Synced> {
        self.caller.require(Right::Administer)?;
        catalog::sync_files(&self.shared.store, &self.shared.registry, listing).await
    }

    pub async fn workflows(&self, query: WorkflowQuery) -> Result<Page<WorkflowView, String>> {
        self.read(Right::Read, move |tx, shared| list(tx, shared, &query)).await
    }

    pub async fn workflow(&self, id: &str) -> Result<WorkflowView> {
        let id = id.to_owned();
        self.read(Right::Read, move |tx, shared| {
            tx.workflow(&id).and_then(|row| Ok(views(tx, shared, vec![row])?.remove(0)))
        })
        .await
    }

    pub async fn enable(&self, id: &str) -> Result<WorkflowView> {
        self.edit(id, |_, editor, entry| {
            editor.set_disabled(entry, None, None);
            Ok(())
        })
        .await
    }

    pub async fn disable(&self, id: &str, note: Option<String>) -> Result<WorkflowView> {
        let note = check_note(note)?;
        self.edit(id, move |_, editor, entry| {
            editor.set_disabled(entry, Some(DisabledBy::Operator), note.clone());
            Ok(())
        })
        .await
    }

    /// Puts the saved version into effect.
    pub async fn publish(&self, id: &str) -> Result<WorkflowView> {
        self.edit(id, |tx, editor, entry| {
            if latest_seen(tx, &entry.row)? != entry.row.saved {
                let id = &entry.row.id;
                return Err(Error::Forbidden(format!("the draft of `{id}` needs a key that is bound to no tenant")));
            }
            editor.publish_draft(tx, entry)
        })
        .await
    }

    /// Its instances run on, and its history stays.
    pub async fn delete(&self, id: &str) -> Result<WorkflowView> {
        self.edit(id, |_, editor, entry| {
            editor.delete(entry);
            Ok(())
        })
        .await
    }

    async fn edit(
        &self,
        id: &str,
        change: impl Fn(&mut Tx<'_>, &mut catalog::Editor<'_>, &mut Entry) -> Result<()> + Send + Sync + 'static,
    ) -> Result<WorkflowView> {
        let id = id.to_owned();
        let edit = self.commit(Right::Manage, move |tx, shared| {
            catalog::plan_change(tx, &shared.registry, &id, |tx, editor, entry| {
                if tx.tenant.is_some() && entry.row.tenant.is_none() {
                    return Err(Error::Forbidden(format!("every tenant shares `{id}`, and the key is bound to one")));
                }
                change(tx, editor, entry)?;
                view(tx, shared, entry.row.clone(), &entry.triggers)
            })
        });
        edit.await
    }

    /// The source of a version, or of the latest.
    pub async fn export(&self, id: &str, version: Option<i64>) -> Result<String> {
        Ok(self.version(id, version).await?.source)
    }

    pub async fn graph(&self, id: &str, version: Option<i64>) -> Result<Graph> {
        Ok(self.version(id, version).await?.definition.0.into())
    }

    async fn version(&self, id: &str, number: Option<i64>) -> Result<VersionRow> {
        let id = id.to_owned();
        let version = self.read(Right::Read, move |tx, _| {
            let row = tx.workflow_or_deleted(&id)?;
            let number = number.map_or_else(|| latest_seen(tx, &row), Ok)?;
            let version = tx.version(&id, number)?;
            // A workflow can change hands.
            if !tx.sees(version.definition.0.tenant.as_deref()) {
                return Err(Error::Missing(format!("workflow `{id}` has no such version")));
            }
            Ok(version)
        });
        version.await
    }

    /// Newest first.
    pub async fn versions(&self, id: &str, before: Option<i64>, limit: usize) -> Result<Page<VersionView, i64>> {
        let id = id.to_owned();
        let versions = self.read(Right::Read, move |tx, _| {
            let workflow = tx.workflow_or_deleted(&id)?;
            let published = workflow.published;
            let before = before.unwrap_or(i64::MAX).min(latest_seen(tx, &workflow)? + 1);
            let view = |row: VersionHead| VersionView {
                version: row.number,
                saved_at: row.saved_at,
                published: published == Some(row.number),
                file: row.path,
            };
            let fetch = |later: Option<_>, limit| tx.versions(&id, later.unwrap_or(before), limit);
            let Page { items, next } = page(limit, |row: &VersionHead| row.number, fetch)?;
            Ok(Page { items: items.into_iter().map(view).collect(), next })
        });
        versions.await
    }
}

pub(super) fn list(tx: &mut Tx<'_>, shared: &Shared, query: &WorkflowQuery) -> Result<Page<WorkflowView, String>> {
    let fetch = |after: Option<_>, limit| {
        tx.workflows(&WorkflowQuery { after: after.or(query.after.clone()), limit, ..query.clone() })
    };
    let Page { items, next } = page(query.limit, |row: &WorkflowRow| row.id.clone(), fetch)?;
    Ok(Page { items: views(tx, shared, items)?, next })
}

fn views(tx: &mut Tx<'_>, shared: &Shared, rows: Vec<WorkflowRow>) -> Result<Vec<WorkflowView>> {
    Entry::load(tx, rows)?.into_iter().map(|Entry { row, triggers }| view(tx, shared, row, &triggers)).collect()
}

fn view(tx: &mut Tx<'_>, shared: &Shared, mut row: WorkflowRow, triggers: &[TriggerRow]) -> Result<WorkflowView> {
    let latest = latest_seen(tx, &row)?;
    if latest != row.saved {
        row.saved = latest;
        row.describe(&tx.version(&row.id, latest)?.definition.0);
    }
    Ok(WorkflowView::new(row, triggers, &shared.registry, tx.now, tx.site()?.is_paused()))
}

/// The latest version, unless that is a draft that gives the workflow to another tenant than the caller's.
fn latest_seen(tx: &mut Tx<'_>, row: &WorkflowRow) -> Result<i64> {
    match row.published {
        Some(published) if published != row.saved && tx.tenant.is_some() => {
            let draft = tx.version(&row.id, row.saved)?.definition.0;
            Ok(if tx.sees(draft.tenant.as_deref()) { row.saved } else { published })
        }
        _ => Ok(row.saved),
    }
}
