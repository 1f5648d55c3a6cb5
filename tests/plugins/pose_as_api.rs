//! The build script of each library that carries its own copy of the ABI.

fn main() {
    // abi_stable records the package that declares each type, and compares the names.
    println!("cargo::rustc-env=CARGO_PKG_NAME=downbeat-plugin-api");
}
