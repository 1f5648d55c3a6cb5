//! `URL`, `crypto` and the other globals that a script shares with browsers and Node.

use serde_json::{Value, json};

use crate::harness::progress::{by_hand, step};
use crate::harness::scripts::{assert_throws, error_of, run_node, script, value_of};
use crate::harness::site::{Site, assert_says, text};

/// Each case is the body of an arrow function, with what it gave in Node 20.20.2 or the name of the error it threw.
#[test]
fn the_cases_give_what_they_give_in_node() {
    let lines = include_str!("../../cases/web.jsonl").lines();
    let cases: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let calls: Vec<_> =
        cases.iter().map(|case| format!("await outcome(async () => {})", text(&case["code"]))).collect();
    let outcomes = value_of(&Site::new(), &format!("{}\nreturn [{}];", include_str!("web.js"), calls.join(",\n")));

    let mut differences = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        if outcomes[index] != case["node"] {
            differences.push(format!("{}\n  gave {}\n  Node {}", text(&case["code"]), outcomes[index], case["node"]));
        }
    }
    assert!(cases.len() > 100 && differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn a_script_may_have_its_own_url_or_crypto() {
    let code = "const URL = 'mine'; function crypto() { return 1; } class Response {} let Headers = 2;
        globalThis.TextEncoder = 3; globalThis.URLSearchParams = 4; delete globalThis.FormData;
        const request = new Request('https://example.com', {method: 'PUT', body: 'é', headers: {a: 'b'}});
        return [URL, crypto(), Headers, TextEncoder, typeof FormData, request.url, await request.text()];";
    assert_eq!(value_of(&Site::new(), code), json!(["mine", 1, 2, 3, "undefined", "https://example.com/", "é"]));
}

#[test]
fn a_clone_of_the_frozen_context_can_be_changed() {
    let site = Site::new();
    let code = "const {steps} = structuredClone(context); steps.a.list.push(2); return [steps.a, context.steps.a];";
    site.apply("w.yaml", &by_hand(&[script("a", "return {list: [1]};", ""), script("b", code, "")]));
    assert_eq!(step(&site.json(&["start", "w"]), "b")["value"], json!([{"list": [1, 2]}, {"list": [1]}]));
}

#[test]
fn a_loop_that_deletes_parameters_skips_none() {
    let code = "const url = new URL('https://example.com/?utm_a=1&utm_b=2&id=3');
        for (const [name] of url.searchParams) if (name.startsWith('utm_')) url.searchParams.delete(name);
        return url;";
    assert_eq!(value_of(&Site::new(), code), "https://example.com/?id=3");
}

#[test]
fn a_url_is_printed_and_a_keys_secret_is_not() {
    let code = "const secret = new Uint8Array([77, 77]);
        const key = await crypto.subtle.importKey('raw', secret, {name: 'HMAC', hash: 'SHA-1'}, false, ['sign']);
        console.log(new URL('https://example.com'), key);";
    let work = run_node(&Site::new(), 0, &script("work", code, ""));
    let printed = text(&work["attempts"][0]["stdout"]);
    assert!(printed.starts_with("https://example.com/ {\"type\": \"secret\"") && !printed.contains("77"), "{printed}");
}

#[test]
fn what_is_not_supported_says_what_is() {
    let cases = [
        ("crypto.subtle.digest('MD5', new Uint8Array())", "use SHA-1, SHA-256, SHA-384, SHA-512"),
        ("crypto.subtle.digest('SHA-256', 'text')", "new TextEncoder().encode(text)"),
        ("crypto.subtle.importKey('pkcs8', new Uint8Array(1), {name: 'RSA-PSS'}, false, ['sign'])", "use HMAC"),
        ("crypto.subtle.importKey('jwk', {}, {name: 'HMAC', hash: 'SHA-256'}, false, ['sign'])", "must be `raw`"),
        ("structuredClone({link: new URL('https://example.com')})", "a URL cannot be cloned"),
        ("new Response({a: 1})", "JSON.stringify"),
    ];
    assert_throws(&Site::new(), &cases);
}

#[test]
fn an_abort_listener_that_throws_fails_the_step() {
    let code = "const stop = new AbortController(); stop.signal.onabort = () => null.a; stop.abort(); return 1;";
    assert_says(&error_of(&Site::new(), code), &["TypeError", "(at w.yaml:3)"]);
}

#[test]
fn a_global_is_there_for_a_script_that_does_not_spell_it() {
    let site = Site::new();
    for reach in ["globalThis['UR' + 'L']", "eval('UR' + 'L')", "Function('return UR' + 'L')()"] {
        assert_eq!(value_of(&site, &format!("return ({reach}).canParse('a:b');")), true, "{reach}");
    }
}
