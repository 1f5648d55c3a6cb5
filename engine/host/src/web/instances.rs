//! Starting an instance, the list of them, and one with its steps.

use axum::extract::{Path, Query, State};
use downbeat_core::time::Time;
use downbeat_core::view::{AttemptView, InstanceDetail};
use downbeat_core::workflow::Data;
use downbeat_core::{Error, InstanceQuery, Result, StartRequest, secret};
use serde_json::{Value, json};

use super::page::{Page, see};
use super::session::{Fields, Posted, Visitor};
use super::workflows::ROWS;
use crate::server::App;

fn data(form: &Fields) -> Result<Data> {
    let refuse =
        |error| Error::Invalid(format!("the data must be a JSON object, such as {{\"team\": \"sales\"}} ({error})"));
    form.given("data").map_or(Ok(Data::new()), |text| serde_json::from_str(&text).map_err(refuse))
}

pub async fn start_page(State(app): State<App>, visitor: Visitor, Path(id): Path<String>) -> Page {
    // The key makes a double click one start.
    visitor.page("start", visitor.about(&app, &id, json!({"form": {"once": secret()?}})).await?.1).await
}

pub async fn start(State(app): State<App>, Path(id): Path<String>, Posted(visitor, form): Posted) -> Page {
    let (unique, tenant, idempotency_key) = (form.has("unique"), form.given("tenant"), form.given("once"));
    match async {
        visitor.engine.start(&id, StartRequest { data: data(&form)?, unique, tenant, idempotency_key }).await
    }
    .await
    {
        Ok(instance) => see(&format!("/instances/{instance}")),
        Err(error) => {
            let (_, mut values) = visitor.about(&app, &id, json!({"form": form})).await?;
            values["form"]["once"] = secret()?.into();
            visitor.refused(&error, "start", values).await
        }
    }
}

pub async fn list(visitor: Visitor, Query(query): Query<Fields>) -> Page {
    let (workflow, status, before) = (query.given("workflow"), query.value("status")?, query.value("before")?);
    match visitor.engine.instances(InstanceQuery { workflow, status, before, limit: ROWS }).await {
        Ok(page) => {
            visitor.page("instances", json!({"instances": page.items, "next": page.next, "query": query})).await
        }
        Err(error) => visitor.refused(&error, "instances", json!({"query": query})).await,
    }
}

async fn values(visitor: &Visitor, id: i64, form: &Fields) -> Result<Value> {
    let (detail, now) = (visitor.engine.instance(id).await?, visitor.engine.now().await?);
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
    let (from, to) = (instance.started_at.unwrap_or(instance.created_at), instance.ended_at.unwrap_or(now));
    let place = |at: Time| ((at - from).0 * 990 / (to - from).0.max(1)).clamp(0, 990) as f64 / 10.0;
    let (start, end) = (place(attempt.started_at), place(attempt.ended_at.unwrap_or(now)));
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
        Ok(()) => see(&format!("/instances/{id}")),
        Err(error) => visitor.refused(&error, "instance", values(&visitor, id, &form).await?).await,
    }
}
