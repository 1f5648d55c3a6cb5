//! Checking and saving workflows.

use std::path::PathBuf;

use super::Engine;
use crate::catalog::{self, Checker, Listing, SaveKind, Saved, Synced};
use crate::check::{Checked, Examined};
use crate::engine::access::Right;
use crate::model::check_name;
use crate::runner::Shared;
use crate::source::{Files, Report, Source, Sources};
use crate::store::{AuditAction, Tx, WorkflowRow, blocking};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct SaveRequest {
    pub allow_past: bool,
    /// Refuses the save unless this is still the latest version. 0 stands for a new workflow.
    pub base_version: Option<i64>,
}

impl Engine {
    /// Reads each source as this site would, or as one in `timezone`. Only for an admin can a source name files
    /// on the server.
    pub async fn check(&self, sources: Sources, timezone: Option<String>) -> Result<Vec<Result<Checked, Report>>> {
        let checker = self.checker(timezone).await?;
        let sources = self.confine(sources);
        let check = blocking(move || {
            let mut files = Vec::new();
            checker.examine_all(&sources, |examined| files.push(examined.and_then(Examined::into_workflow)));
            files
        });
        Ok(check.await)
    }

    pub(super) async fn checker(&self, timezone: Option<String>) -> Result<Checker> {
        let (site_zone, now) = self.read(Right::Plan, |tx, _| Ok((tx.settings()?.timezone, tx.now))).await?;
        Checker::new(self.shared.registry.clone(), &timezone.unwrap_or(site_zone), now)
    }

    pub(super) fn confine(&self, sources: Sources) -> Sources {
        if self.caller.may(Right::Administer) { sources } else { sources.map(Source::kept_off_the_disk) }
    }

    pub async fn check_one(&self, source: Source, timezone: Option<String>) -> Result<Checked> {
        let mut files = self.check(Sources::from_iter([Ok(source)]), timezone).await?;
        files.remove(0).map_err(|report| Error::Files(vec![report]))
    }

    /// Text that comes in a request, as a source of that workflow. It keeps the folder and, unless `format` names
    /// another, the format of the latest version.
    pub async fn source(&self, id: &str, text: &str, format: Option<&str>) -> Result<Source> {
        self.source_after(id, text, format, |row| if row.deleted { None } else { Some(row.saved) }).await
    }

    /// As [`source`](Self::source), but it takes up a deleted workflow's folder and format too.
    pub async fn continued_source(&self, id: &str, text: &str) -> Result<Source> {
        self.source_after(id, text, None, |row| Some(row.saved)).await
    }

    /// The source of the version in effect, which has that number.
    pub(super) async fn published_source(&self, id: &str, version: i64) -> Result<Source> {
        self.source_after(id, &self.export(id, Some(version)).await?, None, |row| row.published).await
    }

    /// Saves a deleted workflow's latest version again. It is refused unless that is `version`, if one is given.
    pub async fn restore(&self, id: &str, version: Option<i64>) -> Result<Saved> {
        self.caller.require(Right::Administer)?;
        let workflow = self.workflow_or_deleted(id).await?;
        if !workflow.deleted {
            return Err(Error::Conflict(format!("workflow `{id}` is not deleted")));
        }
        super::managing::refuse_unseen(id, workflow.version, version)?;
        let source = self.continued_source(id, &self.export(id, Some(workflow.version)).await?).await?;
        Ok(self.save(id, source, SaveRequest { allow_past: true, base_version: Some(0) }).await?.0)
    }

    /// `continued` picks the version whose folder, format and other files it keeps.
    async fn source_after(
        &self,
        id: &str,
        text: &str,
        format: Option<&str>,
        continued: fn(&WorkflowRow) -> Option<i64>,
    ) -> Result<Source> {
        check_name(id).map_err(|help| Error::Invalid(format!("`{id}` cannot be a workflow's id; {help}")))?;
        let name = id.to_owned();
        let latest = self.read(Right::Plan, move |tx, _| {
            let Some(number) = tx.workflows_named([&name])?.get(&name).and_then(continued) else { return Ok(None) };
            let version = tx.version(&name, number)?;
            let files = Files::Stored(tx.attached_files(&version, |_| true)?.into());
            Ok(Some((PathBuf::from(version.path), files)))
        });
        let (latest, files) = latest.await?.unzip();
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
        Ok(Source {
            path: latest.map_or(source.path.clone(), |path| path.with_extension(ending)),
            files: files.unwrap_or_default(),
            ..source
        })
    }

    /// Saves a [`source`](Self::source) as that workflow. Gives its warnings too.
    pub async fn save(&self, id: &str, source: Source, request: SaveRequest) -> Result<(Saved, Report)> {
        self.caller.require(Right::Administer)?;
        let file = self.check_one_for_site(source).await?.map_err(|report| Error::Files(vec![report]))?;
        if file.workflow.id != id {
            let message = format!("the id is `{}`, but this is saved as `{id}`", file.workflow.id);
            return Err(Error::Files(vec![file.refuse(
                file.id_span,
                message,
                "an id cannot be changed; make them agree",
            )]));
        }
        let warnings = Report::new(&file.source, file.warnings.clone());
        Ok((self.apply(vec![file], request).await?.remove(0), warnings))
    }

    /// Saves all of them, or none.
    pub(super) async fn apply(&self, files: Vec<Checked>, request: SaveRequest) -> Result<Vec<Saved>> {
        self.caller.require(Right::Administer)?;
        self.create().await?;
        let apply = self.commit(Right::Administer, AuditAction::Apply, move |tx, shared| {
            if let Some(base) = request.base_version {
                files.iter().try_for_each(|file| catalog::refuse_stale(tx, &file.workflow.id, base))?;
            }
            if !request.allow_past {
                let refused = past_schedules(tx, shared, &files)?;
                if !refused.is_empty() {
                    return Err(Error::Files(refused));
                }
            }
            let kind = if request.base_version.is_some() { SaveKind::Edit } else { SaveKind::Whole };
            catalog::plan_save(tx, &shared.registry, &Vec::from_iter(&files), kind)
        });
        apply.await
    }

    /// Applies the watched files whose text is new, and suspends the workflows of those that are gone.
    pub async fn sync_files(&self, listing: Listing) -> Result<Synced> {
        self.caller.require(Right::Administer)?;
        catalog::sync_files(&self.shared.store, &self.shared.registry, listing).await
    }
}

pub(super) fn past_schedules(tx: &mut Tx<'_>, shared: &Shared, files: &[Checked]) -> Result<Vec<Report>> {
    let mut refused = Vec::new();
    for file in files {
        refused.extend(catalog::refuse_past(tx, &shared.registry, file)?);
    }
    Ok(refused)
}
