//! Making a workflow, and changing it as source or through the form.

use axum::extract::{Path, Query, State};
use downbeat_core::access::Right;
use downbeat_core::check::{StartNode, yaml_text};
use downbeat_core::source::{Report, Severity, Source};
use downbeat_core::{Engine, Error, Result, SaveRequest};
use serde_json::{Value, json};

use super::fields::Fields;
use super::form::{Form, start_types};
use super::page::{Page, redirect_to_workflow};
use super::session::{Posted, Visitor};
use crate::http::{App, public_message, reports_of};

const STARTER_NODES: &str = "\
nodes:
  n_start:
    type: start
  n_hello:
    type: command
    config:
      run: echo \"Hello, $DOWNBEAT_SLOT\"
";

pub async fn new_page(visitor: Visitor) -> Page {
    visitor.engine.caller().require(Right::Administer)?;
    visitor.page("new", json!({"form": {}})).await
}

pub async fn create(Posted(visitor, form): Posted) -> Page {
    let engine = &visitor.engine;
    let id = form.text("id").trim();
    let lines = ["id", "label", "tenant"]
        .into_iter()
        .filter_map(|key| Some(format!("{key}: {}\n", yaml_text(&form.given(key)?))));
    let text = lines.collect::<String>() + STARTER_NODES;
    let request = SaveRequest { allow_past: false, base_version: Some(0) };
    match async { engine.save(id, engine.source(id, &text, Some("yaml")).await?, request).await }.await {
        Ok(_) => redirect_to_workflow(id, "/settings"),
        Err(error) => visitor.refused(&error, "new", json!({"form": form, "findings": findings(&error, &text)})).await,
    }
}

/// Each with its line of the source, and the setting that it is about.
fn located(report: &Report, text: &str) -> Vec<Value> {
    let lines: Vec<_> = text.lines().collect();
    let shown = report.located().map(|finding| {
        let line =
            finding.line.and_then(|number| lines.get(number - 1)).map(|line| &line[..line.floor_char_boundary(300)]);
        let named = finding.message.strip_prefix('`').and_then(|rest| rest.split_once('`'));
        let setting = named.or_else(|| line?.trim().split_once(':')).map(|(name, _)| name);
        json!({"finding": finding, "line": line, "setting": setting})
    });
    shown.collect()
}

fn findings(error: &Error, text: &str) -> Vec<Value> {
    reports_of(error).iter().flat_map(|report| located(report, text)).collect()
}

pub async fn source_page(State(app): State<App>, visitor: Visitor, Path(id): Path<String>) -> Page {
    let engine = &visitor.engine;
    let (workflow, mut values) = visitor.workflow_header(&app, &id, json!({})).await?;
    let text = engine.export(&id, Some(workflow.version)).await?;
    if engine.caller().may(Right::Administer) {
        let checked = engine.check_for_site([Ok(engine.source(&id, &text, None).await?)], None).await?.remove(0);
        let report = checked.map_or_else(|errors| errors, |file| Report::new(&file.source, file.warnings));
        values["findings"] = located(&report, &text).into();
    }
    values["form"] = json!({"source": text, "base": workflow.version});
    visitor.page("source", values).await
}

pub async fn save_source(State(app): State<App>, Path(id): Path<String>, Posted(visitor, form): Posted) -> Page {
    let engine = &visitor.engine;
    let text = form.text("source");
    let request = SaveRequest { allow_past: form.has("allow_past"), base_version: form.value("base")? };
    match async { engine.save(&id, engine.source(&id, text, None).await?, request).await }.await {
        Ok((_, warnings)) => redirect_to_workflow(&id, if warnings.findings.is_empty() { "" } else { "/source" }),
        Err(error) => {
            let (error, base) = rebased(engine, &id, error, request.base_version).await?;
            let mut values = json!({"form": form, "findings": findings(&error, text)});
            values["form"]["base"] = json!(base);
            visitor.refused(&error, "source", visitor.workflow_header(&app, &id, values).await?.1).await
        }
    }
}

