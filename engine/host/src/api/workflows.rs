//! Workflows and their slots.

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use downbeat_core::source::{Located, Report};
use downbeat_core::view::{
    Backfill, ComingSlot, SaveOutcome, Saved, SlotView, Standing, VersionView, Why, WorkflowView,
};
use downbeat_core::{BackfillRequest, LedgerQuery, NextRequest, SaveRequest, WorkflowQuery};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::request::{Body, Caller, Paging};
use super::site::Note;
use super::{Answer, Page, Problem};
use crate::http::App;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_workflows))
        .routes(routes!(get_workflow, save_workflow, delete_workflow))
        .routes(routes!(check_workflow))
        .routes(routes!(enable))
        .routes(routes!(disable))
        .routes(routes!(publish))
        .routes(routes!(export))
        .routes(routes!(versions))
        .routes(routes!(next))
        .routes(routes!(slots))
        .routes(routes!(why))
        .routes(routes!(backfill))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Listing {
    /// The `next` of the part before.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<usize>,
    /// Words that all stand in the id, the label or the starts.
    search: Option<String>,
    standing: Option<Standing>,
    start_type: Option<String>,
    tenant: Option<String>,
}

/// List the workflows, by id
#[utoipa::path(
    get, path = "/workflows", params(Listing),
    responses((status = 200, description = "Part of the list of workflows", body = Page<WorkflowView>))
)]
async fn list_workflows(Caller(engine): Caller, Query(listing): Query<Listing>) -> Answer<Page<WorkflowView>> {
    let Listing { cursor: after, limit, search, standing, start_type, tenant } = listing;
    let limit = Paging { cursor: None, limit }.limit()?;
    Ok(Json(engine.workflows(WorkflowQuery { after, limit, search, standing, start_type, tenant }).await?.into()))
}

/// Get a workflow
#[utoipa::path(
    get, path = "/workflows/{id}",
    responses((status = 200, description = "The workflow", body = WorkflowView))
)]
async fn get_workflow(Caller(engine): Caller, Path(id): Path<String>) -> Answer<WorkflowView> {
    Ok(Json(engine.workflow(&id).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Save {
    /// The text of a workflow file.
    #[schema(example = "nodes: {n_start: {type: start}}")]
    source: String,
    /// `yaml`, `json` or `woml`. By default that of the latest version, or else `yaml`.
    format: Option<String>,
    /// The save is refused with 409 unless this is still the latest version. 0 stands for a new workflow.
    base_version: Option<i64>,
    /// Also save a schedule that has no slot ahead.
    #[serde(default)]
    allow_past: bool,
}

#[derive(Serialize, ToSchema)]
struct SaveAnswer {
    #[serde(flatten)]
    saved: Saved,
    /// Warnings.
    findings: Vec<Located>,
}

/// Save a workflow
#[utoipa::path(
    put, path = "/workflows/{id}", request_body = Save,
    responses(
        (status = 200, description = "It was there before, and is updated or unchanged", body = SaveAnswer),
        (status = 201, description = "It is new", body = SaveAnswer)
    )
)]
async fn save_workflow(
    Caller(engine): Caller,
    Path(id): Path<String>,
    Body(Save { source, format, base_version, allow_past }): Body<Save>,
) -> Result<(StatusCode, Json<SaveAnswer>), Problem> {
    let source = engine.source(&id, &source, format.as_deref()).await?;
    let (saved, warnings) = engine.save(&id, source, SaveRequest { allow_past, base_version }).await?;
    let status = if saved.outcome == SaveOutcome::Created { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, Json(SaveAnswer { saved, findings: warnings.located().collect() })))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Check {
    #[schema(example = "nodes: {n_start: {type: start}}")]
    source: String,
    format: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct CheckAnswer {
    ok: bool,
    findings: Vec<Located>,
}

/// Find the mistakes in a source, and save nothing
#[utoipa::path(
    post, path = "/workflows/{id}/check", request_body = Check,
    responses((status = 200, description = "What the check found", body = CheckAnswer))
)]
async fn check_workflow(
    Caller(engine): Caller,
    Path(id): Path<String>,
    Body(check): Body<Check>,
) -> Answer<CheckAnswer> {
    let source = engine.source(&id, &check.source, check.format.as_deref()).await?;
    let checked = engine.check_for_site([Ok(source)], None).await?.remove(0);
    let report = checked.map_or_else(|errors| errors, |file| Report::new(&file.source, file.warnings));
    Ok(Json(CheckAnswer { ok: !report.has_errors(), findings: report.located().collect() }))
}

/// Delete a workflow; its history stays
#[utoipa::path(
    delete, path = "/workflows/{id}",
    responses((status = 200, description = "The workflow", body = WorkflowView))
)]
async fn delete_workflow(Caller(engine): Caller, Path(id): Path<String>) -> Answer<WorkflowView> {
    Ok(Json(engine.delete(&id).await?))
}

