//! An HTTP server on loopback, for steps to call.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

/// It stops listening when it is dropped.
pub struct Server {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query, as they were sent.
    pub target: String,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    stalls: bool,
}

impl Server {
    /// Each request has a thread of its own, so `answer` may block.
    pub fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let (requests, answer) = (Arc::downgrade(&server.requests), Arc::new(answer));
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten().take_while(|_| requests.strong_count() > 0) {
                let (requests, answer) = (requests.clone(), answer.clone());
                thread::spawn(move || {
                    let request = Request::read(&stream)?;
                    requests.upgrade()?.lock().unwrap().push(request.clone());
                    answer(&request).write(&mut stream).ok()
                });
            }
        });
        server
    }

    /// `path` is empty or begins with `/`.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// All that have come, answered or not, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.requests = Arc::default();
        // Wakes the listener, which then finds the list gone.
        let _ = TcpStream::connect(self.address);
    }
}

impl Request {
    /// `name` is in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let (method, rest) = first.split_once(' ')?;
        let header =
            |line: String| line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().into()));
        let headers = lines.filter_map(header).collect();
        let mut request = Self { method: method.into(), target: rest.split(' ').next()?.into(), headers, body: vec![] };
        request.body.resize(request.header("content-length").unwrap_or("0").parse().ok()?, 0);
        reader.read_exact(&mut request.body).ok().map(|()| request)
    }
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), stalls: false }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, body.to_string()).with_header("content-type", "application/json")
    }

    /// An answer whose body never ends.
    pub fn stalled() -> Self {
        Self { stalls: true, ..Self::new(200, "") }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    fn write(&self, stream: &mut TcpStream) -> io::Result<()> {
        let length = self.body.len() + usize::from(self.stalls);
        let mut head = format!("HTTP/1.1 {} \r\nconnection: close\r\ncontent-length: {length}\r\n", self.status);
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        stream.write_all(&[head.as_bytes(), b"\r\n", &self.body].concat())?;
        if self.stalls {
            // Ends when the client hangs up.
            io::copy(stream, &mut io::sink())?;
        }
        Ok(())
    }
}
