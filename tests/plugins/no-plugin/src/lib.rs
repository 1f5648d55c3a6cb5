//! A sound library that is no plugin.

#[unsafe(no_mangle)]
pub extern "C" fn answer() -> i32 {
    42
}
