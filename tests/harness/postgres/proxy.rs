//! Stands between the servers and a cluster, and breaks their connections on order.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

/// What to do with the next commit that has written something.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// The database commits, and the server never hears of it.
    CutAfterCommit,
    /// The database hears nothing more, and the connection stays open.
    WithholdCommit,
}

#[derive(Default)]
struct Shared {
    order: Mutex<Option<Order>>,
    open: Mutex<Vec<TcpStream>>,
    gate: Mutex<()>,
}

pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

impl Proxy {
    pub fn to(database: u16) -> Self {
        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Shared>::default());
        let proxy = Self { port: listener.local_addr().unwrap().port(), shared: shared.clone() };
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if let Ok(server) = TcpStream::connect(("127.0.0.1", database)) {
                    join(client, server, shared.clone());
                }
            }
        });
        proxy
    }

    pub fn order(&self, order: Order) {
        *self.shared.order.lock().unwrap() = Some(order);
    }

    pub fn is_done(&self) -> bool {
        self.shared.order.lock().unwrap().is_none()
    }

    /// Nothing reaches the database until this is dropped.
    pub fn hold_all(&self) -> MutexGuard<'_, ()> {
        self.shared.gate.lock().unwrap()
    }

    pub fn cut_all(&self) {
        self.shared.open.lock().unwrap().drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }
}

fn join(client: TcpStream, server: TcpStream, shared: Arc<Shared>) {
    let copy = |stream: &TcpStream| stream.set_nodelay(true).and_then(|()| stream.try_clone()).unwrap();
    shared.open.lock().unwrap().push(copy(&client));
    let (from_server, to_client, loses_answer) = (copy(&server), copy(&client), Arc::new(AtomicBool::new(false)));
    let is_lost = loses_answer.clone();
    std::thread::spawn(move || {
        pass(from_server, to_client, |_| if is_lost.load(Ordering::SeqCst) { None } else { Some(true) })
    });
    std::thread::spawn(move || {
        pass(client, server, |bytes| {
            drop(shared.gate.lock());
            let is_commit = bytes.windows(9).any(|it| it == b"'; COMMIT");
            let order = shared.order.lock().unwrap().take_if(|_| is_commit);
            loses_answer.fetch_or(order == Some(Order::CutAfterCommit), Ordering::SeqCst);
            Some(order != Some(Order::WithholdCommit))
        });
    });
}

/// `judge` says whether to pass the bytes on, or with `None` to end the connection.
fn pass(mut from: TcpStream, mut to: TcpStream, judge: impl Fn(&[u8]) -> Option<bool>) {
    let mut bytes = vec![0; 65_536];
    while let Ok(length @ 1..) = from.read(&mut bytes) {
        if judge(&bytes[..length]).is_none_or(|passes| passes && to.write_all(&bytes[..length]).is_err()) {
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
