//! The places at which a test can end an operation, as a kill would.

#[cfg(not(test))]
pub fn point(_dir: &std::path::Path) {}

#[cfg(test)]
pub use self::armed::{arm, disarm, point};

#[cfg(test)]
mod armed {
    use std::collections::BTreeMap;
    use std::path::{Path, PathBuf};
    use std::sync::Mutex;

    /// How many more points may be passed, by the folder of the test.
    static LEFT: Mutex<BTreeMap<PathBuf, usize>> = Mutex::new(BTreeMap::new());

    pub fn arm(root: &Path, points: usize) {
        rouse_os::lock(&LEFT).insert(root.into(), points);
    }

    /// Returns how many points were left.
    pub fn disarm(root: &Path) -> usize {
        rouse_os::lock(&LEFT).remove(root).unwrap_or(0)
    }

    pub fn point(dir: &Path) {
        let mut armed = rouse_os::lock(&LEFT);
        match armed.iter_mut().find(|(root, _)| dir.starts_with(root)) {
            Some((_, 0)) => std::panic::resume_unwind(Box::new("killed")),
            Some((_, left)) => *left -= 1,
            None => {}
        }
    }
}
