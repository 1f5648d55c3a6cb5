//! Times `last_slot` through the boundary, and `parse`, which a drain also pays for each due trigger.

use std::hint::black_box;
use std::time::Duration;

use criterion::Criterion;
use downbeat_cron_start as _;
use downbeat_plugin_api::testing::{Setup, Tz};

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
    for cron in [
        "0 9 * * 1",
        "*/5 * * * *",
        "30 2 * * *",
        "0 9 1,15 * 1",
        "0 18 L * *",
        "* * LW * *",
        "0 9 15W * *",
        "0 9 * * 5L",
        "0 9 * * 1#5",
        "0 0 29 2 *",
    ] {
        let setup = Setup::linked("cron_start").unwrap().zone(Tz::Europe__Paris).set("cron", cron);
        let schedule = setup.parse().unwrap();
        criterion.bench_function(&format!("cron_start {cron}: parse"), |b| b.iter(|| setup.parse()));
        for (span, after, until) in SPANS {
            let (after, until) = (after.parse().unwrap(), until.parse().unwrap());
            criterion.bench_function(&format!("cron_start {cron}: {span}"), |b| {
                b.iter(|| schedule.last_slot(black_box(after), black_box(until)));
            });
        }
    }
}
