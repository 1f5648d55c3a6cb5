//! A script that uses its state, storage, other workflows and an event, and a secret whose file keeps changing.

use serde_json::Value;

use crate::harness::site::{Site, starting, text};

const CODE: &str = "
    const { value: number } = await services.state.increment('runs', 1, { name: 'count' });
    await services.storage.put({ key: 'latest', value: number, overwrite: true });
    await services.workflows.start('spawned', {});
    await services.workflows.call('asked', {});
    await services.events.emit('script.ran', {});
    return { number, token: secrets.TOKEN };";

const LISTENER: &str = r#"<woml>
  <workflow id="told">
    <triggers><event id="ran" name="script.ran" /></triggers>
    <steps><step id="note"><script>return 1;</script></step></steps>
  </workflow>
</woml>"#;

pub fn set_up(site: &Site) {
    rotate_secret(site, 0);
    site.apply("spawned.yaml", &starting("start", ""));
    site.apply("asked.yaml", &starting("start", ""));
    site.apply("told.woml", LISTENER);
    // Under dense faults a script takes many attempts. If they piled up, they would take all of the site's seats.
    let start = starting("interval_start", "every: 1s, overlap: skip, timezone: UTC");
    // A store that is away fails a service, and only a thrown error of the script's own is always tried again.
    let code = Value::from(format!("try {{ {CODE} }} catch (error) {{ throw new Error(error.message); }}"));
    let step = format!("{{type: script, config: {{code: {code}}}, retry: {{attempts: 100, delay: 100ms}}}}");
    site.apply("scripted.yaml", &format!("{start}  n_work: {step}\n"));
}

pub fn rotate_secret(site: &Site, number: u64) {
    site.write("secrets/.new", format!("token-{number:08}"));
    std::fs::rename(site.path("secrets/.new"), site.path("secrets/TOKEN")).unwrap();
}

/// Each slot before that time must have done each thing once, however many attempts it took. Gives what it saw.
pub fn audit(site: &Site, before: &str) -> String {
    let all = site.instances("scripted");
    let children = ["spawned", "asked", "told"].map(|workflow| site.instances(workflow));
    let mut numbers = Vec::new();
    let mut attempts = 0;
    for id in all.iter().filter(|instance| text(&instance["slot"]) < before).map(|instance| &instance["id"]) {
        let instance = site.show(id);
        let started = children.each_ref().map(|rows| rows.iter().filter(|child| child["parent"] == *id).count());
        let result = &instance["result"];
        assert_eq!((result["token"].as_str(), started), (Some("***"), [1; 3]), "{instance:#}");
        numbers.push(result["number"].as_u64().unwrap());
        attempts += instance["steps"][0]["attempts"].as_array().unwrap().len();
    }
    let scripts = numbers.len();
    numbers.sort_unstable();
    numbers.dedup();
    assert_eq!(numbers.len(), scripts, "two scripts got one number");
    let highest = *numbers.last().unwrap();
    assert!(highest <= site.instances("scripted").len() as u64, "a script counted twice, up to {highest}");
    format!("{scripts} scripts counted, started, called and emitted once each, in {attempts} attempts")
}
