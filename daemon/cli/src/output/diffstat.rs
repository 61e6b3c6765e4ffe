//! The size of a change, from its patch.

use super::out::{BAD, GOOD, paint};
use super::text::{one_line, plural};

const GRAPH_COLUMNS: usize = 30;

#[derive(Debug, Default, PartialEq, serde::Serialize)]
pub struct FileStat {
    pub path: String,
    pub added: usize,
    pub removed: usize,
}

/// Counts each file's lines in one of git's patches.
pub fn of(patch: &str) -> Vec<FileStat> {
    let (mut files, mut is_in_hunk) = (Vec::<FileStat>::new(), false);
    for line in patch.lines() {
        if let Some(paths) = line.strip_prefix("diff --git ") {
            // Both halves name the same file, unless a later line says that it was renamed.
            let path = paths.get(paths.len() / 2 + 1..).unwrap_or(paths).replacen("b/", "", 1);
            files.push(FileStat { path, ..FileStat::default() });
            is_in_hunk = false;
        } else if let Some(file) = files.last_mut() {
            is_in_hunk |= line.starts_with("@@");
            file.added += usize::from(is_in_hunk && line.starts_with('+'));
            file.removed += usize::from(is_in_hunk && line.starts_with('-'));
            if let Some(path) = line.strip_prefix("rename to ") {
                file.path = path.into();
            }
        }
    }
    files
}

/// As in `3 files +40 -2`.
pub fn total(files: &[FileStat]) -> String {
    let added: usize = files.iter().map(|file| file.added).sum();
    let removed: usize = files.iter().map(|file| file.removed).sum();
    format!("{} +{added} -{removed}", plural(files.len() as u64, "file"))
}

/// A line for each file, and then the total.
pub fn graph(files: &[FileStat]) -> String {
    let paths = Vec::from_iter(files.iter().map(|file| one_line(&file.path, usize::MAX)));
    let width = paths.iter().map(|path| path.chars().count()).max().unwrap_or(0).min(80);
    let most = files.iter().map(|file| file.added + file.removed).max().unwrap_or(0);
    let marks = |mark: &str, lines: usize| {
        mark.repeat((lines * GRAPH_COLUMNS).div_ceil(most.max(GRAPH_COLUMNS)))
    };
    let digits = most.to_string().len();
    let line = |(file, path): (&FileStat, &String)| {
        let (added, removed) =
            (paint(GOOD, &marks("+", file.added)), paint(BAD, &marks("-", file.removed)));
        format!("{path:width$} | {:digits$} {added}{removed}\n", file.added + file.removed)
    };
    files.iter().zip(&paths).map(line).collect::<String>() + &total(files) + "\n"
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_lines_of_hunks_count() {
        let patch = "diff --git a/a b/é b/a b/é\n--- a/a b/é\n+++ b/a b/é\n@@ -1 +1,2 @@\n--- x\n+++ y\n+z\n\
            diff --git a/old b/newer\nrename from old\nrename to newer\n";
        let shown = anstream::adapter::strip_str(&super::graph(&super::of(patch))).to_string();
        assert_eq!(shown, "a b/é | 3 ++-\nnewer | 0 \n2 files +2 -1\n");
    }
}
