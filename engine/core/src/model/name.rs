//! What can be an id.

use crate::base::limits;

/// Ids and tenants go into command lines, URLs and logs as they are.
pub fn check_name(name: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
    if name.len() <= limits::NAME_BYTES
        && name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && name.chars().all(allowed)
    {
        return Ok(());
    }
    Err(format!("use up to {} letters, digits, `_`, `-` and `.`, and begin with a letter or digit", limits::NAME_BYTES))
}
