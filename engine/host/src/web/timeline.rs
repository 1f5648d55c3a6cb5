//! Past and coming slots, a lane for each workflow.

use std::collections::BTreeMap;

use axum::extract::Query;
use downbeat_core::time::{Millis, Time};
use downbeat_core::view::{Lane, Mark, Status};
use serde_json::{Value, json};

use super::page::Page;
use super::session::{Fields, Visitor};
use super::workflows::query_from;

const LANES: usize = 25;
/// Slots that fall into one of these share a mark.
const COLUMNS: f64 = 64.0;
/// Each with how far it reaches to either side of now, and the time between two ticks, in minutes.
const SPANS: [(&str, i64, i64); 4] = [("1h", 60, 15), ("12h", 720, 180), ("3d", 4320, 1440), ("30d", 43_200, 10_080)];
/// Of slots that share a mark, the one that needs most attention is shown.
const WORST_FIRST: [&str; 10] =
    ["failed", "missed", "cancelled", "skipped", "waiting", "running", "queued", "completed", "started", "coming"];

pub async fn show(visitor: Visitor, Query(query): Query<Fields>) -> Page {
    let (span, reach, tick) = SPANS.into_iter().find(|(name, ..)| *name == query.text("span")).unwrap_or(SPANS[1]);
    let (engine, reach, tick) = (&visitor.engine, Millis::seconds(reach * 60), tick * 60_000);
    let (now, zone) = (engine.now().await?, engine.zone().await?);
    let timeline = engine.timeline(query_from(&query, LANES)?, now, reach).await?;
    let place = |at: Time| (((at - now).0 as f64 / reach.0 as f64 + 1.0) * 500.0).clamp(0.0, 1000.0).round() / 10.0;

    let offset = |at: Time| i64::from(at.on(&zone).offset) * 1000;
    let first = ((now - reach).0 + offset(now)) / tick + 1;
    let ticks =
        (first..).map(|number| Time(number * tick - offset(Time(number * tick)))).take_while(|at| *at < now + reach);
    let form = if tick < 86_400_000 { "%H:%M" } else { "%a %-d %b" };
    let ticks = ticks.map(|at| json!({"x": place(at), "label": at.on(&zone).local().format(form).to_string()}));

    let busiest = timeline.load.iter().map(|(spent, coming)| spent + coming).max().unwrap_or(0);
    let width = 100.0 / timeline.load.len().max(1) as f64;
    let load = timeline.load.iter().enumerate().filter(|(_, (spent, coming))| spent + coming > 0).map(
        |(part, (spent, coming))| {
            let height = ((spent + coming) * 100 / busiest).max(6);
            json!({"x": part as f64 * width, "width": width * 0.9, "height": height, "spent": spent, "coming": coming})
        },
    );
    let values = json!({
        "query": query,
        "span": span,
        "spans": SPANS.map(|(name, ..)| name),
        "ticks": ticks.collect::<Vec<_>>(),
        "busiest": busiest,
        "counts_only_next": timeline.counts_only_next,
        "load": load.collect::<Vec<_>>(),
        "lanes": timeline.lanes.items.iter().map(|it| lane(it, &place)).collect::<Vec<_>>(),
        "next": timeline.lanes.next,
    });
    visitor.page("timeline", values).await
}

fn lane(Lane { workflow, marks, cut }: &Lane, place: &dyn Fn(Time) -> f64) -> Value {
    let (mut columns, mut stretches) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for mark in marks {
        let (slot, state, row) = match mark {
            Mark::Coming(slot) => (*slot, "coming", None),
            Mark::Past(row, status) => (row.slot, status.map_or(row.outcome.word(), Status::word), Some(row)),
        };
        if let Some(from) = row.and_then(|row| row.from).filter(|from| *from != slot) {
            stretches.push(json!({"x": place(from.at), "width": place(slot.at) - place(from.at)}));
        }
        columns.entry((place(slot.at) * COLUMNS / 100.0) as usize).or_default().push((slot, state, row));
    }
    let marks = columns.into_values().filter_map(|sharing| {
        let (slot, state, row) = sharing.iter().min_by_key(|(_, state, _)| WORST_FIRST.iter().position(|it| it == state))?;
        let (instance, reason) = (row.and_then(|row| row.instance), row.map(|row| &row.reason));
        Some(json!({"x": place(slot.at), "state": state, "slot": slot, "instance": instance, "reason": reason, "count": sharing.len()}))
    });
    let cut = [cut.0.map(|at| (0.0, place(at))), cut.1.map(|at| (place(at), 100.0 - place(at)))];
    json!({"workflow": workflow, "marks": marks.collect::<Vec<_>>(), "stretches": stretches, "cut": cut.into_iter().flatten().collect::<Vec<_>>()})
}
