use std::process::{Command, Stdio};

use super::*;

fn prefixes(written: &[&str]) -> Vec<Prefix> {
    written.iter().map(|prefix| prefix.parse().unwrap()).collect()
}

fn covered(line: &str) -> Result<(), String> {
    CommandLine::parse(line).only_runs(&prefixes(&["cargo test", "git", "CI=1 make"]))
}

fn pushes(line: &str) -> bool {
    CommandLine::parse(line).runs(&"git push".parse().unwrap())
}

#[test]
fn a_line_is_covered_if_each_command_is() {
    for line in [
        "cargo test",
        "  cargo\ttest -p auth -- --nocapture ",
        "'cargo' \"te\"s\\t",
        "cargo \\\n  test",
        "git status && cargo test || git diff | git apply; git log\ngit show",
        "(cargo test) && { git status; }",
        "cargo test # and then; make clean",
        "git commit -m 'costs $5; see `a` > b && $(c)'",
        r#"git grep "done$" -- *.rs"#,
        "git show HEAD@{1} é",
        "CI=1 make all",
    ] {
        assert_eq!(covered(line), Ok(()), "{line}");
    }
}

#[test]
fn a_line_that_does_more_is_never_covered() {
    let cases: [(&str, &[&str]); 7] = [
        (
            "no rule covers",
            &[
                "cargo testify",
                "cargo",
                "'cargo test'",
                "./cargo test",
                "cargo test; make",
                "cargo test & make",
                "cargo test\nmake",
                "cargo test | sh",
                "cargo test#; make",
                "PATH=. cargo test",
                "PATH=.; cargo test",
                "CI=2 make",
                "sudo cargo test",
                "bash -lc 'cargo test'",
                "cargo te*",
                "cargo\u{a0}test",
                "cargo test # \\\nmake",
            ],
        ),
        (
            "substitution",
            &[
                "cargo test $(git log)",
                "cargo test `git log`",
                "cargo test \"$(git log)\"",
                "cargo test $ARGS",
                "cargo test ${A:-b}",
                "cargo test $((1))",
                "cargo test $[1]",
                "cargo test <(git log)",
                "cargo test $'a'",
                "cargo test \"'$(git log)'\"",
            ],
        ),
        (
            "redirection",
            &[
                "cargo test > a",
                "cargo test >>a",
                "cargo test 2>&1",
                "cargo test <a",
                ">a cargo test",
                "cargo test &>a",
                "cargo test <<<a",
                "git apply <<'E'\na\nE",
                "(cargo test) >a",
                "{ cargo test; } >a",
                "cargo test |& git apply",
                "cargo test; >a",
            ],
        ),
        ("a loop", &["git() { cargo test; }", "while git log; do git log; done", "((a))"]),
        ("parsed", &["cargo test 'a", "cargo test &&", "cargo test )", "cargo test $("]),
        ("control character", &["cargo test \r", "cargo test \0", "git \x1b[2K"]),
        ("no command", &["", " \n", "# cargo test"]),
    ];
    for (reason, lines) in cases {
        for line in lines {
            let answer = covered(line);
            assert!(answer.as_ref().is_err_and(|why| why.contains(reason)), "{line:?}: {answer:?}");
        }
    }
}

#[test]
fn a_command_is_found_wherever_it_stands() {
    let places = [
        "@",
        "a && @ origin",
        "a | @ &",
        "(@)",
        "{ @; } >log",
        "! @",
        "time @",
        "@ >log 2>&1",
        ">log @",
        "A=1 B='c d' @",
        "A=$(@)",
        "A=(b $(@))",
        "a $(@)",
        "a `@`",
        "a \"b $(@)\"",
        "a \"`@`\"",
        "a <(@)",
        "a >$(@)",
        "a $(b $(c $(d $(@))))",
        "a ${B:-$(@)}",
        "a ${B[$(@)]}",
        "a $((1 + $(@)))",
        "((1 + $(@)))",
        "[[ -n $(@) && b ]]",
        "a <<E\n$(@)\nE",
        "a <<<$(@)",
        "if a; then b; elif c; then @; fi",
        "until @; do a; done",
        "for a in $(@); do b; done",
        "for ((;;)); do @; done",
        "case a in b) @;; esac",
        "f() { @; }",
        "coproc @",
        "env -i A=1 @",
        "sudo -u me @",
        "timeout 5 nice @",
        "command @",
        "exec @",
        "a | xargs @",
        "find . -exec @ ';'",
        "/usr/bin/@",
        "eval @",
        "eval 'a; @'",
        "trap '@' EXIT",
        "/bin/bash -lc 'a && @'",
        "bash -c -o pipefail '@'",
        "sudo sh -c \"sh -c '@'\"",
        "bash <<'E'\n@\nE",
        "sh <<<'@'",
        "sh -c $'a\\n@'",
        "@\n)",
        "a; @ 'b",
        "bash -c '@' )",
        "if a; then @",
        "a $(@",
    ];
    let missed: Vec<_> =
        places.iter().filter(|place| !pushes(&place.replace('@', "git push"))).collect();
    assert!(missed.is_empty(), "{missed:#?}");
    for line in
        ["g\\it 'pu'\"sh\"", "git \\\npush", "git $'\\x70ush'", "git $\"push\"", "git\tpush"]
    {
        assert!(pushes(line), "{line}");
    }
}

