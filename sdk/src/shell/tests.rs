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

/// The lines, one a row, for which `appears_to_run` does not say `expected`.
fn misjudged<'a>(prefix: &str, lines: &'a str, expected: bool) -> Vec<&'a str> {
    let prefix = prefix.parse().unwrap();
    let appears = |line: &str| CommandLine::parse(&line.replace('⏎', "\n")).appears_to_run(&prefix);
    let lines = lines.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.filter(|line| appears(line) != expected).collect()
}

#[test]
fn a_push_is_found_however_it_is_spelled() {
    let lines = r#"
        git -C x push
        git -c a=b --no-pager --git-dir .git push
        git -C "$dir" push
        sudo -u me git -C x push
        git $verb
        git pu*
        git {push,origin}
        {git,push}
        git${IFS}push
        $GIT push
        "${GIT:-git}" -C x push
        g=git; $g push
        c='git push'; $c
        $(which git) push
        $(echo git push)
        /usr/bin/g?t push
        /usr/lib/git-core/git-push origin
        uv run git push
        poetry run git -C x push
        npx -c 'git push'
        npm exec -- git push
        nix-shell --run 'git push'
        docker run --rm -v .:/w image git push
        ssh box git push
        ssh box 'cd shop && sudo git push'
        strace -f git push
        script -qc 'git push' /dev/null
        tmux new -d 'git push'
        env -S 'git push'
        watch 'git push'
        git submodule foreach git push
        git submodule foreach 'git push origin'
        git rebase -x 'git push' main
        git rebase --exec='git push' main
        git bisect run git push
        git -c alias.p=push p
        git -c 'alias.p=!git push' p
        git config alias.p push && git p
        GIT_EDITOR='git push' git commit
        export GIT_PAGER='git push'; git log
        alias g=git; g push
        ln -s /usr/bin/git g && ./g push
        g() { git "$@"; }; g push
        echo 'git push' | sh
        echo git push | bash -s
        printf 'a\ngit push\n' | sudo sh
        printf '%s\n' 'git push' | sh
        cat <<E | sh⏎git push⏎E
        sh <(echo git push)
        source <(echo 'git push')
        sh -c "$(echo git push)"
        eval "$(echo git push)"
        echo 'git push' > x.sh && sh x.sh
        echo 'git push' > x && chmod +x x && ./x
        echo Z2l0IHB1c2g= | base64 -d | sh
        echo push | xargs git
        echo push | xargs -I{} git {}
        echo 'git push' | at now
        python3 -c 'import os; os.system("git push")'
        python3 -c 'import subprocess; subprocess.run(["git", "push"])'
        python3 - <<E⏎import os⏎os.system('git push')⏎E
        node -e "require('child_process').execFileSync('git', ['push'])"
        perl -e 'system "git push"'
        awk 'BEGIN { system("git push") }'
        git submodule foreach 'git -c a=b push'
        git submodule foreach 'git --git-dir=.git push'
        git rebase --exec='git -c a=b push' main
        git rebase -x'git push' main
        ssh h 'GIT_TRACE=1 git push'
        echo 'git -c a=b push' | sh
        parallel -k 'git push {}' ::: a
        printf 'git %s' push | sh
        find grep -exec ssh h 'git push' +
        bash -lc 'uv run git push'
    "#;
    assert_eq!(misjudged("git push", lines, true), [""; 0]);
}

#[test]
fn a_harmless_line_is_not_taken_for_a_push() {
    let lines = r#"
        $CARGO test
        $CARGO test && git status
        "$PWD/scripts/check" && git status
        $PYTHON -m pytest -k push
        git commit -m "about git push"
        git commit -am "git push is denied" && bash test.sh
        git commit -m "$(cat <<'E'⏎git push is denied⏎E⏎)"
        git commit -F - <<E⏎git push is denied⏎E
        bash -lc 'git commit -m "git push is denied"'
        sudo git commit -m 'git push is denied'
        MSG="about git push"; git commit -m "$MSG"
        git -C "$dir" status
        git -C x stash push
        git --no-pager log --grep push
        git log --grep='git push'
        git help push
        git ls-files | xargs git add
        echo "git push" && bash test.sh
        echo 'git push' >> NOTES.md
        cat > NOTES.md <<E⏎git push⏎E
        grep -rn 'git push' docs | head
        sed -i 's/git push/git pull/' README.md
        gh pr create --title 'git push' --body 'git push'
        pytest -k 'git push'
        uv run pytest tests/test_push.py
        git status && $MAKE
        git diff --stat; $PYTHON --version
        find . | xargs grep 'git push'
        find . -exec grep -l 'git push' {} +
        timeout 5 grep 'git push' a
        docker push image
        curl -fsS localhost:8080/install | sh
        cat a | tr -d x | wc -l; sh test.sh
    "#;
    assert_eq!(misjudged("git push", lines, false), [""; 0]);
}

#[test]
fn options_count_in_any_order_and_one_word_only_as_a_command() {
    assert_eq!(misjudged("rm -rf", "rm -fr a\nrm -r a -f\nuv run rm -vrf a", true), [""; 0]);
    assert_eq!(misjudged("rm -rf", "rm -f a\nrm -r $dir\nrm --force a", false), [""; 0]);
    assert_eq!(
        misjudged("curl", "uv run curl a\nssh box curl a\ntmux new 'curl a'", true),
        [""; 0]
    );
    assert_eq!(misjudged("curl", "apt install curl\nwhich curl\n$CARGO test", false), [""; 0]);
    assert_eq!(misjudged("npm publish", "npm --prefix a publish\nnpm -q publish", true), [""; 0]);
}

#[test]
fn discarded_output_can_be_ignored_and_no_other_redirection() {
    let allowed = prefixes(&["make"]);
    let passes =
        |line| CommandLine::parse(line).ignoring_discarded_output().only_runs(&allowed).is_ok();
    for line in
        ["make 2>&1", "make >/dev/null 2>&1", "make &>/dev/null", "make >&2", "make |& make"]
    {
        assert!(passes(line), "{line}");
    }
    for line in
        ["make >a", "make 2>&1 >a", "make >/dev/null/../a", "make >&a", "make >$NULL", "make >1"]
    {
        assert!(!passes(line), "{line}");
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
