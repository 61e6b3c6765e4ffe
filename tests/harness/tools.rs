//! The programs that `scripts/` installs for the tests, where it can.

use std::io::Write;
use std::path::PathBuf;

/// The file at `path` in the scripts' cache folder, if it was installed.
pub fn installed_tool(path: &str) -> Option<PathBuf> {
    let var = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = var("XDG_CACHE_HOME").or_else(|| Some(var("HOME")?.join(".cache")))?;
    Some(cache.join("rouse").join(path)).filter(|file| file.exists())
}

/// Reports the running test as skipped. The test runner does not capture this output.
pub fn skip<T>(cause: &str) -> Option<T> {
    let test = std::thread::current();
    let _ = writeln!(std::io::stderr(), "SKIPPED {}: {cause}", test.name().unwrap_or_default());
    None
}
