//! The one HTTP client behind the `http` step, `fetch` and `services.http`.

use std::error::Error;
use std::time::Duration;

use downbeat_core::limits;
use downbeat_core::step::StepError;
use downbeat_core::time::Millis;
use encoding_rs::Encoding;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode, Url};
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use super::url;

pub const DEFAULT_TIMEOUT: Millis = Millis::seconds(30);
/// Counted after decompression.
const BODY_BYTES: usize = limits::VALUE_BYTES;

pub struct Request {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<Vec<u8>>,
}

pub struct Answer {
    pub status: StatusCode,
    /// Where the redirects ended.
    pub url: Url,
    pub redirected: bool,
    headers: HeaderMap,
    pub body: Vec<u8>,
}

#[derive(Default)]
pub struct Client(OnceCell<reqwest::Client>);

pub fn method(text: &str) -> Result<Method, String> {
    let method = Method::from_bytes(text.trim().to_uppercase().as_bytes());
    method.map_err(|_| format!("`{text}` is not an HTTP method; use one such as GET or POST"))
}

pub fn header_name(text: &str) -> Result<HeaderName, String> {
    text.parse().map_err(|_| format!("`{text}` is not a header name; use letters, digits and `-`"))
}

/// Text in the character set that `content_type` names, or else in UTF-8.
pub fn decode(body: &[u8], content_type: &str) -> String {
    let charset = content_type.split(';').filter_map(|part| part.split_once('=')).find_map(|(name, value)| {
        name.trim().eq_ignore_ascii_case("charset").then(|| value.trim().trim_matches('"').as_bytes())
    });
    charset.and_then(Encoding::for_label).unwrap_or(encoding_rs::UTF_8).decode(body).0.into_owned()
}

impl Request {
    pub fn new(method: &str, url: &str) -> Result<Self, String> {
        Ok(Self { method: self::method(method)?, url: url::parse(url)?, headers: HeaderMap::new(), body: None })
    }

    pub fn add_header(&mut self, name: &str, value: &str) -> Result<(), String> {
        // A token from a file or a command ends in a line break.
        let value = HeaderValue::from_bytes(value.trim().as_bytes())
            .map_err(|_| format!("the value of header `{name}` holds a line break or another control character"))?;
        self.headers.try_append(header_name(name)?, value).map(drop).map_err(|_| "there are too many headers".into())
    }

    /// A `content-type` header that was added before wins.
    pub fn set_body(&mut self, body: Vec<u8>, content_type: Option<&str>) -> Result<(), String> {
        self.body = Some(body);
        let wanted = content_type.filter(|_| !self.headers.contains_key(CONTENT_TYPE));
        wanted.map_or(Ok(()), |content_type| self.add_header("content-type", content_type))
    }

    /// For messages. It leaves out the path and query, where an encoded secret would escape masking.
    pub fn label(&self) -> String {
        format!("{} {}", self.method, self.url.origin().ascii_serialization())
    }
}

impl Answer {
    /// By lower-case name. The values of a repeated header are joined with `, `.
    pub fn headers(&self) -> Map<String, Value> {
        let joined = |name| {
            let values = self.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
            values.collect::<Vec<_>>().join(", ")
        };
        self.headers.keys().map(|name| (name.to_string(), joined(name).into())).collect()
    }

    pub fn content_type(&self) -> &str {
        self.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }
}

impl Client {
    /// Any status is an answer. With no `timeout`, the caller must have a limit of its own.
    pub async fn send(&self, request: Request, timeout: Option<Duration>) -> Result<Answer, StepError> {
        let label = request.label();
        let failed = |error| StepError::new(format!("{label} failed: {}", explain(error, timeout)));
        let Request { method, mut url, headers, body } = request;
        url.set_fragment(None);
        let mut builder = self.0.get_or_try_init(build).await?.request(method.clone(), url).headers(headers);
        match body {
            Some(body) if !body.is_empty() => builder = builder.body(body),
            // Some servers refuse these without a length.
            _ if [Method::POST, Method::PUT, Method::PATCH].contains(&method) => {
                builder = builder.headers(HeaderMap::from_iter([(reqwest::header::CONTENT_LENGTH, 0.into())]));
            }
            _ => {}
        }
        let (client, request) = builder.build_split();
        let mut request = request.map_err(failed)?;
        *request.timeout_mut() = timeout;
        let asked = request.url().clone();

        let mut response = client.execute(request).await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if body.len() + chunk.len() > BODY_BYTES {
                let mend = "ask for less, or download it with a `command` step";
                return Err(StepError::lasting(format!("{label} answered more than {} MiB; {mend}", BODY_BYTES >> 20)));
            }
            body.extend_from_slice(&chunk);
        }
        let (url, headers) = (response.url().clone(), std::mem::take(response.headers_mut()));
        Ok(Answer { status: response.status(), redirected: url != asked, url, headers, body })
    }
}

async fn build() -> Result<reqwest::Client, StepError> {
    let build = || {
        // Deprecated for its lack of post-quantum key exchange, but the provider that has it is far slower to build.
        // Installing fails only if there already is one.
        #[allow(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A referrer would hand a token in the URL to whoever a redirect names.
        let builder =
            || reqwest::Client::builder().user_agent(concat!("downbeat/", env!("CARGO_PKG_VERSION"))).referer(false);
        // A machine with no root certificates can still speak plain HTTP.
        builder().build().or_else(|_| builder().tls_certs_only([]).build()).map_err(|error| explain(error, None))
    };
    // Reading the system's roots takes a while.
    let built = tokio::task::spawn_blocking(build).await.unwrap_or_else(|error| Err(error.to_string()));
    built.map_err(|why| StepError::new(format!("the HTTP client cannot be set up: {why}")))
}

fn explain(error: reqwest::Error, timeout: Option<Duration>) -> String {
    if let Some(limit) = timeout.filter(|_| error.is_timeout()) {
        let limit = Millis(limit.as_millis().try_into().unwrap_or(i64::MAX));
        return format!("no whole answer came within {limit}; a longer `timeout` allows more");
    }
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    if cause.contains("UnknownIssuer") {
        return format!("{cause}; add its authority to the system's roots, or name it in SSL_CERT_FILE");
    }
    cause
}
