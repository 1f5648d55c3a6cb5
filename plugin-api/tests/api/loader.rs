//! Files that are no library. Real libraries are loaded by each shipped plugin's tests, and by the binary's.

use std::path::Path;

use downbeat_plugin_api::host::StartType;

fn refusal(path: &Path) -> String {
    StartType::load(path).err().expect("a refusal").0
}

#[test]
fn what_is_no_library_is_refused_before_it_is_mapped() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plugin.so");
    assert!(refusal(&path).starts_with("cannot be read: "));
    assert_eq!(refusal(folder.path()), "is not a file");

    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    for content in [&b""[..], b"not a library", &program[..64], &program[..100_000]] {
        std::fs::write(&path, content).unwrap();
        assert_eq!(refusal(&path), "is truncated, or not a dynamic library; copy it again");
    }
}
