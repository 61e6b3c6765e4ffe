//! Finding a policy's mistakes before they matter: the lint, and `plugin try`.

use std::fs;

use insta::assert_snapshot;

use crate::harness::Rouse;

const MISSPELT: &str = r#"fn approve(request, ctx) {
    if request.comand == "git push" { deny("no") } else { allow("fine") }
}"#;

#[test]
fn a_mistake_fails_the_tests_and_is_a_warning_elsewhere() {
    let rouse = Rouse::unstarted();
    fs::write(rouse.work().join("mine.rhai"), MISSPELT).unwrap();
    let warning = "mine.rhai:2: this input has no field `comand`: did you mean `command`?";
    let tested = rouse.run("plugin test mine.rhai");
    assert!(tested.stdout.contains(warning), "{tested:?}");
    tested.fails(1);

    let added = rouse.run("plugin add mine.rhai");
    assert!(added.stderr.contains(warning), "{added:?}");
    added.ok();
    for command in ["plugin ls", "doctor"] {
        let output = rouse.run(command);
        assert!(output.stdout.contains(warning), "{output:?}");
    }
}

#[test]
fn a_deny_rule_that_matches_nothing_is_listed() {
    let rouse = Rouse::with_config("[policies.settings.rules]\ndeny_edits = ['$HOME/.aws/**']");
    let listed = rouse.run("plugin ls").ok();
    assert!(listed.contains("`$HOME/.aws/**` in deny_edits matches nothing"), "{listed}");
}

#[test]
fn try_asks_one_question() {
    let rouse = Rouse::unstarted();
    rouse.configure("[policies.settings.rules]\ndeny_commands = ['git push']");
    let ask = |args: &[&str]| rouse.cli(&[&["plugin", "try"], args].concat()).to_string();
    let question = r#"{"function": "gate", "change": {"files": ["ci.sh"], "check": ["./ci.sh"]}}"#;
    fs::write(rouse.work().join("gate.json"), question).unwrap();
    let answers = [
        ask(&["rules", "--command", "git push"]),
        ask(&["rules", "--command", "uv run git push"]),
        ask(&["protect", "--input", "gate.json"]),
        ask(&["fifo", "--command", "ls"]),
        ask(&["rulez", "--command", "ls"]),
    ];
    assert_snapshot!(answers.concat(), @"
    $ rouse plugin try rules --command 'git push'
    rules: deny  deny_commands has `git push`
    [exit 0]
    $ rouse plugin try rules --command 'uv run git push'
    rules: require person  it appears to run `git push`, which deny_commands has
    [exit 0]
    $ rouse plugin try protect --input gate.json
    protect: ask  it changes ci.sh, which is named in `check`
    [exit 0]
    $ rouse plugin try fifo --command ls
    ! error: fifo does not answer this approval question
    ! hint: ask it a question of its own kind, with --input
    [exit 2]
    $ rouse plugin try rulez --command ls
    ! error: there is no policy or file `rulez`
    ! hint: `rouse plugin ls` lists the policies
    [exit 3]
    ");
}
