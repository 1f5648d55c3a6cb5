//! The pages in headless Chromium.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::harness::libraries;
use crate::harness::served::Served;
use crate::harness::site::{Site, assert_says, eventually, running, starting};

struct Browser {
    driver: Child,
    client: Client,
    runtime: Runtime,
    url: String,
}

impl Browser {
    fn at(served: &Served) -> Self {
        let mut driver = Command::new("chromedriver");
        driver.arg("--port=0").env("HOME", served.site.path("")).env("TMPDIR", served.site.path("")).process_group(0);
        let mut driver = driver.stdout(Stdio::piped()).spawn().expect("chromedriver is installed");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
        let port =
            lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()));
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --no-proxy-server --disable-sync \
                     --disable-background-networking --disable-component-update --window-size=1280,1400";
        let mut flags: Vec<_> = flags.split_whitespace().collect();
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({"goog:chromeOptions": {"args": flags}}).as_object().unwrap().clone();
        let (runtime, address) = (Runtime::new().unwrap(), format!("http://127.0.0.1:{}", port.unwrap()));
        let client = runtime
            .block_on(async { ClientBuilder::new(HttpConnector::new()).capabilities(wanted).connect(&address).await });
        Self { driver, client: client.unwrap(), runtime, url: served.url.clone() }
    }

    fn signed_in(served: &Served) -> Self {
        let browser = Self::at(served);
        browser.open("/");
        browser.fill("key", &served.key("admin"));
        browser.click("main button");
        browser.wait_for("h1", "Workflows");
        browser
    }

    fn open(&self, path: &str) {
        self.runtime.block_on(self.client.goto(&format!("{}{path}", self.url))).unwrap();
    }

    /// It tries again, since a part of the page may be replaced at any moment.
    fn with(
        &self,
        css: &str,
        act: impl AsyncFn(fantoccini::elements::Element) -> Result<(), fantoccini::error::CmdError>,
    ) {
        eventually(css, || self.runtime.block_on(async { act(self.client.find(Locator::Css(css)).await?).await }).ok());
    }

    fn click(&self, css: &str) {
        self.with(css, async |it| it.click().await);
    }

    fn fill(&self, name: &str, text: &str) {
        self.with(&format!("[name='{name}']"), async |it| it.clear().await.and(it.send_keys(text).await));
    }

    fn ask(&self, script: &str) -> Value {
        self.runtime.block_on(self.client.execute(script, Vec::new())).unwrap_or_default()
    }

    fn wait_for(&self, css: &str, text: &str) {
        let shown = || self.ask(&format!("return document.querySelector({})?.innerText", json!(css)));
        eventually(&format!("{css} says {text}"), || shown().as_str()?.contains(text).then_some(()));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(self.client.clone().close());
        let _ = kill_process_group(Pid::from_child(&self.driver), Signal::KILL);
        let _ = self.driver.wait();
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_new_user_signs_in_makes_a_workflow_schedules_it_and_reads_its_output() {
    let served = Served::of(Site::new(), &[]);
    served.process.wait_for_log("sign-in?token=");
    let (browser, log) = (Browser::at(&served), served.process.stderr());
    browser.open(&format!("/sign-in?{}", log.split("sign-in?").nth(1).unwrap().lines().next().unwrap()));
    browser.wait_for("main", "No workflows yet");
    browser.click("a[href='/new']");
    browser.fill("id", "tick");
    browser.click("main button.primary");
    browser.click("option[value=interval_start]");
    browser.fill("config.every", "2 fortnights");
    browser.wait_for("#preview .error", "is not a duration");
    browser.click("[name='config.every'][aria-invalid=true]");
    browser.fill("config.every", "2s");
    browser.wait_for("#preview", "Every 2 seconds");
    browser.click("#settings button.primary");
    browser.wait_for("#history", "completed");
    browser.click("#history a.name");
    browser.wait_for("#steps pre", "Hello, 20");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_librarys_start_type_gets_the_same_form() {
    let served = Served::of(libraries::with_libraries(&["sunrise_start"]).on_the_real_clock(), &[]);
    let browser = Browser::signed_in(&served);
    browser.open("/workflows/healthy/settings");
    browser.click("option[value=sunrise_start]");
    browser.fill("config.latitude", "148");
    browser.wait_for("#preview", "from -89 to 89");
    assert_says(
        browser.ask("return document.querySelector('#settings').innerText").as_str().unwrap(),
        &["Degrees north", "One instance at a time"],
    );
    browser.fill("config.latitude", "48.86");
    browser.fill("config.longitude", "2.35");
    browser.wait_for("#preview li:nth-child(8)", "UTC");
    browser.click("#settings button.primary");
    browser.wait_for(".heading", "Start (sunrise_start: latitude=48.86, longitude=2.35)");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn output_shows_while_a_step_runs_and_the_instance_can_be_steered() {
    let served = Served::of(Site::new(), &[]);
    let work = running("n_work", "echo begun; until [ -e go ]; do sleep 0.1; done; echo going on; test -e mended");
    served.site.apply("job.yaml", &(starting("start", "") + &work + "  n_one: {type: wait}\n  n_two: {type: wait}\n"));
    let browser = Browser::signed_in(&served);
    browser.click("a[href='/workflows/job/start']");
    browser.click("main button.primary");
    browser.wait_for("#steps pre", "begun");
    served.site.write("go", "");
    browser.wait_for("#steps pre", "going on");
    browser.wait_for("h1", "failed");
    served.site.write("mended", "");
    browser.click("button[value=retry]");
    browser.fill("data", "{\"approved\": true}");
    browser.click("button[value=signal]");
    browser.wait_for("#calls", "n_two waits");
    browser.click("button[value=cancel]");
    browser.wait_for("h1", "cancelled");
    assert_eq!(served.site.json(&["show", "1"])["steps"][1]["value"], json!({"approved": true}));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn hostile_text_stays_text_in_every_field() {
    const HOSTILE: &str = "\"'></textarea></title></pre><b id=breach>x</b><script>breach=1</script>{{ 7 * 7 }}";
    let (served, quoted) = (Served::of(Site::new(), &[]), json!(HOSTILE));
    let steps = format!(
        "  n_say: {{type: script, label: {quoted}, config: {{code: 'console.log(context.payload.text); throw context.payload.text'}}}}\n"
    );
    let flows = format!("flows: [{{from: n_start, to: n_say, when: {}}}]\n", json!(format!("{quoted} != ''")));
    let source =
        format!("label: {quoted}\ndescription: {quoted}\n{}{steps}{flows}", starting("interval_start", "every: 1d"));
    served.site.apply("job.yaml", &source);
    served.site.expect(1, &["start", "job", "--data", &json!({"text": HOSTILE}).to_string()]);
    served.site.ok(&["pause", "--note", HOSTILE]);
    let browser = Browser::signed_in(&served);
    let assert_is_text = |place: &str| {
        assert_eq!(browser.ask("return window.breach === undefined"), true, "{place}");
        assert_eq!(browser.ask(&format!("return document.body.innerText.includes({quoted})")), true, "{place}");
    };
    let pages = ["/", "/timeline", "/instances", "/instances/1", "/status", "/new"].map(String::from);
    let tabs = ["/slots", "/versions", "/source", "/start", "/backfill", "/settings", ""]
        .map(|tab| format!("/workflows/job{tab}"));
    for path in pages.iter().chain(&tabs) {
        browser.open(path);
        assert_is_text(path);
        let fields = "[...document.querySelectorAll('main :is(input:not([type]), [type=search], textarea)')]";
        let send = format!(
            "const fields = {fields}; fields.forEach(it => it.value = {quoted}); window.isOld = fields.length > 0;
             fields[0]?.form.requestSubmit(fields[0].form.querySelector('button'))"
        );
        browser.ask(&send);
        eventually("the form is answered", || {
            (browser.ask("return !window.isOld && document.readyState") == "complete").then_some(())
        });
        assert_is_text(&format!("{path}, sent"));
    }
    browser.wait_for("main", &format!("Disabled: {HOSTILE}"));
}
