//! `fetch` and `services.http`.

use std::sync::Barrier;

use serde_json::{Value, json};

use super::accepting;
use crate::harness::scripts::{assert_throws, error_of, run_node, script, value_of};
use crate::harness::server::{Response, Server};
use crate::harness::site::{Site, assert_says, text};

/// Runs a script that has the server's address in `base`.
#[track_caller]
fn against(server: &Server, code: &str) -> Value {
    value_of(&Site::new(), &format!("const base = '{}'; {code}", server.url("")))
}

fn shop() -> Server {
    Server::start(|request| match request.target.as_str() {
        "/old" => Response::new(301, "").with_header("location", "/new"),
        "/new" => Response::json(200, &json!({"n": 1})).with_header("X-Tag", "a"),
        "/echo" => Response::new(200, request.body.clone()),
        _ => Response::json(404, &json!({"why": "gone"})),
    })
}

#[test]
fn fetch_gives_a_response_whatever_the_status() {
    let server = shop();
    let code = "const [found, lost] = [await fetch(`${base}/old`), await fetch(`${base}/lost`)];
        return [[found.ok, found.status, found.url, found.redirected, found.headers.get('x-TAG'), await found.json()],
          [lost.ok, lost.status, lost.statusText, lost.redirected, lost.headers.get('x-tag'), await lost.text()]];";
    let found = json!([true, 200, server.url("/new"), true, "a", {"n": 1}]);
    assert_eq!(against(&server, code), json!([found, [false, 404, "Not Found", false, null, r#"{"why":"gone"}"#]]));
}

#[test]
fn fetch_sends_text_bytes_and_forms() {
    let server = shop();
    let code = "const send = (body, headers) => fetch(`${base}/echo`, {method: 'post', body, headers});
        await send('é', [['X-A', 1], ['x-a', 2]]);
        await send(new URLSearchParams({a: 'b c', d: 'é&='}));
        const echo = await send(new Uint8Array([9, 0, 255]).subarray(1), new Headers({'X-A': 3}));
        return [...new Uint8Array(await echo.arrayBuffer())];";
    assert_eq!(against(&server, code), json!([0, 255]));
    let [text, form, bytes] = server.requests().try_into().unwrap();
    assert_eq!((text.method.as_str(), text.body.as_slice()), ("POST", "é".as_bytes()));
    assert_eq!([text.header("content-type"), text.header("x-a")], [Some("text/plain; charset=utf-8"), Some("1, 2")]);
    assert_eq!(form.header("content-type"), Some("application/x-www-form-urlencoded"));
    assert_eq!(form.body, b"a=b+c&d=%C3%A9%26%3D");
    assert_eq!([bytes.header("content-type"), bytes.header("x-a")], [None, Some("3")]);
}

#[test]
fn a_response_is_plain_data_and_can_be_read_again() {
    let server = shop();
    let code = "const response = await fetch(`${base}/new`);
        const {json} = response;
        const read = [await response.text(), await json(), await {...response}.json(), await response.clone().json()];
        return [response, response instanceof Response, read];";
    let url = server.url("/new");
    let fields = json!({"status": 200, "statusText": "OK", "ok": true, "url": url, "redirected": false, "headers": {}});
    assert_eq!(against(&server, code), json!([fields, true, [r#"{"n":1}"#, {"n": 1}, {"n": 1}, {"n": 1}]]));
}

#[test]
fn fetch_gives_a_status_that_no_script_could_construct() {
    let server = Server::start(|_| Response::new(999, ""));
    assert_eq!(
        against(&server, "const {status, ok} = (await fetch(base)).clone(); return [status, ok];"),
        json!([999, false])
    );
}

fn declaring(charset: &'static str, body: &'static [u8]) -> Server {
    let content_type = format!("application/json; charset={charset}");
    Server::start(move |_| Response::new(200, body).with_header("content-type", &content_type))
}

#[test]
fn utf_8_is_read_as_that_whatever_is_declared() {
    let code = "const response = await fetch(base);
        return [await response.json(), await response.text(), (await services.http.request({url: base})).data];";
    for (charset, body) in [("iso-8859-1", "\"é\""), ("utf-16", "\"é\""), ("shift_jis", "\u{feff}\"é\"")] {
        assert_eq!(against(&declaring(charset, body.as_bytes()), code), json!(["é", "\"é\"", "é"]), "{charset}");
    }
}

#[test]
fn text_that_is_not_utf_8_is_read_as_declared() {
    let code = "return [await (await fetch(base)).text(), (await services.http.request({url: base})).data];";
    for (charset, body, expected) in
        [("iso-8859-1", &b"\xe9"[..], "é"), ("utf-16le", b"a\0b\0", "ab"), ("iso-2022-jp", b"\x1b$BF|\x1b(B", "日")]
    {
        assert_eq!(against(&declaring(charset, body), code), json!([expected, expected]), "{charset}");
    }
}

#[test]
fn json_that_is_not_utf_8_has_a_warning() {
    let server = declaring("iso-8859-1", b"\"\xe9\"");
    let code = format!("const response = await fetch('{}'); return await response.json();", server.url(""));
    let work = run_node(&Site::new(), 0, &script("work", &code, ""));
    assert_eq!(work["value"], "\u{fffd}");
    assert_says(text(&work["attempts"][0]["stderr"]), &["warning: json() reads UTF-8", "response.text()", "w.yaml:3"]);
}

#[test]
fn fetch_takes_a_url_or_a_request() {
    let server = shop();
    let code = "const url = new URL('/new', base);
        await fetch(url);
        const request = new Request(`${base}/echo`, {method: 'POST', body: 'é', headers: {'X-A': 1}});
        return [await (await fetch(request)).text(), await (await fetch(request, {method: 'PUT', body: 'b'})).text()];";
    assert_eq!(against(&server, code), json!(["é", "b"]));
    let requests = server.requests();
    let sent: Vec<_> = requests.iter().map(|it| (it.method.as_str(), it.target.as_str(), it.header("x-a"))).collect();
    assert_eq!(sent, [("GET", "/new", None), ("POST", "/echo", Some("1")), ("PUT", "/echo", Some("1"))]);
    assert_eq!(requests[1].header("content-type"), Some("text/plain; charset=utf-8"));
}

#[test]
fn form_data_is_sent_as_multipart() {
    let server = shop();
    let code = "const body = new FormData();
        body.append('note', 'é');
        body.append('file', new Blob([new Uint8Array([0, 255])], {type: 'image/png'}), 'a.png');
        await fetch(base, {method: 'POST', body});";
    against(&server, code);
    let [request] = server.requests().try_into().unwrap();
    let boundary = request.header("content-type").unwrap().strip_prefix("multipart/form-data; boundary=").unwrap();
    let part = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
    let head =
        format!("{part}\"note\"\r\n\r\né\r\n{part}\"file\"; filename=\"a.png\"\r\nContent-Type: image/png\r\n\r\n");
    let tail = format!("\r\n--{boundary}--\r\n");
    assert_eq!(request.body, [head.as_bytes(), &[0, 255], tail.as_bytes()].concat());
}

/// A script has 64 requests under way at most, so the last one here is sent only if the aborted ones have ended.
#[test]
fn aborting_ends_the_requests_that_are_under_way() {
    let server = Server::start(|request| match request.target.as_str() {
        "/stalled" => Response::stalled(),
        _ => Response::new(200, "free"),
    });
    let code = "const stop = new AbortController();
        const stalled = () => fetch(`${base}/stalled`, {signal: stop.signal, timeout: '10m'}).catch((error) => error);
        const errors = Array.from({length: 63}, stalled);
        await fetch(base, {signal: stop.signal});
        errors.push(stalled(), stalled());
        stop.abort();
        const rejectedWithTheReason = (await Promise.all(errors)).every((error) => error === stop.signal.reason);
        return [rejectedWithTheReason, await (await fetch(base, {signal: AbortSignal.timeout(20000)})).text()];";
    assert_eq!(against(&server, code), json!([true, "free"]));
}

#[test]
fn a_signals_time_limit_names_the_request_that_it_ends() {
    let server = Server::start(|_| Response::stalled());
    let signal = "AbortSignal.any([new AbortController().signal, AbortSignal.timeout(20)])";
    let error =
        error_of(&Site::new(), &format!("await fetch('{}', {{signal: {signal}, timeout: 1}});", server.url("/secret")));
    let expected =
        format!("TimeoutError: GET {} failed: no whole answer came within 20ms (at w.yaml:3)", server.url(""));
    assert_says(&error, &[&expected]);
}

#[test]
fn a_query_can_be_read_and_built() {
    let code = "const query = new URLSearchParams('?a=1&b=x+y%21&a=2&&c&d=100%&e=%ff=');
        const read = [query.get('b'), query.getAll('a'), query.has('c'), query.get('d'), query.get('e'), query.get('z')];
        query.set('a', \"(it's)~*\"); query.delete('d'); query.delete('e'); query.append('n', 1);
        return [read, `${query}`, Object.fromEntries(new URLSearchParams([['k', 'v']])), btoa('a:b')];";
    let read = json!(["x y!", ["1", "2"], true, "100%", "\u{fffd}=", null]);
    assert_eq!(value_of(&Site::new(), code), json!([read, "a=%28it%27s%29%7E*&b=x+y%21&c=&n=1", {"k": "v"}, "YTpi"]));
}

#[test]
fn one_scripts_requests_run_side_by_side() {
    let all = Barrier::new(10);
    let server = Server::start(move |request| {
        all.wait();
        Response::new(200, &request.target[1..])
    });
    let code = "return Promise.all(Array.from({length: 100}, async (_, n) => (await fetch(`${base}/${n}`)).json()));";
    assert_eq!(against(&server, code), json!((0..100).collect::<Vec<_>>()));
}

#[test]
fn a_request_that_is_not_awaited_holds_up_nothing() {
    let server = Server::start(|_| Response::stalled());
    let code = "for (let n = 0; n < 100; n++) fetch(base, {timeout: '10m'}); return 'done';";
    assert_eq!(against(&server, code), "done");
}

#[test]
fn request_gives_the_answer_with_its_data() {
    let server = shop();
    let mut answer = against(&server, "return services.http.request({url: `${base}/old`});");
    assert_eq!(answer["headers"].take()["x-tag"], "a");
    let url = server.url("/new");
    assert_eq!(
        answer,
        json!({"status": 200, "ok": true, "headers": null, "data": {"n": 1}, "url": url, "redirected": true})
    );
}

#[test]
fn request_sends_json_or_text() {
    let server = shop();
    let code = "const send = async (more) => (await services.http.request({url: `${base}/echo`, ...more})).data;
        return [await send({method: 'PUT', json: {a: [1]}, headers: new Headers({'X-A': 'b'})}),
          await send({text: 'plain'}), await send({})];";
    assert_eq!(against(&server, code), json!([{"a": [1]}, "plain", null]));
    let requests = server.requests();
    let sent: Vec<_> = requests.iter().map(|it| (it.method.as_str(), it.header("content-type"))).collect();
    assert_eq!(sent, [("PUT", Some("application/json")), ("POST", Some("text/plain; charset=utf-8")), ("GET", None)]);
    assert_eq!(requests[0].header("x-a"), Some("b"));
}

#[test]
fn request_throws_outside_2xx_with_the_answer() {
    let server = shop();
    let code = "return services.http.request({url: `${base}/lost`}).catch((error) => [error.status, error.data]);";
    assert_eq!(against(&server, code), json!([404, {"why": "gone"}]));
    let error = error_of(&Site::new(), &format!("await services.http.request({{url: '{}'}});", server.url("/lost")));
    assert_says(&error, &[&format!("GET {} answered 404 Not Found", server.url("")), "(at w.yaml:3)"]);
}

#[test]
fn a_request_has_a_time_limit_of_its_own_which_a_script_can_catch() {
    let server = Server::start(|_| Response::stalled());
    let url = server.url("/");
    let calls = [
        format!("fetch('{url}', {{timeout: 50}})"),
        format!("services.http.request({{url: '{url}', timeout: '50ms'}})"),
    ];
    assert_throws(&Site::new(), &calls.each_ref().map(|call| (call.as_str(), "no whole answer came within 50ms")));
    let call = format!("fetch('{url}', {{signal: AbortSignal.timeout(0)}})");
    assert_throws(&Site::new(), &[(&call, "no whole answer came within 1ms")]);
}

#[test]
fn a_mistaken_request_is_not_sent() {
    let server = accepting();
    let cases = [
        ("fetch('file:///absent')", "must begin with `http://`"),
        ("fetch(URL, {method: 'POST', body: {a: 1}})", "JSON.stringify"),
        ("fetch(URL, {body: 'a'})", "a GET request cannot have a body"),
        ("fetch(URL, {headers: {a: 'b\\nc: d'}})", "line break"),
        ("fetch(URL, {redirect: 'manual'})", "`redirect` is not supported"),
        ("fetch(URL, {signal: {aborted: false}})", "`signal` must come from"),
        ("fetch(URL, {signal: AbortSignal.abort()})", "AbortError"),
        ("fetch(new Request(URL, {signal: AbortSignal.abort('enough')}))", "enough"),
        ("fetch(new Request(URL, {redirect: 'error'}))", "`redirect` is not supported"),
        ("fetch(URL, {timeout: 'soon'})", "`timeout` must be"),
        ("fetch(URL, {timeout: -1})", "`timeout` must be"),
        ("services.http.request(URL)", "needs an object"),
        ("services.http.request({})", "URL is not valid"),
        ("services.http.request({url: URL, body: 'a'})", "`body` is not supported"),
        ("services.http.request({url: URL, json: 1, text: 'a'})", "not both"),
        ("services.http.get(URL)", "there is only request"),
    ]
    .map(|(code, expected)| (code.replace("URL", &format!("'{}'", server.url("/"))), expected));
    assert_throws(&Site::new(), &cases.each_ref().map(|(code, expected)| (code.as_str(), *expected)));
    assert_eq!(server.requests().len(), 0);
}
