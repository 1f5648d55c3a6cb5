//! Clients that are slow hold up no other.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use super::{Served, with_admin};

/// More than the server has places.
const CROWD: usize = 300;

fn send(served: &Served, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(served.url.trim_start_matches("http://")).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

fn head_of_upload(key: &str, length: usize) -> String {
    format!("POST /api/v1/pause HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key}\r\nContent-Length: {length}\r\n\r\n")
}

#[track_caller]
fn assert_answers_ok(stream: &mut TcpStream) {
    let mut status = [0; 12];
    // Less than the server's own time limits, which would make room in the end.
    stream.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
    stream.read_exact(&mut status).unwrap();
    assert_eq!(String::from_utf8_lossy(&status), "HTTP/1.1 200");
}

#[test]
fn a_crowd_that_stalls_at_any_stage_keeps_nobody_out() {
    let (served, key) = with_admin(&[]);
    let probe = "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n";
    for stalls_after in [&head_of_upload(&key, 1000), "GET /hea", probe] {
        let _crowd: Vec<_> = (0..CROWD).map(|_| send(&served, stalls_after)).collect();
        assert_answers_ok(&mut send(&served, probe));
        assert_eq!(served.call("GET /api/v1/workflows", &key, None).0, 200);
    }
}

#[test]
fn uploads_that_trickle_keep_nobody_out() {
    let (served, key) = with_admin(&[]);
    let mut crowd: Vec<_> = (0..CROWD).map(|_| send(&served, &head_of_upload(&key, 100_000))).collect();
    let mut probe = send(&served, "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n");
    let answered = std::thread::spawn(move || assert_answers_ok(&mut probe));
    while !answered.is_finished() {
        for upload in &mut crowd {
            // Some have been closed.
            let _ = upload.write_all(b" ");
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    answered.join().unwrap();
}

#[test]
fn a_slow_upload_is_left_alone_while_there_is_room() {
    let (served, key) = with_admin(&[]);
    let mut upload = send(&served, &(head_of_upload(&key, 2) + "{"));
    std::thread::sleep(Duration::from_millis(1200));
    assert_eq!(served.call("GET /healthz", "", None).0, 200);
    upload.write_all(b"}").unwrap();
    assert_answers_ok(&mut upload);
}
