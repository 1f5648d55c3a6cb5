//! A step's four `retry` attributes.

use downbeat_core::base::time::Millis;
use downbeat_core::model::{Backoff, Retry};
use downbeat_core::source::Findings;

use crate::markup::Element;

pub fn read(step: &Element<'_>, findings: &mut Findings) -> Option<Retry> {
    let attempts = step.get("retry").map_or(Some(1), |attempts| attempts.count(10, findings));
    let [backoff, delay, max_delay] = ["retry-backoff", "retry-delay", "retry-max-delay"].map(|name| step.get(name));
    if attempts == Some(1) {
        for idle in [backoff, delay, max_delay].into_iter().flatten() {
            let help = "set `retry` to 2 or more, as it counts the first attempt too, or remove this";
            findings.error(idle.key, format!("`{}` is set, but the step is not retried", idle.name)).help(help);
        }
        return None;
    }
    let backoffs = [("exponential", Backoff::Exponential), ("fixed", Backoff::Fixed)];
    let backoff = backoff.and_then(|backoff| backoff.choice(&backoffs, findings)).unwrap_or(Backoff::Exponential);
    let longest = Millis::seconds(86_400);
    let delay = delay.and_then(|delay| delay.duration(Millis(1), longest, findings)).unwrap_or(Millis::seconds(1));
    let max_delay = match max_delay {
        Some(most) if backoff == Backoff::Fixed => {
            findings.error(most.key, "`retry-max-delay` does not apply to a fixed delay").help("remove it");
            None
        }
        most => most.and_then(|most| most.duration(delay, longest, findings)),
    };
    Some(Retry { attempts: attempts?, delay, backoff, max_delay: max_delay.unwrap_or(delay.max(Millis::seconds(30))) })
}
