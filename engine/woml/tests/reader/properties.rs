use downbeat_core::model::{Action, Visibility};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use crate::{check, file, with_steps};

#[derive(Clone, Debug)]
enum Item {
    Step,
    Parallel(usize),
    Choice { is_switch: bool, has_id: bool, arms: Vec<Vec<Item>> },
}

fn items() -> impl Strategy<Value = Vec<Item>> {
    let leaf = prop_oneof![Just(Item::Step), (1..4_usize).prop_map(Item::Parallel)];
    let item = leaf.prop_recursive(3, 24, 4, |item| {
        let arms = prop::collection::vec(prop::collection::vec(item, 1..3), 2..4);
        (any::<bool>(), any::<bool>(), arms).prop_map(|(is_switch, has_id, arms)| Item::Choice {
            is_switch,
            has_id,
            arms,
        })
    });
    prop::collection::vec(item, 1..4)
}

/// Writes items out, and notes what the workflow must hold.
#[derive(Default)]
struct Writer {
    text: String,
    ids: usize,
    /// Each step and named choice, with those that are sure to have run before it.
    values: Vec<(String, Vec<String>)>,
    main_route: Vec<String>,
}

impl Writer {
    fn of(items: &[Item]) -> Self {
        let mut writer = Self::default();
        writer.items(items, &mut Vec::new(), true);
        writer
    }

    fn value(&mut self, earlier: &[String], is_main: bool) -> String {
        self.ids += 1;
        let id = format!("v{}", self.ids);
        self.values.push((id.clone(), earlier.to_vec()));
        self.main_route.extend(is_main.then(|| id.clone()));
        id
    }

    fn step(&mut self, earlier: &[String], is_main: bool) -> String {
        let id = self.value(earlier, is_main);
        self.text += &format!("\n[{id}] <!-- <step> -->");
        id
    }

    fn items(&mut self, items: &[Item], earlier: &mut Vec<String>, is_main: bool) {
        let latest = |earlier: &[String]| match earlier.last() {
            Some(id) => format!("'{{{{context.steps.{id}}}}}'"),
            None => "'{{context.payload.x}}'".into(),
        };
        for item in items {
            match item {
                Item::Step => earlier.push(self.step(earlier, is_main)),
                Item::Parallel(steps) => {
                    self.text += &format!("<parallel id='p{}'>", self.ids);
                    let ids: Vec<_> = (0..*steps).map(|_| self.step(earlier, false)).collect();
                    earlier.extend(ids);
                    self.text += "</parallel>";
                }
                Item::Choice { is_switch, has_id, arms } => {
                    let id = has_id.then(|| self.value(earlier, is_main));
                    let named = id.as_ref().map(|id| format!("id='{id}'")).unwrap_or_default();
                    let (name, value) = if *is_switch {
                        ("switch", format!("value={}", latest(earlier)))
                    } else {
                        ("choose", "".into())
                    };
                    self.text += &format!("<{name} {named} {value}>");
                    for (place, arm) in arms.iter().enumerate() {
                        let (tag, attribute) = match (is_switch, place + 1 == arms.len()) {
                            (true, false) => ("case", format!("value='{place}'")),
                            (true, true) => ("default", String::new()),
                            (false, false) => ("when", format!("test={}", latest(earlier))),
                            (false, true) => ("otherwise", String::new()),
                        };
                        self.text += &format!("<{tag} {attribute}>");
                        let mut inside = earlier.clone();
                        self.items(arm, &mut inside, false);
                        self.text.extend(has_id.then(|| format!("<result value={}/>", latest(&inside))));
                        self.text += &format!("</{tag}>");
                    }
                    self.text += &format!("</{name}>");
                    earlier.extend(id);
                }
            }
        }
    }
}

