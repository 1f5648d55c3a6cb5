//! The manual's examples work, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use crate::site::{Site, project};

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(project().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .chain([project().join("README.md")])
        .collect()
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(project().join(path)).unwrap()
}

/// The fenced blocks of a page, each as its language and its text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// A page without its fenced blocks.
fn prose(page: &str) -> String {
    page.split("\n```").step_by(2).collect()
}

/// Wraps a fragment until it is a workflow. Gives nothing for YAML or XML of another kind.
fn workflow(language: &str, block: &str) -> Option<(&'static str, String)> {
    let has_line = |start| block.lines().any(|line| line.starts_with(start));
    let start = if has_line("n_start") { "" } else { "  n_start: {type: start}\n" };
    let manual = "<triggers><manual id=\"byHand\"/></triggers>";
    let step = "<steps><step id=\"work\"><script>return 1;</script></step></steps>";
    let woml = |inside: String| format!("<woml><workflow id=\"example\">{inside}</workflow></woml>");
    Some(match language {
        "yaml" if has_line("nodes:") => ("example.yaml", block.into()),
        "yaml" if has_line("n_") => ("example.yaml", format!("nodes:\n{start}  {}", block.replace('\n', "\n  "))),
        "yaml" if has_line("flows:") || has_line("type:") => {
            panic!("show the nodes, so that it can be checked:\n{block}")
        }
        "xml" if has_line("<woml") => ("example.woml", block.into()),
        "xml" if has_line("<schedule") || has_line("<interval") => {
            ("example.woml", woml(format!("<triggers>{block}</triggers>{step}")))
        }
        "xml" => ("example.woml", woml(format!("{manual}<steps>{block}</steps>"))),
        _ => return None,
    })
}

#[test]
fn every_workflow_in_the_manual_passes_check() {
    let site = crate::plugins::with_libraries(&["sunrise_start"]);
    #[cfg(not(feature = "cron"))]
    crate::plugins::install(&site, "downbeat_cron_start");
    let mut checked = 0;
    for page in pages() {
        for (name, source) in blocks(&read(&page)).filter_map(|(language, block)| workflow(language, block)) {
            site.write(name, &source);
            let ended = site.call(&["check", name]);
            assert_eq!(ended.status, Some(0), "{}\n{}", page.display(), ended.stderr);
            checked += 1;
        }
    }
    assert!(checked > 5, "only {checked} examples were found");
    site.ok(&["check", project().join("docs/examples").to_str().unwrap()]);
}

#[test]
fn the_plugin_guide_shows_the_crate_that_is_tested() {
    let page = read("docs/plugins.md");
    let shown = blocks(&page).filter(|(language, _)| *language == "rust").map(|(_, block)| format!("{block}\n"));
    let tested = ["src/lib.rs", "tests/sunrise.rs"].map(|file| read(format!("tests/plugins/sunrise/{file}")));
    assert_eq!(shown.collect::<Vec<_>>(), tested);
}

#[test]
fn the_reference_names_every_command() {
    let page = read("docs/cli.md");
    for command in crate::cli::commands(&Site::new()) {
        assert!(page.contains(&format!("`{command} ")) || page.contains(&format!("`{command}`")), "{command}");
    }
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |title: &str| {
        let kept = title.trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    prose(&read(page)).lines().filter(|line| line.starts_with('#')).map(|line| anchor(line.trim_matches('#'))).collect()
}

#[test]
fn every_relative_link_resolves() {
    let mut broken = Vec::new();
    for page in pages() {
        let text: String = prose(&read(&page)).split('`').step_by(2).collect();
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|it| !it.contains(':')) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).contains(&anchor.into())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
