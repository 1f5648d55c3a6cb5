//! The limit on a script's memory. Passing it ends the process.
//!
//! QuickJS's own limit throws instead. A script can catch that, and when there is no room for the error it arrives as
//! `null` or not at all.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rquickjs::allocator::{Allocator, RustAllocator};

use crate::script::wire;

static USED: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

pub fn limit(mib: Option<u32>) {
    LIMIT.store(mib.map_or(usize::MAX, |mib| (mib as usize).saturating_mul(1 << 20)), Relaxed);
}

pub fn peak() -> usize {
    PEAK.load(Relaxed)
}

pub fn charge(bytes: usize) {
    let used = USED.fetch_add(bytes, Relaxed).saturating_add(bytes);
    if used > LIMIT.load(Relaxed) {
        std::process::exit(wire::OUT_OF_MEMORY);
    }
    PEAK.fetch_max(used, Relaxed);
}

pub fn release(bytes: usize) {
    USED.fetch_sub(bytes, Relaxed);
}

pub struct Metered;

#[allow(unsafe_code)]
impl Metered {
    /// Charges before it allocates, so that a huge request is never made.
    fn block(size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        charge(size);
        let block = allocate();
        if block.is_null() {
            release(size);
        } else {
            // SAFETY: `RustAllocator` has just made the block.
            charge(unsafe { RustAllocator::usable_size(block) } - size);
        }
        block
    }
}

// SAFETY: every block comes from `RustAllocator` and goes back to it, untouched.
#[allow(unsafe_code)]
unsafe impl Allocator for Metered {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        Self::block(size, || RustAllocator.alloc(size))
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        Self::block(count.saturating_mul(size), || RustAllocator.calloc(count, size))
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        unsafe {
            release(RustAllocator::usable_size(block));
            RustAllocator.dealloc(block);
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        let before = unsafe { RustAllocator::usable_size(block) };
        release(before);
        let moved = Self::block(size, || unsafe { RustAllocator.realloc(block, size) });
        if moved.is_null() {
            charge(before);
        }
        moved
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        unsafe { RustAllocator::usable_size(block) }
    }
}
