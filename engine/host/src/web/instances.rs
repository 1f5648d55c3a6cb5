//! Starting an instance, the list of them, and one with its steps.

use axum::extract::{Path, Query, State};
use downbeat_core::base::time::Time;
use downbeat_core::model::Data;
use downbeat_core::view::{AttemptView, InstanceDetail};
use downbeat_core::{Error, InstanceQuery, Result, StartRequest, secret};
use serde_json::{Value, json};

use super::fields::Fields;
use super::page::{Page, redirect};
use super::session::{Posted, Visitor};
use super::workflows::ROWS;
use crate::http::{App, body};

fn data(form: &Fields) -> Result<Data> {
    let Some(text) = form.given("data") else { return Ok(Data::new()) };
    body::check_before_parsing(text.as_bytes())?;
    serde_json::from_str(&text).map_err(|error| {
        Error::Invalid(format!("the data must be a JSON object, such as {{\"team\": \"sales\"}} ({error})"))
    })
}

pub async fn start_page(State(app): State<App>, visitor: Visitor, Path(id): Path<String>) -> Page {
    // The key makes a double click one start.
    visitor.page("start", visitor.workflow_header(&app, &id, json!({"form": {"once": secret()?}})).await?.1).await
}

pub async fn start(State(app): State<App>, Path(id): Path<String>, Posted(visitor, form): Posted) -> Page {
    let started = async {
        let request = StartRequest {
            data: data(&form)?,
            unique: form.has("unique"),
            tenant: form.given("tenant"),
            idempotency_key: form.given("once"),
        };
        visitor.engine.start(&id, request).await
    };
    match started.await {
        Ok(instance) => redirect(&format!("/instances/{instance}")),
        Err(error) => {
            let (_, mut values) = visitor.workflow_header(&app, &id, json!({"form": form})).await?;
            values["form"]["once"] = secret()?.into();
            visitor.refused(&error, "start", values).await
        }
    }
}

pub async fn list(visitor: Visitor, Query(query): Query<Fields>) -> Page {
    let wanted = InstanceQuery {
        workflow: query.given("workflow"),
        status: query.value("status")?,
        before: query.value("before")?,
        limit: ROWS,
    };
    match visitor.engine.instances(wanted).await {
        Ok(page) => {
            visitor.page("instances", json!({"instances": page.items, "next": page.next, "query": query})).await
        }
        Err(error) => visitor.refused(&error, "instances", json!({"query": query})).await,
    }
}

async fn values(visitor: &Visitor, id: i64, form: &Fields) -> Result<Value> {
    let detail = visitor.engine.instance(id).await?;
    let now = visitor.engine.now().await?;
    let mut shown = json!(detail);
    for (step, view) in shown["steps"].as_array_mut().into_iter().flatten().zip(&detail.steps) {
        for (attempt, view) in step["attempts"].as_array_mut().into_iter().flatten().zip(&view.attempts) {
            attempt["bar"] = bar(&detail, view, now);
            for stream in ["stdout", "stderr"] {
                attempt[stream] =
                    anstream::adapter::strip_str(attempt[stream].as_str().unwrap_or_default()).to_string().into();
            }
        }
    }
    Ok(json!({"instance": shown, "form": form}))
}

/// Where the attempt lies in the instance's time, in percent.
fn bar(InstanceDetail { instance, .. }: &InstanceDetail, attempt: &AttemptView, now: Time) -> Value {
    let from = instance.started_at.unwrap_or(instance.created_at);
    let to = instance.ended_at.unwrap_or(now);
    let place = |at: Time| ((at - from).0 * 990 / (to - from).0.max(1)).clamp(0, 990) as f64 / 10.0;
    let start = place(attempt.started_at);
    let end = place(attempt.ended_at.unwrap_or(now));
    json!({"x": start, "width": format!("{:.1}", (end - start).max(0.0) + 1.0)})
}

pub async fn show(visitor: Visitor, Path(id): Path<i64>) -> Page {
    visitor.page("instance", values(&visitor, id, &Fields::default()).await?).await
}

pub async fn steer(Path(id): Path<i64>, Posted(visitor, form): Posted) -> Page {
    let engine = &visitor.engine;
    let done = match form.text("action") {
        "signal" => async { engine.signal(id, form.given("step"), data(&form)?).await }.await,
        "cancel" => engine.cancel(id).await,
        "retry" => engine.retry(id).await,
        _ => Err(Error::Invalid("the form names no action".into())),
    };
    match done {
        Ok(()) => redirect(&format!("/instances/{id}")),
        Err(error) => visitor.refused(&error, "instance", values(&visitor, id, &form).await?).await,
    }
}
