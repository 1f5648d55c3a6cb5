//! Past and coming slots, a lane for each workflow.

use std::collections::BTreeMap;

use axum::extract::Query;
use downbeat_core::base::time::{Millis, Time};
use downbeat_core::view::{Lane, Mark, Status};
use serde_json::{Value, json};

use super::fields::Fields;
use super::page::Page;
use super::session::Visitor;
use super::workflows::query_from;

const LANES: usize = 25;
/// Slots that fall into one of these share a mark.
const COLUMNS: f64 = 64.0;
const SPANS: [Span; 4] = [
    Span { name: "1h", reach_minutes: 60, tick_minutes: 15 },
    Span { name: "12h", reach_minutes: 720, tick_minutes: 180 },
    Span { name: "3d", reach_minutes: 4320, tick_minutes: 1440 },
    Span { name: "30d", reach_minutes: 43_200, tick_minutes: 10_080 },
];
/// Of slots that share a mark, the one that needs most attention is shown.
const WORST_FIRST: [&str; 10] =
    ["failed", "missed", "cancelled", "skipped", "waiting", "running", "queued", "completed", "started", "coming"];

struct Span {
    name: &'static str,
    /// To either side of now.
    reach_minutes: i64,
    tick_minutes: i64,
}

pub async fn show(visitor: Visitor, Query(query): Query<Fields>) -> Page {
    let span = SPANS.iter().find(|span| span.name == query.text("span")).unwrap_or(&SPANS[1]);
    let reach = Millis::seconds(span.reach_minutes * 60);
    let tick = span.tick_minutes * 60_000;
    let engine = &visitor.engine;
    let now = engine.now().await?;
    let zone = engine.zone().await?;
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
        "span": span.name,
        "spans": SPANS.map(|span| span.name),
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
    let mut columns = BTreeMap::<_, Vec<_>>::new();
    let mut stretches = Vec::new();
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
        let instance = row.and_then(|row| row.instance);
        let reason = row.map(|row| &row.reason);
        Some(json!({"x": place(slot.at), "state": state, "slot": slot, "instance": instance, "reason": reason, "count": sharing.len()}))
    });
    let cut = [cut.0.map(|at| (0.0, place(at))), cut.1.map(|at| (place(at), 100.0 - place(at)))];
    json!({"workflow": workflow, "marks": marks.collect::<Vec<_>>(), "stretches": stretches, "cut": cut.into_iter().flatten().collect::<Vec<_>>()})
}
