//! Knows where well-known programs take code: in an argument, from their input, or by an environment variable.
//!
//! No list can be complete. This one catches the slips of an author who means well.

/// An argument as it is written.
#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    pub text: &'a str,
    /// Someone other than the author can sway it.
    pub has_data: bool,
}

pub struct Danger<'a> {
    pub index: usize,
    pub program: &'a str,
    pub help: &'static str,
}

const STEERING_PREFIXES: [&str; 6] = ["LD_", "DYLD_", "BASH_FUNC_", "GIT_CONFIG", "LUA_INIT", "XDG_CONFIG_"];
const STEERING_NAMES: &str = "PATH CDPATH FPATH ENV BASH_ENV BASHOPTS SHELLOPTS IFS PS4 PROMPT_COMMAND ZDOTDIR SHELL \
    HOME GCONV_PATH EDITOR VISUAL PAGER LESSOPEN PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE PYTHONWARNINGS \
    PERL5LIB PERL5OPT PERLLIB RUBYLIB RUBYOPT NODE_OPTIONS NODE_PATH CLASSPATH JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS \
    _JAVA_OPTIONS LUA_PATH LUA_CPATH PHPRC GIT_SSH GIT_SSH_COMMAND GIT_EXEC_PATH GIT_ASKPASS GIT_EXTERNAL_DIFF \
    SSH_ASKPASS RSYNC_RSH TAR_OPTIONS MAKEFLAGS";

/// Whether an environment variable decides which code a shell, the loader or an interpreter runs.
pub fn steers_programs(name: &str) -> bool {
    lists(STEERING_NAMES, name) || STEERING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Programs whose first operand is code, a file of code, or another program. Each field is a list of words.
struct Syntax {
    programs: &'static str,
    /// Options whose value is the code, in place of that operand.
    code: &'static str,
    /// Other options that take a value.
    valued: &'static str,
    /// Options whose value may be data.
    data: &'static str,
}

const SHELLS: Syntax = Syntax {
    programs: "sh ash bash dash ksh mksh zsh",
    code: "",
    valued: "-o +o -O +O --rcfile --init-file",
    data: "",
};

const INTERPRETERS: [Syntax; 8] = [
    SHELLS,
    Syntax { programs: "fish csh tcsh", code: "-c --command", valued: "", data: "" },
    Syntax { programs: "python pypy", code: "", valued: "-W -X", data: "" },
    Syntax { programs: "perl ruby lua Rscript osascript", code: "-e -E", valued: "-I -r", data: "" },
    Syntax { programs: "node nodejs", code: "-e -p --eval --print", valued: "-r --require --import", data: "" },
    Syntax { programs: "php", code: "-r", valued: "-d -c", data: "" },
    Syntax { programs: "awk gawk mawk", code: "-f -e", valued: "", data: "-v -F" },
    Syntax { programs: "sed", code: "-e -f", valued: "", data: "" },
];

const WRAPPERS: [Syntax; 4] = [
    Syntax { programs: "nohup setsid time exec busybox flock chroot", code: "", valued: "-w", data: "" },
    Syntax { programs: "env sudo doas", code: "", valued: "-u -g -C -D", data: "" },
    Syntax { programs: "nice ionice stdbuf timeout", code: "", valued: "-n -c -k -s", data: "" },
    Syntax { programs: "xargs", code: "", valued: "-I -d -a -n -P", data: "" },
];

/// These join their arguments into a line for a shell.
const JOINERS: &str = "ssh su watch";

/// The first argument with data that could be run as code.
pub fn data_as_code<'a>(words: &[Word<'a>]) -> Option<Danger<'a>> {
    let with_data = |start: usize, end: usize, help| {
        let index = (start..end.min(words.len())).find(|index| words[*index].has_data)?;
        Some(Danger { index, program: words[start].text, help })
    };
    let start = program(words);
    let in_wrapper = with_data(0, start + 1, "put data after the program that it starts, or in `env`");
    let own = || match words.get(start).map(name)? {
        name if lists(JOINERS, name) => with_data(start, words.len(), "send the data through `stdin`"),
        _ => in_interpreter(words, start, interpreter(&words[start])?),
    };
    // As in `docker exec db sh -c …`, or with a shell whose name is a constant.
    let nested = || {
        let could_be_shell = |at: &usize| {
            let is_shell =
                lists(SHELLS.programs, name(&words[*at])) || (*at == start && words[*at].text.contains("{{"));
            is_shell && words[at + 1..].iter().take(4).any(|word| has_option(word, "-c"))
        };
        (start..words.len()).filter(could_be_shell).find_map(|at| in_interpreter(words, at, &SHELLS))
    };
    in_wrapper.or_else(own).or_else(nested)
}

