//! Compiling a plugin takes up to seconds, so homes share what their daemons compiled.
//!
//! A compiled file's name holds its hash, so a stale one is never used. Each home gets links, not
//! the folder itself, so that a daemon that tidies its cache disturbs no other.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use rouse_wasm::Loader;

/// Files expire, because every rebuilt plugin leaves one behind.
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

fn shared() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled")
}

fn compiled_files(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter(|entry| entry.path().extension().is_some_and(|end| end == "cwasm"))
}

/// Runs once, or the tests that start together would each compile the same plugins.
fn compile_bundled() {
    let loader = Loader::new(&shared());
    for plugin in loader.bundled() {
        plugin.check(&serde_json::json!({})).unwrap();
    }
    loader.script("any", "fn order(queue, ctx) { [] }".into()).unwrap();
}

/// Links each shared file into a new home's cache.
pub(super) fn link_into(cache: &Path) {
    static COMPILED: Once = Once::new();
    COMPILED.call_once(compile_bundled);
    rouse_os::home::private_dir(cache).unwrap();
    for file in compiled_files(&shared()) {
        let made = file.metadata().and_then(|metadata| metadata.modified());
        if made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
            let _ = fs::remove_file(file.path());
        } else {
            std::os::unix::fs::symlink(file.path(), cache.join(file.file_name())).unwrap();
        }
    }
}

/// Copies what is new in `cache` to the shared folder. A failure costs only a later compilation.
pub(super) fn save_from(cache: &Path) -> std::io::Result<()> {
    fs::create_dir_all(shared())?;
    for file in compiled_files(cache) {
        if file.file_type()?.is_file() {
            let copy = tempfile::NamedTempFile::new_in(shared())?;
            fs::copy(file.path(), &copy)?;
            copy.persist(shared().join(file.file_name()))?;
        }
    }
    Ok(())
}
