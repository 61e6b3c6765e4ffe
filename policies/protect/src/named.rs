//! The files that a command names, or that its task runner reads, and so may run.

use rouse_sdk::shell::CommandLine;

/// A file that is given to one of these is what the check is about, and not part of the check.
const READERS: [&str; 14] = [
    "[", "[[", "cat", "cmp", "diff", "echo", "grep", "head", "ls", "printf", "stat", "tail",
    "test", "wc",
];

/// The files from which `program` takes the commands that it runs.
fn task_files(program: &str) -> &'static [&'static str] {
    match base_name(program) {
        "make" | "gmake" => &["Makefile", "makefile", "GNUmakefile"],
        "npm" | "pnpm" | "yarn" | "bun" => &["package.json"],
        "just" => &["justfile", "Justfile", ".justfile"],
        "rake" => &["Rakefile"],
        "tox" => &["tox.ini"],
        "nox" => &["noxfile.py"],
        _ => &[],
    }
}

#[derive(Default)]
pub struct Named {
    /// Paths or globs.
    paths: Vec<String>,
    task_files: Vec<&'static str>,
    /// The command has a `cd`, so a path may start in any folder.
    changes_folder: bool,
}

impl Named {
    /// Reads a program and its arguments, which run at the root of `project`.
    pub fn by(command: &[String], project: &str) -> Self {
        let mut named = Self::default();
        named.add(&Vec::from_iter(command.iter().map(String::as_str)), project);
        let is_dash_c = |word: &str| word.starts_with('-') && word.ends_with('c');
        for pair in command.windows(2).filter(|pair| is_dash_c(&pair[0])) {
            CommandLine::parse(&pair[1]).commands().for_each(|words| named.add(&words, project));
        }
        named
    }

    fn add(&mut self, words: &[&str], project: &str) {
        if words.first().is_none_or(|program| READERS.contains(program)) {
            return;
        }
        // Any word counts, since a wrapper such as `timeout` may come first.
        self.task_files.extend(words.iter().flat_map(|word| task_files(word)));
        self.changes_folder |= words[0] == "cd";
        let values = words.iter().filter_map(|word| Some(word.split_once('=')?.1));
        self.paths.extend(words.iter().copied().chain(values).map(|word| relative(word, project)));
    }

    /// Such a file counts in any folder, since runners recurse and have workspaces.
    pub fn has_tasks_in(&self, file: &str) -> bool {
        self.task_files.contains(&base_name(file))
    }

    pub fn contains(&self, file: &str) -> bool {
        let tails = file.match_indices('/').map(|(slash, _)| &file[slash + 1..]);
        let mut names = [file].into_iter().chain(tails.filter(|_| self.changes_folder));
        let is_glob = |path: &str| path.contains('*') && !path.starts_with('!');
        names.any(|name| {
            let names_it =
                |path| path == name || is_glob(path) && fast_glob::glob_match(path, name);
            self.paths.iter().map(String::as_str).any(names_it)
        })
    }
}

/// `word` as a path from the repository's root, spelled as git spells it.
fn relative(word: &str, project: &str) -> String {
    let roots = [project, "$ROUSE_PROJECT", "${ROUSE_PROJECT}", "$PWD"];
    let inside = roots.iter().find_map(|root| word.strip_prefix(root)?.strip_prefix('/'));
    let path = inside.unwrap_or(word);
    if path.starts_with('/') {
        return path.into();
    }
    Vec::from_iter(path.split('/').filter(|part| !matches!(*part, "" | "."))).join("/")
}

fn base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
