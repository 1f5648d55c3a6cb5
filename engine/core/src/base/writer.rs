//! Holds the rule that no user's or plugin's code runs in a write transaction. Debug builds check it, and so every test.

use std::cell::Cell;

thread_local! {
    static IS_WRITING: Cell<bool> = const { Cell::new(false) };
}

/// This thread is in a write transaction until it is dropped.
pub struct Writing(());

impl Writing {
    pub fn begin() -> Self {
        IS_WRITING.set(true);
        Self(())
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        IS_WRITING.set(false);
    }
}

/// Call it before code that may take any time.
#[track_caller]
pub fn assert_outside_write() {
    debug_assert!(!IS_WRITING.get(), "a write transaction runs a user's or a plugin's code");
}
