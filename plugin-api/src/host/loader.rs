//! Opens a dynamic library and takes its root module.

#![allow(unsafe_code)]

use std::error::Error;
use std::fs::File;
use std::path::Path;

use abi_stable::StableAbi;
use abi_stable::abi_stability::check_layout_compatibility;
use abi_stable::library::{AbiHeaderRef, LibraryError, ROOT_MODULE_LOADER_NAME};
use object::{Object, ObjectSegment, ObjectSymbol, ReadCache};

use super::{ABI_VERSION, Fault};
use crate::abi::LibraryRef;

/// abi_stable's own loader is no use here: it answers every path with the first library that it opened.
pub fn open(path: &Path) -> Result<LibraryRef, Fault> {
    // A bare file name would send the system's loader along its search path.
    let path = std::path::absolute(path).map_err(unreadable)?;
    vet(&path)?;
    // SAFETY: loading runs the library's initialisers. It is a plugin, and the operator chose to run its code.
    let library = unsafe { libloading::Library::new(&path) }.map_err(unloadable)?;
    // Its vtables and thread-local destructors must outlive every use, so it is never unloaded.
    let library = Box::leak(Box::new(library));
    // SAFETY: abi_stable exports a static under this name that begins with an `AbiHeader`.
    let header = *unsafe { library.get::<AbiHeaderRef>(ROOT_MODULE_LOADER_NAME) }.map_err(unloadable)?;
    let header = header.upgrade().map_err(|_| rebuild("was built with another version of abi_stable"))?;
    if header.root_mod_consts().name() != "downbeat_plugin" {
        return Err(no_plugin());
    }
    let version = header.version_strings().version;
    if version.split('.').next() != ABI_VERSION.split('.').next() {
        return Err(rebuild(&format!("was built for plugin ABI {version}")));
    }
    // The check lets only its second layout have more methods, and either side may be the newer one.
    let fits = |older, newer| check_layout_compatibility(older, newer).is_ok();
    let ours = LibraryRef::LAYOUT;
    if !header.layout().is_some_and(|theirs| fits(theirs, ours) || fits(ours, theirs)) {
        return Err(rebuild(&format!("has types that do not match plugin ABI {version}")));
    }
    // SAFETY: the layout was checked just above.
    let root = unsafe { header.init_root_module_with_unchecked_layout() };
    root.map_err(|_: LibraryError| Fault("failed to start".into()))
}

/// Reads the file before it is mapped: touching a truncated mapping raises SIGBUS, and a library that is no plugin
/// should not get to run its initialisers.
fn vet(path: &Path) -> Result<(), Fault> {
    // Opening a named pipe would wait for a writer.
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(Fault("is not a file".into()));
    }
    let file = File::open(path).map_err(unreadable)?;
    let length = file.metadata().map_err(unreadable)?.len();
    let cache = ReadCache::new(file);
    let whole = |library: &object::File<'_, _>| {
        library.segments().map(|segment| segment.file_range()).all(|(at, size)| at.saturating_add(size) <= length)
    };
    let library = object::File::parse(&cache).ok().filter(whole);
    let library = library.ok_or_else(|| Fault("is truncated, or not a dynamic library; copy it again".into()))?;
    // Mach-O has one table for all symbols, and puts `_` before each name.
    let mut symbols = library.dynamic_symbols().chain(library.symbols());
    if !symbols.any(|symbol| symbol.name().is_ok_and(|name| name.ends_with(ROOT_MODULE_LOADER_NAME))) {
        return Err(no_plugin());
    }
    Ok(())
}

fn no_plugin() -> Fault {
    Fault("is a library, but not a Downbeat plugin; take it out of the plugin folder".into())
}

fn rebuild(what: &str) -> Fault {
    Fault(format!("{what}; rebuild it against downbeat-plugin-api {ABI_VERSION}"))
}

fn unreadable(error: std::io::Error) -> Fault {
    Fault(format!("cannot be read: {error}"))
}

/// libloading itself says only that the call failed; the reason is in the source.
fn unloadable(error: libloading::Error) -> Fault {
    Fault(format!("cannot be loaded: {}", error.source().unwrap_or(&error)))
}
