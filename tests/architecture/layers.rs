//! Holds the direction of imports inside a crate. It reads tokens, so macros count, and comments and strings do not.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use walkdir::WalkDir;

/// Each top-level module under `source` must be in one of `layers`, and may name only itself and earlier layers.
#[track_caller]
pub fn assert_layered(source: &Path, layers: &[&[&str]]) {
    let violations = violations(source, layers);
    assert!(violations.is_empty(), "in {}:\n{}", source.display(), Vec::from_iter(violations).join("\n"));
}

fn violations(source: &Path, layers: &[&[&str]]) -> BTreeSet<String> {
    let layer_of = |module: &str| layers.iter().position(|layer| layer.contains(&module));
    let re_exports = re_exports(source);
    let mut unseen: BTreeSet<_> = layers.concat().into_iter().collect();
    let mut found = BTreeSet::new();
    for entry in WalkDir::new(source) {
        let path = entry.unwrap().into_path();
        let file = path.strip_prefix(source).unwrap().to_str().unwrap();
        let Some(stem) = file.strip_suffix(".rs").filter(|stem| !["lib", "main"].contains(stem)) else { continue };
        let module_path: Vec<_> = stem.trim_end_matches("/mod").split('/').collect();
        let module = module_path[0];
        unseen.remove(module);
        let Some(layer) = layer_of(module) else {
            found.insert(format!("`{module}` is in no layer"));
            continue;
        };
        for name in names_from_root(&tokens_of(&path), module_path.len()) {
            let target = if layer_of(&name).is_some() { &name } else { re_exports.get(&name).unwrap_or(&name) };
            if target != module && layer_of(target).is_none_or(|other| other >= layer) {
                found.insert(format!("{file} names `{target}`, which is not in an earlier layer"));
            }
        }
    }
    found.extend(unseen.iter().map(|module| format!("`{module}` is in a layer, but has no file")));
    found
}

fn tokens_of(file: &Path) -> Vec<TokenTree> {
    fs::read_to_string(file).unwrap().parse::<TokenStream>().unwrap().into_iter().collect()
}

fn is(token: &TokenTree, text: &str) -> bool {
    match token {
        TokenTree::Ident(ident) => ident == text,
        TokenTree::Punct(punct) => text.chars().eq([punct.as_char()]),
        _ => false,
    }
}

/// What follows `word::`, if the tokens begin with that.
fn after_segment<'a>(tokens: &'a [TokenTree], word: &str) -> Option<&'a [TokenTree]> {
    match tokens {
        [first, one, two, rest @ ..] if is(first, word) && is(one, ":") && is(two, ":") => Some(rest),
        _ => None,
    }
}

/// The items of the crate's root that the code names. `depth` is how many modules below the root it stands.
fn names_from_root(tokens: &[TokenTree], depth: usize) -> Vec<String> {
    let mut names = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if let TokenTree::Group(group) = token {
            let is_inline_module = at >= 2 && is(&tokens[at - 2], "mod");
            names.extend(names_from_root(&Vec::from_iter(group.stream()), depth + usize::from(is_inline_module)));
        } else if let Some(rest) = after_segment(&tokens[at..], "crate") {
            names.extend(follow_path(rest, 0));
        } else if is(token, "super") {
            names.extend(follow_path(&tokens[at..], depth));
        }
    }
    names
}

/// The items of the root that the rest of a path names, when the part before it has led to `depth`.
fn follow_path(rest: &[TokenTree], depth: usize) -> Vec<String> {
    if let Some(rest) = after_segment(rest, "super") {
        return follow_path(rest, depth.saturating_sub(1));
    }
    match rest.first() {
        Some(TokenTree::Group(list)) if list.delimiter() == Delimiter::Brace => {
            let list = Vec::from_iter(list.stream());
            list.split(|token| is(token, ",")).flat_map(|item| follow_path(item, depth)).collect()
        }
        Some(name) if depth == 0 => vec![name.to_string()],
        _ => Vec::new(),
    }
}

/// The module behind each name that `lib.rs` imports, so that `crate::Engine` counts as `engine`.
fn re_exports(source: &Path) -> HashMap<String, String> {
    let mut modules = HashMap::new();
    let root = source.join("lib.rs");
    if !root.exists() {
        return modules;
    }
    for statement in tokens_of(&root).split(|token| is(token, ";")) {
        let Some(at) = statement.iter().position(|token| is(token, "use")) else { continue };
        let path = TokenStream::from_iter(statement[at + 1..].iter().cloned()).to_string();
        let words = path.split(|c: char| !c.is_alphanumeric() && c != '_');
        let mut words = words.filter(|word| !["", "crate", "self", "as"].contains(word));
        let module = words.next().unwrap();
        modules.extend(words.map(|name| (name.to_owned(), module.to_owned())));
    }
    modules
}

#[test]
fn every_way_to_name_a_later_layer_is_found() {
    let violations_with = |file: &str, code: &str| {
        let source = tempfile::tempdir().unwrap();
        fs::create_dir(source.path().join("mid")).unwrap();
        let root = ("lib.rs", "pub use top::{High, inner::Higher}; pub use low::Low;");
        for (file, code) in [root, ("low.rs", ""), ("mid/mod.rs", ""), ("peer.rs", ""), ("top.rs", ""), (file, code)] {
            fs::write(source.path().join(file), code).unwrap();
        }
        Vec::from_iter(violations(source.path(), &[&["low"], &["mid", "peer"], &["top"]]))
    };
    for (file, code, named) in [
        ("mid/mod.rs", "use crate::top::High;", "top"),
        ("mid/mod.rs", "use crate::{low::{self, Low}, top};", "top"),
        ("mid/mod.rs", "use crate::Higher;", "top"),
        ("mid/mod.rs", "use crate::*;", "*"),
        ("mid/mod.rs", "fn f() { println!(\"{}\", super::peer::X) }", "peer"),
        ("mid/mod.rs", "mod tests { use super::super::top; }", "top"),
        ("mid/deep.rs", "use super::{Own, super::top};", "top"),
    ] {
        assert_eq!(violations_with(file, code), [format!("{file} names `{named}`, which is not in an earlier layer")]);
    }
    let allowed = "use crate::{Low, low, mid::X}; use super::top; // crate::top\n\
                   pub(crate) const S: &str = \"crate::top\"; mod tests { use super::super::*; }";
    assert_eq!(violations_with("mid/deep.rs", allowed), [""; 0]);
    assert_eq!(violations_with("stray.rs", ""), ["`stray` is in no layer"]);
}
