use std::path::Path;
use std::sync::LazyLock;

use downbeat_core::base::time::Clock;
use downbeat_core::extend::Registry;
use downbeat_core::source::{Located, Report, Source};

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let mut registry = Registry::new(crate::all());
    registry.add_format(downbeat_core::check::Yaml);
    registry
});

fn findings(config: &str) -> Vec<Located> {
    let text = format!(
        "variables: {{v: a, json: b}}\nconstants: {{c: sh}}\nnodes:\n  go: {{type: start}}\n  \
         work:\n    type: command\n    config:\n      {}\n",
        config.replace('\n', "\n      ")
    );
    let source = Source::decode(Path::new("w.yaml"), text.as_bytes()).unwrap();
    let zone = REGISTRY.zones.require("UTC").unwrap();
    let report = match downbeat_core::check::check(source, &REGISTRY, &zone, Clock::machine().now()) {
        Ok(checked) => Report::new(&checked.source, checked.warnings),
        Err(report) => report,
    };
    report.located().collect()
}

#[track_caller]
fn finds(config: &str, expected: &str) {
    let said: Vec<_> = findings(config)
        .into_iter()
        .map(|found| format!("{:?}: {}; {}", found.severity, found.message, found.help.unwrap_or_default()))
        .collect();
    assert!(said.len() == 1 && said[0].contains(expected), "{config}\n{said:#?}");
}

#[track_caller]
fn passes(config: &str) {
    let found = findings(config);
    assert!(found.is_empty(), "{config}\n{found:#?}");
}

#[test]
fn a_command_has_one_form() {
    finds("cwd: .", "needs `run` or `args`");
    finds("run: ls\nargs: [ls]", "not both");
    finds("rum: ls", "did you mean `run`");
    finds("run: ' '", "must be a shell command");
    finds("args: ls -l", "must be a list");
    finds("args: []", "must begin with a program");
    finds("args: [ls, [a]]", "`args[1]` must be text");
    finds("run: ls\nenv: {A=B: c}", "cannot name an environment variable");
    finds("run: ls\nenv: {DOWNBEAT_IDEMPOTENCY_KEY: c}", "set by the engine");
}

#[test]
fn a_template_in_run_points_to_env() {
    finds(
        "run: echo {{ v }}",
        "Error: `{{ v }}` is not filled in: `run` is never a template; add `env: {V: '{{ v }}'}`",
    );
    finds("run: echo {{secrets.TOKEN | trim}}", "Error");
    finds("run: echo {{ undeclared }}", "Warning");
    let found = findings("run: |\n  date\n  echo {{ v }}");
    assert_eq!((found[0].line, found[0].column), (Some(10), Some(14)));
}

#[test]
fn other_programs_braces_pass() {
    passes("run: docker ps --format '{{.Names}} {{json .}} {{range .Ports}}{{ . }}{{end}}'");
    passes("run: awk '{{print $1}}'; echo ${#x} {{ {{}} {{{}}} {{é");
}

#[test]
fn the_program_uses_constants_only() {
    passes("args: ['{{ c }}', script.sh, '{{ v }}']");
    for program in ["{{ v }}", "./{{ slot }}", "{{ secrets.X }}"] {
        finds(&format!("args: ['{program}']"), "constants only");
    }
}

#[test]
fn data_steers_no_program() {
    for name in ["PATH", "LD_PRELOAD", "BASH_ENV", "ENV", "NODE_OPTIONS"] {
        finds(&format!("run: ls\nenv: {{{name}: '/opt/{{{{ v }}}}'}}"), "decides what code is run");
        passes(&format!("run: ls\nenv: {{{name}: '/opt/{{{{ c }}}}'}}"));
    }
    finds("run: ./build\ncwd: '{{ v }}'", "`cwd` cannot use");
    passes("run: ./build\ncwd: '{{ c }}'");
}

fn with_data(args: &str) -> String {
    let words: Vec<_> = args.split(' ').map(|word| format!("'{}'", word.replace('@', "{{ v }}"))).collect();
    format!("args: [{}]", words.join(", "))
}

#[test]
fn data_is_refused_where_code_goes() {
    let refused = "sh -c @; /bin/bash -euo pipefail -c echo@; sh @; sh -c -- @; {{c}} -c @; python3.12 -c @; \
        python -m @; perl -ne @; perl -e 1 @; node --eval=@; awk @; awk -f @; sed -e s/a/@/; env @; env A=@ ls; \
        sudo -u app nice -n 5 sh -c @; timeout 5 @; flock lock -c @; ssh host ls @; docker exec db sh -c @";
    refused.split("; ").for_each(|args| finds(&with_data(args), "could run it as code"));
}

#[test]
fn data_passes_as_a_plain_argument() {
    let plain = "echo @; grep -c @; grep sh @; sh -c code sh @; bash -o pipefail job.sh @; sh -s -- @; \
        python3 job.py -c @; python -m job @; perl -e 1 -- @; node job.js @; awk -v a=@ code @; \
        sudo -u app ./job @; timeout 5 ./job @; docker exec db sh -c code sh @; env; timeout; sh -o";
    plain.split("; ").for_each(|args| passes(&with_data(args)));
}

#[test]
fn data_is_no_input_for_an_interpreter_without_a_script() {
    for command in ["args: [sh]", "args: [bash, -s, a]", "args: [sudo, python3, '-']", "run: sh -e"] {
        finds(&format!("{command}\nstdin: 'echo {{{{ v }}}}'"), "would run it as code");
        passes(&format!("{command}\nstdin: 'echo {{{{ c }}}}'"));
    }
    for command in ["args: [sh, job.sh]", "args: [perl, -ne, print]", "args: [sh, -c, cat]", "run: sed -n p"] {
        passes(&format!("{command}\nstdin: '{{{{ v }}}}'"));
    }
}

#[test]
fn a_shell_variable_where_no_shell_reads_it_is_warned_of() {
    finds("run: ls\nenv: {PATH: '/opt/bin:$PATH'}", "Warning: `$PATH` is not expanded in `PATH`");
    finds("run: ls\nenv: {OUT: '${tmp:-/tmp}/{{ v }}'}", "`${tmp:-/tmp}` is not expanded");
    finds("run: ls\nenv: {KEY: $API_KEY_2}", "`$API_KEY_2` is not expanded");
    finds("run: ls\ncwd: $HOME/jobs", "`$HOME` is not expanded in `cwd`");
    finds("run: ls\ncwd: ~/app", "Warning: `~` is not expanded in `cwd`");
    finds("run: ls\nenv: {DIRS: '/opt:~/bin'}", "`~` is not expanded in `DIRS`");
    finds("run: ls\nenv: {DAY: 'on $(date +%F)'}", "`$(date +%F)` is not expanded in `DAY`");
    for value in [
        "~",
        "~1.2",
        "http://h/~/a",
        "{{ '~' }}/a",
        "$(",
        "$5",
        "^a$",
        "pa$$word",
        "$2b$10$Abc",
        "$ORIGIN/lib",
        "${{ v }}",
        "{{ '$' }}PATH",
        "$é",
        "${",
    ] {
        passes(&format!("run: ls\nenv: {{A: \"{value}\"}}"));
    }
}