/// After a stale save, the form is based on the latest version, so that it can be sent again on purpose.
async fn rebased(engine: &Engine, id: &str, error: Error, base: Option<i64>) -> Result<(Error, Option<i64>)> {
    let latest = engine.workflow(id).await?.version;
    if !matches!(error, Error::Conflict(_)) || base.is_none_or(|base| base == latest) {
        return Ok((error, base));
    }
    let message = format!(
        "someone has saved version {latest} meanwhile; look at it under Versions, or save again to put this over it"
    );
    Ok((Error::Conflict(message), Some(latest)))
}

/// The form for a version, and that version's source. `None` if it can only be edited as source.
async fn form_of(
    engine: &Engine,
    id: &str,
    version: Option<i64>,
    kind: Option<String>,
) -> Result<Option<(Form, String)>> {
    let text = engine.export(id, version).await?;
    let is_yaml = engine.graph(id, version).await?.format == "yaml";
    let node = StartNode::of(&text, engine.registry()).filter(|node| is_yaml && node.can_be_changed_in(&text));
    node.map(|node| Ok((Form::new(node, kind, engine.registry())?, text))).transpose()
}

async fn edited(engine: &Engine, id: &str, typed: &Fields) -> Result<Source> {
    let form = form_of(engine, id, typed.value("base")?, typed.given("type")).await?;
    let text = form.and_then(|(form, text)| form.read(typed).write_into(&text));
    let text =
        text.ok_or_else(|| Error::Conflict("this start node cannot be changed in place; edit the source".into()))?;
    engine.source(id, &text, None).await
}

async fn preview_of(engine: &Engine, source: Result<Source>) -> Value {
    let text = source.as_ref().map(|source| source.text.clone()).unwrap_or_default();
    match async { engine.preview_save(source?, 8).await }.await {
        Ok((file, coming)) => {
            let warnings = located(&Report::new(&file.source, file.warnings), &text);
            json!({"trigger": file.workflow.triggers.first(), "coming": coming, "findings": warnings})
        }
        Err(error) => json!({"problem": public_message(&error), "findings": findings(&error, &text)}),
    }
}

pub async fn settings_page(
    State(app): State<App>,
    visitor: Visitor,
    Path(id): Path<String>,
    Query(query): Query<Fields>,
) -> Page {
    let engine = &visitor.engine;
    engine.caller().require(Right::Administer)?;
    let (workflow, mut values) =
        visitor.workflow_header(&app, &id, json!({"types": start_types(engine.registry())})).await?;
    if let Some((form, text)) = form_of(engine, &id, Some(workflow.version), query.given("type")).await? {
        values["form"] = form.show(None);
        values["base"] = workflow.version.into();
        if !query.has("type") {
            values["outlook"] = preview_of(engine, engine.source(&id, &text, None).await).await;
        }
    }
    visitor.page("settings", values).await
}

pub async fn preview(Path(id): Path<String>, Posted(visitor, typed): Posted) -> Page {
    visitor.engine.caller().require(Right::Administer)?;
    let outlook = preview_of(&visitor.engine, edited(&visitor.engine, &id, &typed).await).await;
    visitor.page("preview", json!({"outlook": outlook})).await
}

pub async fn save_settings(State(app): State<App>, Path(id): Path<String>, Posted(visitor, typed): Posted) -> Page {
    let engine = &visitor.engine;
    let base_version = typed.value("base")?;
    engine.caller().require(Right::Administer)?;
    let request = SaveRequest { allow_past: false, base_version };
    let Err(error) = async { engine.save(&id, edited(engine, &id, &typed).await?, request).await }.await else {
        return redirect_to_workflow(&id, "");
    };
    let (error, base) = rebased(engine, &id, error, base_version).await?;
    let form = form_of(engine, &id, base_version, typed.given("type")).await?.map(|(form, _)| form.show(Some(&typed)));
    let outlook = preview_of(engine, edited(engine, &id, &typed).await).await;
    let values = json!({"types": start_types(engine.registry()), "form": form, "base": base, "outlook": outlook});
    // Lines and columns mean nothing in a form.
    let first = reports_of(&error).iter().flat_map(Report::located).find(|it| it.severity == Severity::Error);
    let error = first.map(|it| Error::Invalid(format!("nothing was saved: {}", it.message))).unwrap_or(error);
    visitor.refused(&error, "settings", visitor.workflow_header(&app, &id, values).await?.1).await
}
