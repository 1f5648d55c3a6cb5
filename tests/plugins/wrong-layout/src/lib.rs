//! Has the name and the version of the ABI, but other types. Calling into it would be undefined behaviour.

#![allow(dead_code)]

use abi_stable::library::RootModule;
use abi_stable::prefix_type::PrefixTypeTrait;
use abi_stable::sabi_types::VersionStrings;
use abi_stable::{StableAbi, export_root_module, package_version_strings};

#[repr(C)]
#[derive(StableAbi)]
#[sabi(kind(Prefix(prefix_ref = LibraryRef)))]
#[sabi(missing_field(option))]
pub struct Library {
    pub declare: extern "C" fn() -> u8,
    #[sabi(last_prefix_field)]
    pub parse: extern "C" fn() -> u8,
}

impl RootModule for LibraryRef {
    abi_stable::declare_root_module_statics! {LibraryRef}
    const BASE_NAME: &'static str = "downbeat_plugin";
    const NAME: &'static str = "downbeat_plugin";
    const VERSION_STRINGS: VersionStrings = package_version_strings!();
}

#[export_root_module]
fn library() -> LibraryRef {
    Library { declare: zero, parse: zero }.leak_into_prefix()
}

extern "C" fn zero() -> u8 {
    0
}
