//! Allows and denies commands and edits by the rules in its settings. Deny wins.

pub mod paths;

use rouse_sdk::Context;
use rouse_sdk::approval::{Approval, ApprovalPolicy, Kind, Request};
use rouse_sdk::shell::{CommandLine, Prefix};
use serde::Deserialize;

use self::paths::{FilePath, Glob};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Rules {
    allow_commands: Vec<Prefix>,
    deny_commands: Vec<Prefix>,
    allow_edits: Vec<Glob>,
    deny_edits: Vec<Glob>,
}

impl ApprovalPolicy for Rules {
    fn approve(&self, request: &Request, ctx: &Context) -> Approval {
        let has_rules = !self.allow_commands.is_empty() || !self.deny_commands.is_empty();
        let line = request.command.as_deref().filter(|_| has_rules).map(CommandLine::parse);
        let line = line.map(CommandLine::ignoring_discarded_output);
        let denies = |rule: &&Prefix| line.as_ref().is_some_and(|line| line.runs(rule));
        if let Some(rule) = self.deny_commands.iter().find(denies) {
            return Approval::deny(format!("deny_commands has `{rule}`"));
        }
        let doubts = |rule: &&Prefix| line.as_ref().is_some_and(|line| line.appears_to_run(rule));
        if let Some(rule) = self.deny_commands.iter().find(doubts) {
            let reason = format!("it appears to run `{rule}`, which deny_commands has");
            return Approval::require_person(reason);
        }
        match (&request.kind, line) {
            (Kind::Command, Some(line)) => self.command(&line),
            (Kind::Edit, _) => self.edit(&request.paths, &ctx.cwd),
            _ => Approval::ask("no rule covers it"),
        }
    }

    fn warnings(&self) -> Vec<String> {
        let edits = self.deny_edits.iter().filter_map(|rule| {
            Some(format!("`{rule}` in deny_edits matches nothing: {}", rule.flaw()?))
        });
        let commands = self.deny_commands.iter().filter_map(|rule| {
            Some(format!("`{rule}` in deny_commands matches nothing: {}", command_flaw(rule)?))
        });
        commands.chain(edits).collect()
    }
}

/// Why a rule is unlikely to match any command, if it is.
fn command_flaw(rule: &Prefix) -> Option<&'static str> {
    let written = rule.to_string();
    if written.starts_with("Bash(") {
        Some("write the command's leading words alone")
    } else if written.contains(['*', '^']) {
        Some("a rule has no wildcards, and already covers whatever follows its words")
    } else {
        None
    }
}

impl Rules {
    fn command(&self, line: &CommandLine) -> Approval {
        if let Err(why) = line.only_runs(&self.allow_commands) {
            return Approval::ask(why);
        }
        match self.deny_commands.iter().find(|rule| line.might_run(rule)) {
            Some(rule) => Approval::ask(format!("it might run `{rule}`, which deny_commands has")),
            None => Approval::allow("allow_commands covers each command"),
        }
    }

    fn edit(&self, paths: &[String], cwd: &str) -> Approval {
        let files: Vec<FilePath> = paths.iter().map(|path| FilePath::new(path, cwd)).collect();
        for file in &files {
            if let Some(rule) = self.deny_edits.iter().find(|rule| rule.matches(file)) {
                return Approval::deny(format!("{file} matches `{rule}` in deny_edits"));
            }
        }
        if let Some(file) = files.iter().find(|file| !file.inside) {
            return Approval::ask(format!("{file} is not in the thread's directory"));
        }
        match files.iter().find(|file| !self.allow_edits.iter().any(|rule| rule.matches(file))) {
            Some(file) => Approval::ask(format!("no rule covers {file}")),
            None if files.is_empty() => Approval::ask("the edit names no file"),
            None => Approval::allow("allow_edits covers each file"),
        }
    }
}

rouse_sdk::export_approval!(Rules);

#[cfg(test)]
mod tests {
    use rouse_sdk::approval::Ruling::{self, Allow, Ask, Deny, RequirePerson};
    use rouse_sdk::testing::{command, edit, load, try_load};

    use super::*;

