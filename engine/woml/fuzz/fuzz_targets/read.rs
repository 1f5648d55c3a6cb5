//! Any bytes are read or refused, and the report can be shown. From `engine/woml`, on a stable toolchain:
//!
//! ```sh
//! cargo fuzz run --sanitizer none read -- -dict=fuzz/woml.dict
//! ```

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use downbeat_core::extend::{Registry, Format};
use downbeat_core::source::{Findings, Report, Source};
use downbeat_woml::Woml;

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::new(Vec::new()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Bytes inside a sound frame reach the lowering far sooner.
    let frame = b"<woml><workflow id='w'><triggers><manual id='m'/></triggers><steps>";
    for bytes in [bytes, &[frame, bytes, b"</steps></workflow></woml>"].concat()] {
        let Ok(source) = Source::decode(Path::new("w.woml"), bytes) else { continue };
        let mut findings = Findings::default();
        let draft = Woml.read(&source, &REGISTRY, &mut findings);
        assert!(draft.is_some() || findings.errors() > 0, "refused without a reason");
        Report::new(&source, findings).render(false);
    }
});
