//! Turns a plugin's panic into a message. One that crossed the boundary would end the process.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::Guarded;

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
    static MESSAGE: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub fn guard<T>(call: impl FnOnce() -> T) -> Guarded<T> {
    static HOOK: Once = Once::new();
    if !std::thread::panicking() {
        HOOK.call_once(install_hook);
    }
    let outer = GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    GUARDED.set(outer);
    let message = |payload| {
        // Dropping the payload could panic again.
        std::mem::forget(payload);
        MESSAGE.take().unwrap_or_else(|| "no message".into()).into()
    };
    result.map_err(message).into()
}

/// The host reports a guarded panic in one line, so the usual hook must not print it too.
fn install_hook() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !GUARDED.get() {
            return usual(info);
        }
        let place = info.location().map(|at| format!(" at {}:{}", at.file(), at.line())).unwrap_or_default();
        MESSAGE.set(Some(format!("{}{place}", info.payload_as_str().unwrap_or("no message"))));
    }));
}
