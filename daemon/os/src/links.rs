//! Follows symbolic links. Unlike `canonicalize`, this accepts a path that does not exist yet, and
//! reports the links on the way.

use std::path::{Component, Path, PathBuf};

/// As on Linux. More than this many links are taken for a loop.
const MAX_LINKS: usize = 40;

#[derive(Debug, PartialEq)]
pub struct Resolution {
    /// Where a write to the path would land.
    pub path: PathBuf,
    /// False if an entry on the way is missing, or the links form a loop.
    pub exists: bool,
    /// The entries to watch for a change of the result: each link, and then the target or the
    /// first missing entry.
    pub depends_on: Vec<PathBuf>,
}

/// Resolves `.`, `..` and each link in `path`, which must be absolute.
pub fn resolve(path: &Path) -> Resolution {
    let mut resolution = Resolution { path: PathBuf::new(), exists: true, depends_on: Vec::new() };
    resolution.walk(path, &mut 0);
    if resolution.exists {
        resolution.depends_on.push(resolution.path.clone());
    }
    resolution
}

impl Resolution {
    fn walk(&mut self, path: &Path, links_followed: &mut usize) {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = self.path.pop(),
                name => {
                    self.path.push(name);
                    self.follow_last(links_followed);
                }
            }
        }
    }

    fn follow_last(&mut self, links_followed: &mut usize) {
        match self.path.read_link() {
            Ok(target) if *links_followed < MAX_LINKS => {
                *links_followed += 1;
                self.add_dependency();
                self.path.pop();
                self.walk(&target, links_followed);
            }
            Err(_) if self.path.exists() => {}
            _ => {
                self.add_dependency();
                self.exists = false;
            }
        }
    }

    /// Entries after a missing one don't matter until that one appears.
    fn add_dependency(&mut self) {
        if self.exists {
            self.depends_on.push(self.path.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_path_resolves_to_where_a_write_would_land() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        std::fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("a/b", root.join("near")).unwrap();
        symlink(root.join("near"), root.join("far")).unwrap();
        symlink("../../gone", root.join("a/b/dangling")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        for (given, path, exists, depends_on) in [
            ("a/./b", "a/b", true, &["a/b"][..]),
            ("far", "a/b", true, &["far", "near", "a/b"]),
            ("near/..", "a", true, &["near", "a"]),
            ("near/new/file", "a/b/new/file", false, &["near", "a/b/new"]),
            ("a/b/dangling/key", "gone/key", false, &["a/b/dangling", "gone"]),
            ("new/../near", "a/b", false, &["new"]),
            ("loop", "loop", false, &["loop"; MAX_LINKS + 1]),
        ] {
            let depends_on = depends_on.iter().map(|entry| root.join(entry)).collect();
            let expected = Resolution { path: root.join(path), exists, depends_on };
            assert_eq!(resolve(&root.join(given)), expected, "{given}");
        }
    }
}