const PIECES: &[&str] = &[
    "",
    "<",
    ">",
    "</",
    "/>",
    "'",
    "\"",
    "=",
    "&",
    "&amp;",
    " ",
    "\r",
    "é",
    "💥",
    "<!--",
    "-->",
    "<?xml",
    "<![CDATA[",
    "]]>",
    "<script>",
    "</script>",
    "<result value='{{context.payload}}'/>",
    "<otherwise/>",
    "<choose/>",
    "<parallel/>",
    "<step/>",
    "<fork id='v1'/>",
    " id='v1'",
    " retry='9999999999'",
    "{{",
    "}}",
    ".",
];

proptest! {
    #![proptest_config(Config { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_nesting_keeps_its_order_and_its_main_route(items in items()) {
        let written = Writer::of(&items);
        let workflow = check(&file(&written.text)).map_err(|report| TestCaseError::fail(report.render(false)))?.workflow;
        let with_role = |wanted: fn(Visibility) -> bool| workflow.nodes.iter().filter(move |node| wanted(node.options.role));
        let main_route: Vec<_> = with_role(|role| role == Visibility::Main).map(|node| node.id.clone()).collect();
        prop_assert_eq!(main_route, written.main_route);
        prop_assert_eq!(with_role(|role| role != Visibility::Hidden).count(), written.values.len());
        for (id, earlier) in &written.values {
            let ancestors = workflow.ancestors(workflow.node(id).unwrap());
            prop_assert!(earlier.iter().all(|earlier| ancestors[workflow.node(earlier).unwrap()]), "{id}");
        }
    }

    #[test]
    fn a_script_is_kept_byte_for_byte(pieces in prop::collection::vec(select(PIECES), 0..12)) {
        let code = format!(";{}", pieces.concat().replace('\r', "\n").replace("</script>", "</script >"));
        let workflow = check(&with_steps(&format!("<step id='a'><script>{code}</script></step>"))).unwrap().workflow;
        let Action::Step { config, .. } = &workflow.nodes[0].action else { panic!("not a step") };
        prop_assert_eq!([&config["code"], &config["covered"]], [code.as_str(); 2]);
    }

    #[test]
    fn any_text_survives_an_attribute(name in "x[a&;<>'\" \né]{0,12}(&lt;|&amp;)?", quote in select(&["'", "\""][..])) {
        let escaped = name.replace('&', "&amp;").replace(quote, if quote == "'" { "&apos;" } else { "&quot;" });
        let text = file("[a]").replace("id='w'", &format!("id='w' name = {quote}{escaped}{quote}"));
        prop_assert_eq!(check(&text).unwrap().workflow.label, Some(name));
    }

    #[test]
    fn a_file_that_is_cut_short_is_refused(items in items(), cut: Index) {
        let text = file(&Writer::of(&items).text);
        prop_assert!(check(&text[..cut.index(text.len())]).is_err_and(|report| report.has_errors()));
    }

    #[test]
    fn a_damaged_file_is_told_of_in_its_own_terms(
        items in items(),
        edits in prop::collection::vec((any::<Index>(), any::<bool>(), 0..3_usize, select(PIECES)), 1..4),
    ) {
        let mut text = file(&Writer::of(&items).text);
        for (place, between_tags, length, piece) in edits {
            let start = text.floor_char_boundary(place.index(text.len()));
            // Damage between tags leaves the markup whole, and so reaches the lowering.
            let tag = text[start..].find('<').filter(|_| between_tags).map(|tag| start + tag..start + tag);
            text.replace_range(tag.unwrap_or(start..text.ceil_char_boundary(start + length)), piece);
        }
        if let Err(report) = check(&text) {
            let rendered = report.render(false);
            prop_assert!(report.has_errors() && report.findings.iter().all(|finding| finding.span.is_some()));
            // The core speaks of flows, which no WOML file has, only if the lowering made a broken graph.
            let of_graph = |message: &str| message.contains(" flow") || message.contains("no node");
            prop_assert!(!report.findings.iter().any(|finding| of_graph(&finding.message)), "{rendered}");
        }
    }
}