/// Let a workflow start again, from its next slot
#[utoipa::path(
    post, path = "/workflows/{id}/enable",
    responses((status = 200, description = "The workflow", body = WorkflowView))
)]
async fn enable(Caller(engine): Caller, Path(id): Path<String>) -> Answer<WorkflowView> {
    Ok(Json(engine.enable(&id).await?))
}

/// Keep a workflow from starting
#[utoipa::path(
    post, path = "/workflows/{id}/disable", request_body = Option<Note>,
    responses((status = 200, description = "The workflow", body = WorkflowView))
)]
async fn disable(Caller(engine): Caller, Path(id): Path<String>, Body(body): Body<Note>) -> Answer<WorkflowView> {
    Ok(Json(engine.disable(&id, body.note).await?))
}

/// Put the saved version into effect
#[utoipa::path(
    post, path = "/workflows/{id}/publish",
    responses((status = 200, description = "The workflow", body = WorkflowView))
)]
async fn publish(Caller(engine): Caller, Path(id): Path<String>) -> Answer<WorkflowView> {
    Ok(Json(engine.publish(&id).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Version {
    /// By default, the latest.
    version: Option<i64>,
}

#[derive(Serialize, ToSchema)]
struct Export {
    id: String,
    source: String,
}

/// Get a workflow's source as it was saved
#[utoipa::path(
    get, path = "/workflows/{id}/export", params(Version),
    responses((status = 200, description = "The version's source", body = Export))
)]
async fn export(Caller(engine): Caller, Path(id): Path<String>, Query(query): Query<Version>) -> Answer<Export> {
    Ok(Json(Export { source: engine.export(&id, query.version).await?, id }))
}

/// List a workflow's versions, newest first
#[utoipa::path(
    get, path = "/workflows/{id}/versions", params(Paging),
    responses((status = 200, description = "Part of the list of versions", body = Page<VersionView>))
)]
async fn versions(
    Caller(engine): Caller,
    Path(id): Path<String>,
    Query(paging): Query<Paging>,
) -> Answer<Page<VersionView>> {
    Ok(Json(engine.versions(&id, paging.before()?, paging.limit()?).await?.into()))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Next {
    /// By default, now.
    after: Option<String>,
    #[param(minimum = 0, maximum = 100000, default = 5)]
    count: Option<usize>,
}

/// List the coming slots of the version in effect
#[utoipa::path(
    get, path = "/workflows/{id}/next", params(Next),
    responses((status = 200, description = "The coming slots", body = Vec<ComingSlot>))
)]
async fn next(Caller(engine): Caller, Path(id): Path<String>, Query(query): Query<Next>) -> Answer<Vec<ComingSlot>> {
    Ok(Json(
        engine.next(&id, NextRequest { after: query.after, count: query.count.unwrap_or(5), timezone: None }).await?,
    ))
}

/// List what became of each slot and why, latest first
#[utoipa::path(
    get, path = "/workflows/{id}/slots", params(Paging),
    responses((status = 200, description = "Part of the ledger", body = Page<SlotView>))
)]
async fn slots(Caller(engine): Caller, Path(id): Path<String>, Query(paging): Query<Paging>) -> Answer<Page<SlotView>> {
    Ok(Json(engine.slots(LedgerQuery { workflow: id, before: paging.before()?, limit: paging.limit()? }).await?.into()))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct When {
    /// A date or a time, on the schedule's clock. By default, the latest slot.
    #[param(example = "2026-11-16T09:00")]
    time: Option<String>,
}

/// Say what became of a slot, or why a time is none
#[utoipa::path(
    get, path = "/workflows/{id}/why", params(When),
    responses((status = 200, description = "The explanation", body = Why))
)]
async fn why(Caller(engine): Caller, Path(id): Path<String>, Query(query): Query<When>) -> Answer<Why> {
    Ok(Json(engine.why(&id, query.time).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Span {
    #[schema(example = "2026-11-01")]
    from: String,
    /// A date alone includes its day.
    #[schema(example = "2026-11-03")]
    to: String,
    #[serde(default)]
    dry_run: bool,
    /// How many instances may be under way at once. By default, 1.
    #[schema(minimum = 1, maximum = 100)]
    at_once: Option<u32>,
    /// Go ahead even if an earlier timing started slots in the span, or its ledger was pruned.
    #[serde(default)]
    force: bool,
}

/// Queue the past slots of a span that never started
#[utoipa::path(
    post, path = "/workflows/{id}/backfill", request_body = Span,
    responses((status = 200, description = "The slots of the span, and what became of them", body = Backfill))
)]
async fn backfill(Caller(engine): Caller, Path(id): Path<String>, Body(span): Body<Span>) -> Answer<Backfill> {
    let Span { from, to, dry_run, at_once, force } = span;
    let plan = engine.plan_backfill(&id, BackfillRequest { from, to, at_once: at_once.unwrap_or(1), force }).await?;
    Ok(Json(if dry_run { Backfill::from(&plan) } else { engine.backfill(plan).await? }))
}
