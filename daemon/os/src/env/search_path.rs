//! Mends a stored PATH whose folders a version manager has removed.

use std::env::{join_paths, split_paths};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// `path`, with each folder that is gone replaced by another version of it from `recent`.
pub fn upgraded(path: &OsStr, recent: &[PathBuf]) -> OsString {
    let dirs = split_paths(path).map(|dir| {
        let mut versions = recent.iter().filter(|other| is_other_version(&dir, other));
        versions.find(|other| is_gone(&dir) && other.is_dir()).cloned().unwrap_or(dir)
    });
    join_paths(dirs).unwrap_or_else(|_| path.into())
}

/// `path` followed by the rest of `recent`, if one of its folders is gone.
pub fn extended(path: &OsStr, recent: &[PathBuf]) -> Option<OsString> {
    let mut dirs: Vec<_> = split_paths(path).collect();
    dirs.iter().find(|dir| is_gone(dir))?;
    for dir in recent {
        if dir.is_absolute() && !dirs.contains(dir) {
            dirs.push(dir.clone());
        }
    }
    join_paths(dirs).ok()
}

fn is_gone(dir: &Path) -> bool {
    dir.is_absolute() && !dir.exists()
}

/// Whether two paths differ only in their numbers, as `node/v20.1/bin` and `node/v22/bin` do.
fn is_other_version(a: &Path, b: &Path) -> bool {
    fn without_numbers(path: &Path) -> impl Iterator<Item = &u8> {
        let bytes = path.as_os_str().as_encoded_bytes().iter();
        bytes.filter(|byte| !byte.is_ascii_digit() && !b"._".contains(byte))
    }
    a != b && without_numbers(a).eq(without_numbers(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_that_is_gone_gives_way_and_only_to_its_own_new_version() {
        let root = tempfile::tempdir().unwrap();
        let dirs = |names: &str| Vec::from_iter(names.split(' ').map(|it| root.path().join(it)));
        let path = |names| join_paths(dirs(names)).unwrap();
        for dir in dirs("node/v22.1/bin go/1.1/bin go/1.2/bin shop/bin") {
            std::fs::create_dir_all(dir).unwrap();
        }
        let recent = dirs("shop/bin go/1.2/bin node/v22.1/bin");
        assert_eq!(
            upgraded(&path("blog/bin node/v20/bin go/1.1/bin"), &recent),
            path("blog/bin node/v22.1/bin go/1.1/bin")
        );
        assert_eq!(extended(&path("go/1.1/bin"), &recent), None);
        assert_eq!(
            extended(&path("gone shop/bin"), &recent),
            Some(path("gone shop/bin go/1.2/bin node/v22.1/bin"))
        );
    }
}
