use downbeat_core::base::time::Millis;
use downbeat_core::model::{Action, Backoff, Retry};

use crate::{check, file, with_steps};

fn retry(attributes: &str) -> Option<Retry> {
    check(&file(&format!("<step id='a' {attributes}><script/></step>"))).unwrap().workflow.nodes[0].options.retry
}

#[test]
fn retries_default_to_doubling_from_a_second_up_to_thirty() {
    let waits = |attributes| {
        let retry = retry(attributes).unwrap();
        (1..)
            .map_while(|attempts| retry.delay_after(attempts, Millis(0)))
            .map(|wait| wait.to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(waits("retry='8'"), ["1s", "2s", "4s", "8s", "16s", "30s", "30s"]);
    assert_eq!(waits("retry='3' retry-delay='1m'"), ["1m", "1m"]);
    assert_eq!(waits("retry='4' retry-delay='1.1s' retry-max-delay='3s'"), ["1s100ms", "2s200ms", "3s"]);
    assert_eq!(retry("retry='2' retry-backoff='fixed'").unwrap().backoff, Backoff::Fixed);
    assert_eq!(retry("retry='1'"), None);
}

#[test]
fn config_and_names_reach_the_workflow() {
    let text =
        file("[a]").replace("id='w'>", "id='w' name='N' description='D'><config concurrency='3' timeout='1.5h'/>");
    let workflow = check(&text).unwrap().workflow;
    assert_eq!((workflow.concurrency, workflow.timeout), (Some(3), Some(Millis::seconds(5400))));
    assert_eq!((workflow.label.as_deref(), workflow.description.as_deref()), (Some("N"), Some("D")));
}

#[test]
fn only_the_five_named_entities_are_decoded_and_only_once() {
    let text = file("[a]").replace("id='w'", "id='w' name='&amp;lt; &lt;&gt;&quot;&apos; & &#65; &nbsp; <'");
    assert_eq!(check(&text).unwrap().workflow.label.unwrap(), "&lt; <>\"' & &#65; &nbsp; <");
}

#[test]
fn a_declaration_and_cdata_are_passed_over() {
    let steps = with_steps("<step id='a'><script>\n <![CDATA[return a[b[0]]>1]]>\n</script></step>");
    let workflow = check(&format!("<?xml version='1.0'?>\n{steps}")).unwrap().workflow;
    let Action::Step { config, .. } = &workflow.nodes[0].action else { panic!("not a step") };
    assert_eq!([&config["code"], &config["covered"]], ["return a[b[0]]>1"; 2]);
}

#[test]
fn an_end_without_a_result_is_only_a_warning() {
    let choice = "<choose><when test='{{context.payload.go}}'>[b]</when><otherwise>[c]</otherwise></choose>";
    let warns = |steps: &str| !check(&file(steps)).unwrap().warnings.is_empty();
    assert!(warns("[a]<parallel id='p'>[b]</parallel>"));
    assert!(warns(choice));
    assert!(!warns(&format!("[a]{choice}")));
}