/// The interpreter, if the command is one that reads its code from its input.
pub fn runs_its_input<'a>(words: &[Word<'a>]) -> Option<&'a str> {
    let (program, rest) = words.get(program(words)..)?.split_first()?;
    let syntax = interpreter(program)?;
    let Options { end, gave_code, .. } = options(rest, syntax);
    let is_told_to = lists(SHELLS.programs, name(program)) && rest[..end].iter().any(|word| has_option(word, "-s"));
    let has_no_file = rest.get(end).is_none_or(|file| ["-", "/dev/stdin"].contains(&file.text));
    (is_told_to || (has_no_file && !gave_code)).then_some(program.text)
}

fn in_interpreter<'a>(words: &[Word<'a>], start: usize, syntax: &Syntax) -> Option<Danger<'a>> {
    let rest = &words[start + 1..];
    let Options { end, gave_code, is_closed, with_data } = options(rest, syntax);
    let danger = |index, help| Some(Danger { index: start + 1 + index, program: words[start].text, help });
    let use_env = "pass the data in `env`, and let the code read it from there";
    let reads_input =
        rest[..end].iter().any(|word| has_option(word, "-s")) && lists(SHELLS.programs, name(&words[start]));
    match (with_data, rest.get(end).filter(|operand| operand.has_data)) {
        (Some(index), _) => danger(index, use_env),
        (None, Some(_)) if !gave_code && !reads_input => danger(end, use_env),
        (None, Some(operand)) if !is_closed && operand.text.starts_with('{') => {
            danger(end, "put `--` before it, so that it cannot be taken for an option")
        }
        _ => None,
    }
}

/// Where the program stands that does the work, past any such as `sudo` and `nice`.
fn program(words: &[Word<'_>]) -> usize {
    let mut at = 0;
    while let Some(word) = words.get(at).filter(|word| !word.has_data)
        && let Some(syntax) = WRAPPERS.iter().find(|syntax| lists(syntax.programs, name(word)))
    {
        at += 1 + options(&words[at + 1..], syntax).end;
        // A lock file, a root folder or a time limit comes first.
        at += usize::from(lists("flock chroot timeout", name(word)));
        while words.get(at).is_some_and(|word| word.text.contains('=') || word.text.starts_with('-')) {
            at += 1;
        }
        at = at.min(words.len());
    }
    at
}

#[derive(Default)]
struct Options {
    /// Where the first operand stands.
    end: usize,
    gave_code: bool,
    /// By `--`.
    is_closed: bool,
    with_data: Option<usize>,
}

fn options(words: &[Word<'_>], syntax: &Syntax) -> Options {
    let mut found = Options::default();
    while let Some(word) = words.get(found.end).filter(|word| word.text.len() > 1 && word.text.starts_with(['-', '+']))
        && !found.is_closed
    {
        // In a cluster such as `-euo`, only the last letter can take the next word.
        let is_one_of = |list: &str| {
            list.split(' ')
                .any(|option| word.text == option || (has_option(word, option) && word.text.ends_with(&option[1..])))
        };
        let is_code = is_one_of(syntax.code);
        let takes_data = is_one_of(syntax.data);
        let length = 1 + usize::from(is_code || takes_data || is_one_of(syntax.valued));
        let next = (found.end + length).min(words.len());
        found.with_data = found.with_data.or((found.end..next).find(|at| words[*at].has_data && !takes_data));
        found.gave_code |= is_code;
        found.is_closed = word.text == "--";
        found.end = next;
    }
    found
}

/// Whether the word is a short option, alone or in a cluster.
fn has_option(word: &Word<'_>, option: &str) -> bool {
    let letters = word.text.strip_prefix('-').filter(|letters| letters.chars().all(|c| c.is_ascii_alphabetic()));
    letters.zip(option.strip_prefix('-')).is_some_and(|(letters, letter)| letter.len() == 1 && letters.contains(letter))
}

fn interpreter(word: &Word<'_>) -> Option<&'static Syntax> {
    INTERPRETERS.iter().find(|syntax| lists(syntax.programs, name(word)))
}

/// `/usr/bin/python3.12` is `python`.
fn name<'a>(word: &Word<'a>) -> &'a str {
    word.text.rsplit('/').next().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

fn lists(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