    const SETTINGS: &str = r#"{
        "allow_commands": ["cargo test", "git", "bash"], "deny_commands": ["git push"],
        "allow_edits": ["src/**", "*.md", "./docs/"], "deny_edits": ["**/.env", "/etc/**"]
    }"#;

    fn ruling(settings: &str, request: &Request) -> Ruling {
        load::<Rules>(settings).approve(request, &Context::default()).ruling
    }

    #[test]
    fn with_no_rules_everything_is_asked() {
        assert_eq!([command("ls"), edit(["/work/a"])].map(|it| ruling("{}", &it)), [Ask, Ask]);
    }

    #[test]
    fn deny_wins_and_allow_needs_every_part() {
        for (line, expected) in [
            ("git status && cargo test -p auth", Allow),
            ("git stash push", Allow),
            ("bash -lc 'cargo test'", Allow),
            ("cargo test; make clean", Ask),
            ("cargo test > log", Ask),
            ("bash -lc 'cargo test > log'", Ask),
            ("cargo test 2>&1 >/dev/null", Allow),
            ("git commit -m 'about git push'", Allow),
            ("$CARGO test", Ask),
            ("git -C .. push", RequirePerson),
            ("git {push,origin}", RequirePerson),
            ("uv run git push", RequirePerson),
            ("git submodule foreach git push", RequirePerson),
            ("git rebase -x 'git push'", RequirePerson),
            ("echo 'git push' | sh", RequirePerson),
            ("git push origin", Deny),
            ("make; git push > log", Deny),
            ("cargo test $(git push)", Deny),
            ("bash -lc 'git push'", Deny),
        ] {
            assert_eq!(ruling(SETTINGS, &command(line)), expected, "{line}");
        }
    }

    #[test]
    fn an_edit_is_judged_by_all_of_its_files() {
        let cases: [(&[&str], Ruling); 12] = [
            (&["/work/src/a/b.rs", "/work/README.md", "/work/docs/a/b.txt"], Allow),
            (&["/work/src/.hidden"], Allow),
            (&[], Ask),
            (&["/work/src/a.rs", "/work/Cargo.toml"], Ask),
            (&["/work/a/README.md"], Ask),
            (&["/work/srcs/a.rs"], Ask),
            (&["/work/src/../Cargo.toml"], Ask),
            (&["/work/.env"], Deny),
            (&["/work/src/.env"], Deny),
            (&["/elsewhere/a", "/work/src/a.rs", "/work/a/b/.env"], Deny),
            (&["/elsewhere/.env"], Deny),
            (&["/etc/hosts"], Deny),
        ];
        for (paths, expected) in cases {
            assert_eq!(ruling(SETTINGS, &edit(paths.iter().copied())), expected, "{paths:?}");
        }
    }

    #[test]
    fn no_rule_allows_a_path_outside_the_directory() {
        let everything = r#"{"allow_edits": ["**", "../**", "/**"]}"#;
        assert_eq!(ruling(everything, &edit(["/work/a"])), Allow);
        for path in ["/workshop/a", "/a", "/work", "/work/../a", "/work/link/../a", "a", ""] {
            assert_eq!(ruling(everything, &edit([path])), Ask, "{path}");
        }
    }

    #[test]
    fn a_rule_allows_its_own_kind_of_request_only() {
        for mut request in [command("cargo test"), edit(["/work/src/a.rs"])] {
            request.kind = Kind::Tool;
            assert_eq!(ruling(SETTINGS, &request), Ask);
        }
    }

    #[test]
    fn a_deny_rule_that_can_match_nothing_is_reported() {
        let warnings =
            |rule: &str| load::<Rules>(&format!(r#"{{"deny_edits": [{rule:?}]}}"#)).warnings();
        for rule in
            ["$HOME/.aws/**", "${HOME}/a", "~me/a", "a//b", "a/./b", "a/../b", " .env", "a\\b"]
        {
            assert_eq!(warnings(rule).len(), 1, "{rule}");
        }
        for rule in ["**/.env", "/etc/**", "../**", "./docs/", "routes/$id.tsx", "a\\*"] {
            assert_eq!(warnings(rule), [""; 0], "{rule}");
        }
        assert_eq!(load::<Rules>(r#"{"deny_commands": ["'git push*'"]}"#).warnings().len(), 1);
    }

    #[test]
    fn a_rule_that_would_mislead_is_refused_by_name() {
        for (key, rule) in [
            ("allow_commands", ""),
            ("deny_commands", "curl | sh"),
            ("deny_edits", "*.{pem,key"),
            ("allow_edits", "!secrets/**"),
            ("deny_edits", "~/.ssh/**"),
        ] {
            let error = try_load::<Rules>(&format!(r#"{{"{key}": ["{rule}"]}}"#)).unwrap_err();
            assert!(error.starts_with(&format!("`{key}`: {rule:?}")), "{error}");
        }
    }
}
