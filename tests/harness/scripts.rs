//! Runs one node or one script, and gives what came of it.

use serde_json::Value;

use super::progress::{by_hand, step};
use super::site::{Site, text};

/// A `script` node's line. `options` are its other keys, such as `timeout: 1s`.
pub fn script(id: &str, code: &str, options: &str) -> String {
    format!("{id}: {{type: script, config: {{code: {}}}, {options}}}", Value::from(code))
}

/// Starts a workflow of one node, `work`, and gives its step.
#[track_caller]
pub fn run_node(site: &Site, status: i32, node: &str) -> Value {
    site.apply("w.yaml", &by_hand(&[node]));
    step(&site.json_with(status, &["start", "w"]), "work").clone()
}

#[track_caller]
pub fn value_of(site: &Site, code: &str) -> Value {
    run_node(site, 0, &script("work", code, ""))["value"].take()
}

#[track_caller]
pub fn error_of(site: &Site, code: &str) -> String {
    text(&run_node(site, 1, &script("work", code, ""))["attempts"][0]["error"]).into()
}

/// Evaluates each expression in one script, and expects it to throw an error that says so.
#[track_caller]
pub fn assert_throws(site: &Site, cases: &[(&str, &str)]) {
    let caught = |(code, _): &(&str, &str)| format!("await (async () => {code})().then(() => 'no error', String)");
    let errors = value_of(site, &format!("return [{}];", cases.iter().map(caught).collect::<Vec<_>>().join(",")));
    for (index, (code, expected)) in cases.iter().enumerate() {
        assert!(text(&errors[index]).contains(expected), "`{code}` gave {}", errors[index]);
    }
}
