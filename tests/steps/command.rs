//! The `command` step: what it is given, what it gives, and how it is ended.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::harness::progress::{
    HOLD, assert_mentions, by_hand, flows, is_alive, lines_of, outcomes, release, shell, step,
};
use crate::harness::site::{Site, eventually, text};

/// Runs one command, and gives its step.
#[track_caller]
fn run(site: &Site, status: i32, config: &str, data: &Value) -> Value {
    let node = format!("work: {{type: command, config: {config}}}");
    site.apply("jobs/w.yaml", &format!("variables: {{v: default}}\nconstants: {{bin: bin}}\n{}", by_hand(&[node])));
    step(&site.json_with(status, &["start", "w", "--data", &data.to_string()]), "work").clone()
}

#[track_caller]
fn stdout(site: &Site, config: &str, data: &Value) -> String {
    text(&run(site, 0, config, data)["value"]["stdout"]).into()
}

fn script(site: &Site, name: &str, content: &str) {
    site.write(name, content);
    fs::set_permissions(site.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_command_gives_its_exit_code_and_both_streams() {
    let work = run(&Site::new(), 0, "{run: 'echo out | tr a-z A-Z; echo err >&2'}", &json!({}));
    assert_eq!(work["value"], json!({"exit_code": 0, "stdout": "OUT\n", "stderr": "err\n"}));
    assert_eq!([&work["attempts"][0]["stdout"], &work["attempts"][0]["stderr"]], ["OUT\n", "err\n"]);
}

#[test]
fn a_failure_gives_the_code_and_the_last_line_of_stderr() {
    let site = Site::new();
    let work = run(&site, 1, "{run: 'echo first >&2; echo disk is full >&2; exit 3'}", &json!({}));
    assert_eq!(work["attempts"][0]["error"], "exited with code 3: disk is full");
    assert_eq!(work["value"]["exit_code"], 3);
    assert_mentions(&site.json(&["show", "1"])["error"], "disk is full");

    let work = run(&site, 1, "{run: 'kill -KILL $$'}", &json!({}));
    assert_eq!(work["attempts"][0]["error"], "was ended by signal 9 (KILL)");
    assert_eq!(work["value"]["exit_code"], 137);
}

#[test]
fn args_reach_the_program_as_written() {
    let config = "{args: [printf, '<%s>', 'a b', '$HOME', '*', '', 1.10, 0755, true, '{{ v }}']}";
    assert_eq!(stdout(&Site::new(), config, &json!({})), "<a b><$HOME><*><><1.10><0755><true><default>");
}

#[test]
fn data_never_becomes_code() {
    let site = Site::new();
    let words = "a; touch ran $(touch ran) `touch ran` ' \" * {{ bin }} \\\n-n é";
    for config in [
        r#"{run: 'printf %s "$V"', env: {V: '{{ v }}'}}"#,
        "{args: [printf, '%s', '{{ v }}']}",
        "{args: [cat], stdin: '{{ v }}'}",
    ] {
        assert_eq!(stdout(&site, config, &json!({"v": words})), words, "{config}");
    }
    assert!(!site.path("jobs/ran").exists());
}

#[test]
fn start_data_sets_no_environment_variable_and_no_program() {
    let site = Site::new();
    let data = json!({"PATH": "/nowhere", "v": "given", "V": "given", "bin": "nowhere"});
    assert_eq!(stdout(&site, "{run: 'echo \"$v$V\" | cat'}", &data), "\n");
    script(&site, "jobs/bin/job", "#!/bin/sh\necho the right one\n");
    site.apply(
        "jobs/w.yaml",
        &format!("constants: {{bin: bin}}\n{}", by_hand(&["work: {type: command, config: {args: ['{{ bin }}/job']}}"])),
    );
    let instance = site.json(&["start", "w", "--data", &data.to_string()]);
    assert_eq!(step(&instance, "work")["value"]["stdout"], "the right one\n");
}

#[test]
fn check_refuses_data_where_code_goes() {
    let site = Site::new();
    // Templates also have functions called `namespace` and `range`.
    for name in ["v", "namespace", "range"] {
        for (config, expected) in [
            ("{run: 'echo {{ @ }}'}", "never a template"),
            ("{args: ['{{ @ }}']}", "constants only"),
            ("{args: [sh, -c, 'echo {{ @ }}']}", "could run it as code"),
            ("{run: ls, env: {PATH: '{{ @ }}'}}", "decides what code is run"),
        ] {
            let node = format!("work: {{type: command, config: {}}}", config.replace('@', name));
            site.write("w.yaml", format!("variables: {{{name}: a}}\n{}", by_hand(&[node])));
            let said = site.refused(&["check", "w.yaml"]);
            assert!(said.contains(expected) && said.contains("w.yaml:4:"), "{said}");
        }
    }
}

#[test]
fn values_that_are_not_text_are_written_as_json() {
    let site = Site::new();
    for (value, written) in
        [(json!(7), "7"), (json!(true), "true"), (json!(null), ""), (json!({"a": [1]}), r#"{"a":[1]}"#)]
    {
        assert_eq!(stdout(&site, "{args: [cat], stdin: '{{ v }}'}", &json!({"v": value})), written);
    }
}

#[test]
fn paths_start_at_the_workflows_folder() {
    let site = Site::new();
    script(&site, "jobs/bin/where", "#!/bin/sh\nbasename \"$(pwd -P)\"\n");
    assert_eq!(stdout(&site, "{run: bin/where}", &json!({})), "jobs\n");
    assert_eq!(stdout(&site, "{args: [bin/where]}", &json!({})), "jobs\n");
    assert_eq!(stdout(&site, "{args: [./where], cwd: '{{ bin }}'}", &json!({})), "bin\n");
}

#[test]
fn a_command_that_cannot_start_says_why() {
    let site = Site::new();
    site.write("jobs/plain", "#!/bin/sh\n");
    script(&site, "jobs/windows", "#!/bin/sh\r\n");
    script(&site, "jobs/bare", "print(1)\n");
    for (config, v, expected) in [
        ("{args: [./bare]}", String::new(), "needs a `#!` line"),
        ("{args: [no-such-program]}", String::new(), "was not found in PATH"),
        ("{args: [ls -l]}", String::new(), "its own item in `args`"),
        ("{args: [./plain]}", String::new(), "chmod +x"),
        ("{args: [./windows]}", String::new(), "CRLF"),
        ("{run: ls, cwd: gone}", String::new(), "gone does not exist"),
        ("{args: [echo, '{{ v }}']}", "a\0b".into(), "`args[1]` holds a NUL"),
        ("{run: ls, env: {V: '{{ v * 100 }}'}}", "x".repeat(100_000), "too long"),
        ("{args: [echo, '{{ v.w }}']}", String::new(), "`v.w` has no value"),
        ("{args: [echo, '{{ v.a | default(1) }} {{ v.b | trim }}']}", String::new(), "`v.b` has no value"),
        ("{args: [echo, '{{ v.trim() }}']}", String::new(), "use a filter"),
        ("{args: [echo, '{{ v | fromjson }}']}", "{".into(), "`fromjson` needs JSON text"),
        ("{args: [echo, \"{{ secrets['KEY'] | trim }}\"]}", String::new(), "DOWNBEAT_SECRET_KEY"),
        ("{args: [echo, '{{ secrets.TOKEN }}']}", String::new(), "DOWNBEAT_SECRET_TOKEN"),
    ] {
        assert_mentions(&run(&site, 1, config, &json!({"v": v}))["attempts"][0]["error"], expected);
    }
}

#[test]
fn stdin_is_empty_unless_given_and_may_be_large_or_go_unread() {
    let (site, data) = (Site::new(), json!({"v": "0123456789"}));
    assert_eq!(stdout(&site, "{args: [cat]}", &data), "");
    assert_eq!(stdout(&site, "{args: [cat], stdin: '{{ v * 30000 }}'}", &data).len(), 300_000);
    assert_eq!(stdout(&site, "{run: echo done, stdin: '{{ v * 30000 }}'}", &data), "done\n");
}

#[test]
fn a_command_knows_its_slot_instance_and_key() {
    let site = Site::new();
    let note = "echo $DOWNBEAT_SLOT $DOWNBEAT_INSTANCE $DOWNBEAT_IDEMPOTENCY_KEY >> seen";
    let start = "{type: scheduled_start, config: {first: '2026-11-09T09:00', timezone: Europe/Berlin}}";
    let source = format!("nodes:\n  go: {start}\n  {}\n  {}\n", shell("a", note, ""), shell("b", note, ""));
    site.at("2026-11-09T07:00:00Z").apply("w.yaml", &source);
    site.at("2026-11-09T08:03:00Z").ok(&["drain"]);
    site.ok(&["start", "w"]);

    let seen = site.read("seen");
    let (places, mut keys): (Vec<_>, Vec<_>) = seen.lines().map(|line| line.rsplit_once(' ').unwrap()).unzip();
    let (by_slot, by_hand) = ("2026-11-09T09:00:00+01:00 1", "2026-11-09T09:03:00+01:00 2");
    assert_eq!(places, [by_slot, by_slot, by_hand, by_hand]);
    keys.sort_unstable();
    keys.dedup();
    assert_eq!(keys.len(), 4, "{seen}");
}

#[test]
fn a_command_gets_only_the_secrets_it_maps_and_they_are_masked() {
    let site = Site::on_sqlite().with_env("DOWNBEAT_SECRET_TOKEN", "tiger-lily").with_env("OTHER", "inherited");
    let config = "{run: 'echo $OTHER $T $DOWNBEAT_SECRET_TOKEN. | tee got; echo $T >&2; exit 1', \
        env: {T: '{{ secrets.TOKEN }}'}}";
    let work = run(&site, 1, config, &json!({}));
    assert_eq!(site.read("jobs/got"), "inherited tiger-lily .\n");
    assert_eq!(work["value"]["stdout"], "inherited *** .\n");
    for file in ["site.db", "site.db-wal"] {
        assert!(!site.read(file).contains("tiger-lily"));
    }
}

#[test]
fn output_that_is_not_utf8_is_kept_as_text() {
    let printed = stdout(&Site::new(), r"{args: [printf, 'a\377\000\303\251']}", &json!({}));
    assert_eq!(printed, "a\u{fffd}\0é");
}

#[test]
fn long_output_keeps_its_head_and_tail() {
    let work = run(&Site::new(), 0, "{run: 'echo head; yes | head -c 2000000; echo tail'}", &json!({}));
    let (head, tail) = text(&work["attempts"][0]["stdout"]).split_once("\n[… 1475722 bytes cut …]\n").unwrap();
    assert!(head.starts_with("head\ny\n") && tail.ends_with("y\ntail\n"));
    assert_eq!([head.len(), tail.len()], [256 * 1024; 2]);
    assert_eq!(work["value"]["stdout"], work["attempts"][0]["stdout"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_flood_of_output_costs_no_memory() {
    let peak_kib = |bytes: &str| -> u64 {
        let site = Site::new();
        let peak = shell("peak", "grep VmHWM /proc/$PPID/status", "");
        site.apply("w.yaml", &by_hand(&[shell("flood", &format!("yes | head -c {bytes}"), ""), peak]));
        let instance = site.json(&["start", "w"]);
        text(&step(&instance, "peak")["value"]["stdout"]).split_whitespace().nth(1).unwrap().parse().unwrap()
    };
    let (small, large) = (peak_kib("1M"), peak_kib("128M"));
    assert!(large < small + 24 * 1024, "{small} KiB grew to {large} KiB");
}

#[test]
fn output_can_be_followed_while_the_step_runs() {
    let site = Site::new();
    site.write("hold", "");
    let first = shell("a", &format!("printf 'early\\nla'; echo $$ > began; {HOLD}; echo te"), "");
    site.apply("w.yaml", &by_hand(&[first, shell("b", "echo next", "")]));
    let mut start = site.spawn(&["start", "w"]);
    lines_of(&site, "began", 1);
    let mut follower = site.spawn(&["show", "--follow", "1"]);
    eventually("the first line is shown", || follower.stdout().contains("early\n").then_some(()));
    release(&site);
    assert!(follower.wait().success() && start.wait().success());
    let shown = follower.stdout();
    let lines: Vec<_> = shown.lines().filter(|line| line.contains('│')).collect();
    assert_eq!(lines, ["a │ early", "a │ late", "b │ next"], "{shown}");
}

/// Notes the ids of the shell and of a child, and then whether it was asked to end.
fn family() -> String {
    format!("trap 'echo TERM > asked; exit 0' TERM; ({HOLD}) & printf '%s\\n' $$ $! > ids; wait")
}

#[test]
fn a_timeout_ends_the_whole_group() {
    let site = Site::new();
    site.write("hold", "");
    site.apply("w.yaml", &by_hand(&[shell("work", &family(), "timeout: 1s"), shell("next", "touch ran", "")]));
    let instance = site.json_with(1, &["start", "w"]);
    assert_eq!(outcomes(&instance, "work"), ["failed"]);
    assert_mentions(&instance["error"], "1s");
    assert!(!lines_of(&site, "ids", 2).iter().any(|id| is_alive(id)));
    assert_eq!(site.read("asked"), "TERM\n");
    assert!(!site.path("ran").exists());
}

/// Cancels a command from another process, and gives its site once the engine has dealt with that.
fn cancelled(run: &str) -> Site {
    let site = Site::new();
    site.write("hold", "");
    site.apply("w.yaml", &by_hand(&[shell("work", run, "retry: {attempts: 3, delay: 1ms}")]));
    let mut start = site.spawn(&["start", "w"]);
    let ids = lines_of(&site, "ids", 2);
    site.ok(&["cancel", "1"]);
    assert_eq!(start.wait().code(), Some(1));
    assert!(!ids.iter().any(|id| is_alive(id)));
    let instance = site.json(&["show", "1"]);
    assert_eq!(instance["status"], "cancelled");
    assert_eq!(outcomes(&instance, "work"), ["cancelled"]);
    site
}

#[test]
fn cancel_ends_the_whole_group() {
    assert_eq!(cancelled(&family()).read("asked"), "TERM\n");
}

#[test]
fn what_ignores_term_is_killed() {
    cancelled(&format!("trap '' TERM; ({HOLD}) & printf '%s\\n' $$ $! > ids; wait"));
}

#[test]
#[cfg(target_os = "linux")]
fn cancel_also_ends_what_left_the_group() {
    cancelled(&format!("echo $$ > ids; setsid sh -c 'echo $$ >> ids; {HOLD}' & wait"));
}

#[test]
fn a_background_job_outlives_a_success_but_not_a_failure() {
    for status in [0, 1] {
        let site = Site::new();
        site.write("jobs/hold", "");
        let work = run(&site, status, &format!("{{run: '({HOLD}) & printf $!; exit {status}'}}"), &json!({}));
        assert_eq!(is_alive(text(&work["value"]["stdout"])), status == 0);
    }
}

#[test]
fn a_low_limit_on_open_files_holds_up_no_command() {
    let (site, ids): (_, Vec<_>) = (Site::new(), (0..24).map(|number| format!("s{number}")).collect());
    let meet = "printf . >> began; while [ -e hold ] && [ $(wc -c < began) -lt 24 ]; do sleep 0.2; done";
    let nodes: Vec<_> = ids.iter().map(|id| shell(id, meet, "")).collect();
    let lines: Vec<_> = ids.iter().map(|id| format!("go > {id}")).collect();
    site.write("hold", "");
    site.write("wide.yaml", by_hand(&nodes) + &flows(&lines.iter().map(String::as_str).collect::<Vec<_>>()));
    let limited = format!("ulimit -Sn 48; exec '{}' test wide.yaml", env!("CARGO_BIN_EXE_downbeat"));
    site.write("w.yaml", by_hand(&[shell("engine", &limited, "")]));
    site.ok(&["test", "w.yaml"]);
    assert_eq!(site.read("began").len(), 24);
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_leads_a_session_of_its_own() {
    let stat = stdout(&Site::new(), "{args: [cat, /proc/self/stat]}", &json!({}));
    let fields: Vec<_> = stat.split(' ').collect();
    let (process, group, session) = (fields[0], fields[4], fields[5]);
    assert_eq!([group, session], [process; 2]);
}

#[test]
fn a_broken_pipe_ends_a_command_and_its_own_path_finds_its_program() {
    let site = Site::new();
    site.write("bin/pipe", "#!/bin/sh\nkill -PIPE $$\n");
    fs::set_permissions(site.path("bin/pipe"), fs::Permissions::from_mode(0o755)).unwrap();
    for config in ["args: [bin/pipe]".into(), format!("args: [pipe], env: {{PATH: '{}'}}", site.path("bin").display())]
    {
        site.apply("w.yaml", &by_hand(&[format!("work: {{type: command, config: {{{config}}}}}")]));
        assert_mentions(&site.json_with(1, &["start", "w"])["error"], "(PIPE)");
    }
}

#[test]
fn a_commands_own_path_passes_over_what_cannot_be_run_and_hides_the_engines() {
    let site = Site::new();
    site.write("folder/tool/.keep", "");
    for (folder, mode) in [("plain", 0o644), ("bin", 0o755), ("later", 0o755)] {
        site.write(&format!("{folder}/tool"), format!("#!/bin/sh\necho {folder}\n"));
        fs::set_permissions(site.path(&format!("{folder}/tool")), fs::Permissions::from_mode(mode)).unwrap();
    }
    let apply = |program: &str| {
        let config = format!("{{args: [{program}], env: {{PATH: 'absent:folder:plain:bin:later'}}}}");
        site.apply("w.yaml", &by_hand(&[format!("work: {{type: command, config: {config}}}")]));
    };
    apply("tool");
    assert_eq!(site.json(&["start", "w"])["result"]["stdout"], "bin\n");
    apply("ls");
    assert_mentions(&site.json_with(1, &["start", "w"])["error"], "was not found in PATH");
}

#[cfg(target_os = "linux")]
#[test]
fn a_script_in_path_needs_no_interpreter_line() {
    let site = Site::new();
    site.write("bin/plain", "echo from a plain script\n");
    fs::set_permissions(site.path("bin/plain"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", site.path("bin").display());
    let site = site.with_env("PATH", path);
    site.apply("w.yaml", &by_hand(&["work: {type: command, config: {args: [plain]}}"]));
    assert_eq!(site.json(&["start", "w"])["result"]["stdout"], "from a plain script\n");
}
