//! The list of workflows, and one workflow's past and future.

use axum::extract::{Path, Query, State};
use downbeat_core::view::{Backfill, WorkflowView};
use downbeat_core::{BackfillRequest, Error, InstanceQuery, LedgerQuery, NextRequest, Result, WorkflowQuery};
use serde_json::{Value, json};

use super::fields::Fields;
use super::page::{Page, encoded, redirect, redirect_to_workflow};
use super::session::{Posted, Visitor};
use super::{diff, graph};
use crate::http::App;

pub const ROWS: usize = 50;
/// In each part of a workflow's first page.
const SUMMARY_ROWS: usize = 8;

pub fn query_from(fields: &Fields, limit: usize) -> Result<WorkflowQuery> {
    Ok(WorkflowQuery {
        after: fields.given("after"),
        limit,
        search: fields.given("search"),
        standing: fields.value("standing")?,
        start_type: fields.given("start_type"),
        tenant: fields.given("tenant"),
    })
}

pub async fn list(visitor: Visitor, Query(query): Query<Fields>) -> Page {
    let page = visitor.engine.workflows(query_from(&query, ROWS)?).await?;
    let latest = visitor.engine.latest(page.items.iter().map(|it| it.id.clone()).collect(), SUMMARY_ROWS).await?;
    let types = super::form::start_types(visitor.engine.registry());
    visitor.page("workflows", json!({"page": page, "latest": latest, "query": query, "types": types})).await
}

impl Visitor {
    /// `values`, with what the head of each of a workflow's pages shows.
    pub async fn workflow_header(&self, app: &App, id: &str, mut values: Value) -> Result<(WorkflowView, Value)> {
        let workflow = self.engine.workflow(id).await?;
        let file = std::path::Path::new(workflow.file.as_deref().unwrap_or_default());
        values["is_watched"] = app.watched.iter().any(|root| file.starts_with(root)).into();
        values["owns_slots"] = self.engine.owns_slots(&workflow).into();
        values["workflow"] = json!(workflow);
        Ok((workflow, values))
    }
}

pub async fn overview(State(app): State<App>, visitor: Visitor, Path(id): Path<String>) -> Page {
    let engine = &visitor.engine;
    let (_, mut values) = visitor.workflow_header(&app, &id, json!({})).await?;
    // The workflow's notes tell of a start type that is missing or fails.
    let coming = engine.next(&id, NextRequest { count: 5, ..Default::default() }).await.unwrap_or_default();
    let instances = InstanceQuery { workflow: Some(id.clone()), limit: SUMMARY_ROWS, ..Default::default() };
    let graph = engine.graph(&id, None).await?;
    values["coming"] = json!(coming);
    values["picture"] = graph::draw(&graph);
    values["description"] = json!(graph.description);
    values["instances"] = json!(engine.instances(instances).await?.items);
    values["slots"] = json!(engine.slots(LedgerQuery { workflow: id, before: None, limit: SUMMARY_ROWS }).await?.items);
    visitor.page("workflow", values).await
}

pub async fn slots(
    State(app): State<App>,
    visitor: Visitor,
    Path(id): Path<String>,
    Query(query): Query<Fields>,
) -> Page {
    let (_, mut values) = visitor.workflow_header(&app, &id, json!({"query": query})).await?;
    let page =
        visitor.engine.slots(LedgerQuery { workflow: id.clone(), before: query.value("before")?, limit: ROWS }).await?;
    values["slots"] = json!(page.items);
    values["next"] = json!(page.next);
    if query.0.contains_key("time") {
        match visitor.engine.why(&id, query.given("time")).await {
            Ok(why) => values["why"] = json!(why),
            Err(error) => return visitor.refused(&error, "slots", values).await,
        }
    }
    visitor.page("slots", values).await
}

pub async fn versions(
    State(app): State<App>,
    visitor: Visitor,
    Path(id): Path<String>,
    Query(query): Query<Fields>,
) -> Page {
    let engine = &visitor.engine;
    let (workflow, mut values) = visitor.workflow_header(&app, &id, json!({})).await?;
    let shown = query.value("version")?.unwrap_or(workflow.version);
    let new = engine.export(&id, Some(shown)).await?;
    // What Publish would change is what differs from the version in effect.
    let against = workflow.published.filter(|published| *published < shown).unwrap_or(shown - 1);
    let old = match engine.export(&id, Some(against)).await {
        Err(Error::Missing(_)) => String::new(),
        old => old?,
    };
    values["page"] = json!(engine.versions(&id, query.value("before")?, ROWS).await?);
    values["diff"] = json!({"version": shown, "against": against, "lines": diff::lines(&old, &new)});
    visitor.page("versions", values).await
}

pub async fn change(Path(id): Path<String>, Posted(Visitor { engine, .. }, form): Posted) -> Page {
    match form.text("action") {
        "enable" => engine.enable(&id).await?,
        "disable" => engine.disable(&id, form.given("note")).await?,
        "publish" => engine.publish(&id).await?,
        "delete" => {
            engine.delete(&id).await?;
            return redirect("/");
        }
        _ => return Err(Error::Invalid("the form names no action".into()).into()),
    };
    if form.has("from_list") { redirect(&format!("/?{}", list_query(&form))) } else { redirect_to_workflow(&id, "") }
}

fn list_query(form: &Fields) -> String {
    let kept = ["search", "standing", "start_type", "tenant", "after"].into_iter();
    kept.filter_map(|name| Some(format!("{name}={}", encoded(&form.given(name)?)))).collect::<Vec<_>>().join("&")
}

pub async fn backfill_page(State(app): State<App>, visitor: Visitor, Path(id): Path<String>) -> Page {
    visitor.page("backfill", visitor.workflow_header(&app, &id, json!({"form": {}})).await?.1).await
}

pub async fn backfill(State(app): State<App>, Path(id): Path<String>, Posted(visitor, form): Posted) -> Page {
    let engine = &visitor.engine;
    let (_, mut values) = visitor.workflow_header(&app, &id, json!({"form": form})).await?;
    let done = async {
        let request = BackfillRequest {
            from: form.text("from").into(),
            to: form.text("to").into(),
            at_once: form.value("at_once")?.unwrap_or(1),
            force: form.has("force"),
        };
        let plan = engine.plan_backfill(&id, request).await?;
        if form.has("go") { engine.backfill(plan).await } else { Ok(Backfill::from(&plan)) }
    };
    match done.await {
        Ok(_) if form.has("go") => redirect(&format!("/instances?workflow={}", encoded(&id))),
        Ok(plan) => {
            values["plan"] = json!({"count": plan.slots.len(), "spent": plan.spent, "failed": plan.failed, "slots": plan.slots[..plan.slots.len().min(ROWS)]});
            visitor.page("backfill", values).await
        }
        Err(error) => visitor.refused(&error, "backfill", values).await,
    }
}
