//! Times `last_slot` through the boundary, and `parse`, which a drain also pays for each due trigger.

use std::hint::black_box;
use std::time::Duration;

use criterion::Criterion;
use downbeat_plugin_api::testing::{Setup, Tz};
use downbeat_scheduled_start as _;

const SPANS: [(&str, &str, &str); 4] = [
    ("a minute", "2026-11-16T07:59:30Z", "2026-11-16T08:00:30Z"),
    ("ten years", "2026-11-16T07:59:30Z", "2036-11-17T08:00:30Z"),
    ("ten years, to a gap", "2026-11-16T07:59:30Z", "2037-03-29T01:10:00Z"),
    ("ten years, to a fold", "2026-11-16T07:59:30Z", "2036-10-26T01:10:00Z"),
];

fn main() {
    let brief =
        Criterion::default().warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(400));
    let mut criterion = brief.configure_from_args();
    for repeat in ["PT1S", "P1D", "P1M", "P1M1DT1H"] {
        let setup = Setup::linked("scheduled_start")
            .unwrap()
            .zone(Tz::Europe__Paris)
            .set("first", "2026-01-31T02:30")
            .set("repeat", repeat);
        let schedule = setup.parse().unwrap();
        criterion.bench_function(&format!("scheduled_start {repeat}: parse"), |b| b.iter(|| setup.parse()));
        for (span, after, until) in SPANS {
            let (after, until) = (after.parse().unwrap(), until.parse().unwrap());
            criterion.bench_function(&format!("scheduled_start {repeat}: {span}"), |b| {
                b.iter(|| schedule.last_slot(black_box(after), black_box(until)));
            });
        }
    }
}