#[test]
fn a_mention_is_no_command() {
    for line in [
        "git pushy",
        "git stash push",
        "echo git push",
        "echo '$(git push)'",
        "git commit -m 'a; git push'",
        "a # ; git push",
        "cat <<E\ngit push\nE",
        "git commit -m \"$(cat <<'E'\nDon't run `git push`\ngit push\nE\n)\"",
    ] {
        assert!(!pushes(line), "{line}");
    }
}

#[test]
fn options_and_wildcards_might_hide_a_command() {
    let might = |line, prefix: &str| CommandLine::parse(line).might_run(&prefix.parse().unwrap());
    for line in ["git push", "git -C a push", "git {push,a}", "git pus?", "git -p p*", "g?t push"] {
        assert!(might(line, "git push"), "{line}");
    }
    assert!(might("git push origin --force", "git push --force"));
    for line in ["git -C a log", "git log --grep push", "git -C a add src/*", "ls *", "git"] {
        assert!(!might(line, "git push"), "{line}");
    }
}

#[test]
fn a_line_too_long_or_deep_to_parse_is_still_searched() {
    let deep = format!("{}git push{}", "$(".repeat(5000), ")".repeat(5000));
    let long = format!("{}git push", "git log; ".repeat(5000));
    let nested = format!("{}git push", "eval ".repeat(5000));
    for line in [deep, long, nested] {
        assert!(pushes(&line) && covered(&line).is_err());
    }
}

#[test]
fn a_prefix_is_one_plain_command() {
    for written in ["", " ", "a; b", "a | b", "a >b", "a $B", "a 'b"] {
        assert!(written.parse::<Prefix>().is_err(), "{written:?}");
    }
}

/// Bash is the judge. With no PATH, all that it can run is its built-ins and two functions.
#[test]
fn bash_runs_nothing_else_in_a_covered_line() {
    let pieces = [
        " ", " ", " ", "ok ", "ok ", "no", "no ", "a", ";", "&&", "||", "|", "\n", "'", "'", "\"",
        "\"", "\\", "\\\n", "#", "$", "(", ")", "{ ", " }", "{", "}", "[", "]", "`", "=", "!", ",",
        "$(no)", "<", "é", "\t", "*",
    ];
    let allowed = prefixes(&["ok"]);
    let mut random = fastrand::Rng::with_seed(9);
    let mut script = String::from("PATH=/nowhere; ok() { :; }; no() { echo \"$line\" >&3; }\n");
    script += "command_not_found_handle() { no; }; exec 3>&1\n";
    let mut lines = 0;
    for _ in 0..40_000 {
        let tail = (0..random.usize(1..9)).map(|_| pieces[random.usize(..pieces.len())]);
        let line: String = ["ok "].into_iter().chain(tail).collect();
        if CommandLine::parse(&line).only_runs(&allowed).is_ok() && line.contains("no") {
            script += &format!("line='{}'; (eval \"$line\")\n", line.replace('\'', r"'\''"));
            lines += 1;
        }
    }
    assert!(lines > 1000, "only {lines} lines were covered");
    script += "line=end; no";
    let file = std::env::temp_dir().join(format!("rouse-sdk-shell-{}", std::process::id()));
    std::fs::write(&file, script).unwrap();
    let ran = Command::new("bash").arg(&file).stdin(Stdio::null()).output().unwrap();
    std::fs::remove_file(file).unwrap();
    assert_eq!(String::from_utf8_lossy(&ran.stdout), "end\n");
}
