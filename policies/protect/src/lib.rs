//! Asks a person before a job changes protected files or its own check, or changes too much.

mod named;
mod pattern;

use rouse_sdk::Context;
use rouse_sdk::gate::{Change, Gate, GatePolicy};
use serde::Deserialize;

use self::named::Named;
use self::pattern::Pattern;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Protect {
    paths: Vec<Pattern>,
    /// Of insertions and deletions together.
    max_lines: Option<u64>,
}

impl GatePolicy for Protect {
    fn gate(&self, change: &Change, _: &Context) -> Gate {
        let commands = [("check", &change.check), ("publish", &change.publish)];
        let commands = commands.map(|(key, words)| (key, Named::by(words, &change.project)));
        for file in &change.files {
            if let Some((key, _)) = commands.iter().find(|(_, named)| named.contains(file)) {
                return Gate::ask(format!("it changes {file}, which is named in `{key}`"));
            }
            if let Some((key, _)) = commands.iter().find(|(_, named)| named.has_tasks_in(file)) {
                return Gate::ask(format!("it changes {file}, which says what `{key}` runs"));
            }
            if let Some(pattern) = self.paths.iter().find(|pattern| pattern.matches(file)) {
                return Gate::ask(format!("it changes {file}, which `{pattern}` protects"));
            }
        }
        match (change.insertions.saturating_add(change.deletions), self.max_lines) {
            (lines, Some(max)) if lines > max => {
                Gate::ask(format!("it changes {lines} lines, and max_lines is {max}"))
            }
            _ => Gate::land("it changes nothing that is protected"),
        }
    }
}

rouse_sdk::export_gate!(Protect);

#[cfg(test)]
mod tests {
    use rouse_sdk::gate::Ruling;
    use rouse_sdk::testing::{change, load, try_load};

    use super::*;

    fn asks(settings: &str, change: &Change) -> bool {
        load::<Protect>(settings).gate(change, &Context::default()).ruling == Ruling::Ask
    }

    fn guards(check: &[&str], file: &str) -> bool {
        let mut change = change(["README.md", file]);
        change.check = check.iter().map(|&word| word.into()).collect();
        asks("{}", &change)
    }

    #[test]
    fn paths_are_read_as_in_gitignore() {
        let settings = r#"{"paths": ["*.sql", "/Makefile", ".github/", "./ci/*.yml", "a/b"]}"#;
        for file in ["x.sql", "db/.x.sql", "Makefile", ".github/w/ci.yml", "ci/a.yml", "a/b/c"] {
            assert!(asks(settings, &change([file])), "{file}");
        }
        for file in ["x.sqlite", "doc/Makefile", ".github", "ci/old/a.yml", "a/bc", "x/a/b"] {
            assert!(!asks(settings, &change([file])), "{file}");
        }
    }

    #[test]
    fn a_pattern_that_would_protect_nothing_is_refused() {
        for pattern in ["", "/", "!a", "~/a", "[a"] {
            let error = try_load::<Protect>(&format!(r#"{{"paths": ["{pattern}"]}}"#)).unwrap_err();
            assert!(error.contains(&format!("{pattern:?}")), "{error}");
        }
    }

    #[test]
    fn what_the_check_runs_is_guarded_however_it_is_named() {
        for check in [
            &["./ci/my test.sh"][..],
            &["sh", "ci//my test.sh"],
            &["/work/ci/my test.sh"],
            &["runner", "--config=ci/my test.sh"],
            &["sh", "-c", "make && CI=1 './ci/my test.sh' --all"],
            &["bash", "-ec", "cd ci; sh my\\ test.sh"],
            &["sh", "-c", "sh ci/*.sh"],
            &["sh", "-c", "\"$ROUSE_PROJECT/ci/my test.sh\""],
        ] {
            assert!(guards(check, "ci/my test.sh"), "{check:?}");
        }
    }

    #[test]
    fn the_file_that_defines_a_task_is_guarded() {
        assert!(guards(&["npm", "test"], "package.json"));
        assert!(guards(&["sh", "-c", "CI=1 /usr/bin/make test"], "GNUmakefile"));
        assert!(guards(&["make", "-C", "api", "test"], "api/Makefile"));
        assert!(guards(&["timeout", "60", "pnpm", "-r", "test"], "web/package.json"));
        assert!(!guards(&["make", "test"], "package.json"));
    }

    #[test]
    fn what_the_check_only_looks_at_is_not_guarded() {
        assert!(!guards(&["sh", "-c", "test ! -e left || { cat left; exit 1; }"], "left"));
        assert!(!guards(&["grep", "-q", "done", "notes.txt"], "notes.txt"));
        assert!(!guards(&["npm", "test"], "test/login.js"));
        assert!(!guards(&["./check.sh"], "docs/check.sh"));
    }

    #[test]
    fn publish_is_guarded_too() {
        let mut change = change(["open-pr"]);
        change.publish = vec!["./open-pr".into()];
        let reason = Protect::default().gate(&change, &Context::default()).reason;
        assert_eq!(reason, "it changes open-pr, which is named in `publish`");
    }

    #[test]
    fn max_lines_counts_both_ways() {
        let mut change = change(["a"]);
        (change.insertions, change.deletions) = (6, 4);
        let settings = ["{}", r#"{"max_lines": 10}"#, r#"{"max_lines": 9}"#];
        assert_eq!(settings.map(|settings| asks(settings, &change)), [false, false, true]);
    }
}
