//! Times `last_slot` through the boundary, and `parse`, which a drain also pays for each due trigger.

use std::hint::black_box;
use std::time::Duration;

use criterion::Criterion;
use downbeat_plugin_api::testing::{Setup, Tz};
use downbeat_rrule_start as _;

const SPANS: [(&str, &str, &str); 2] = [
    ("a minute", "2026-11-16T07:59:30Z", "2026-11-16T08:00:30Z"),
    ("ten years", "2026-11-16T07:59:30Z", "2036-11-17T08:00:30Z"),
];

fn main() {
    let brief =
        Criterion::default().warm_up_time(Duration::from_millis(100)).measurement_time(Duration::from_millis(400));
    let mut criterion = brief.configure_from_args();
    for rule in ["FREQ=HOURLY", "FREQ=WEEKLY;INTERVAL=2", "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1"] {
        let setup = Setup::linked("rrule_start").unwrap().zone(Tz::Europe__Paris);
        let setup = setup.set("first", "2026-11-02T09:00").set("rrule", rule);
        let schedule = setup.parse().unwrap();
        criterion.bench_function(&format!("rrule_start {rule}: parse"), |b| b.iter(|| setup.parse()));
        for (span, after, until) in SPANS {
            let (after, until) = (after.parse().unwrap(), until.parse().unwrap());
            criterion.bench_function(&format!("rrule_start {rule}: {span}"), |b| {
                b.iter(|| schedule.last_slot(black_box(after), black_box(until)));
            });
        }
    }
}
