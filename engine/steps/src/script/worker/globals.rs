//! What a script gets only if its text could reach it. Adding all of it, even unloaded, makes each run a tenth dearer.

use rquickjs::{Function, Object, Result};

/// Each global, and the prelude's module that has it.
const GLOBALS: [(&str, &str); 11] = [
    ("AbortController", "abort"),
    ("Blob", "blob"),
    ("File", "blob"),
    ("FormData", "form"),
    ("Request", "request"),
    ("Response", "response"),
    ("TextDecoder", "encoding"),
    ("TextEncoder", "encoding"),
    ("URL", "url"),
    ("crypto", "crypto"),
    ("structuredClone", "clone"),
];
/// Every method that `locale.js` wraps begins with one of these.
const LOCALE_METHODS: [&str; 2] = ["toLocale", "localeCompare"];
/// With any of these, a script can reach a global by a name that it computes.
const INDIRECTIONS: [&str; 3] = ["globalThis", "eval(", "Function("];

pub fn add_for(source: &str, prelude: &Object<'_>) -> Result<()> {
    let is_indirect = INDIRECTIONS.iter().any(|word| source.contains(word));
    let may_reach = |name: &str| is_indirect || source.contains(name);
    for (name, part) in GLOBALS {
        if may_reach(name) {
            prelude.get::<_, Function>("addGlobal")?.call::<_, ()>((name, part))?;
        }
    }
    // `Date.now()` knows no local time.
    if is_indirect || source.split("Date.now").any(|part| part.contains("Date")) {
        prelude.get::<_, Function>("load")?.call::<_, ()>(("date",))?;
    }
    if LOCALE_METHODS.into_iter().any(may_reach) {
        prelude.get::<_, Function>("load")?.call::<_, ()>(("locale",))?;
    }
    Ok(())
}
