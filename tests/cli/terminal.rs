//! What only happens at a terminal.

use insta::assert_snapshot;
use rouse_api::Decision;

use super::ECHO;
use crate::harness::{Rouse, Verdict, until};

#[test]
fn run_streams_the_turn_and_asks_in_place() {
    let rouse = Rouse::start();
    let terminal = rouse.terminal(r#"echo hello | exec "$ROUSE" run - --name job"#);
    let turn = rouse.agents.turn("hello");
    turn.say("Let me see.");
    terminal.expect("Let me see.");

    terminal.press("y\n");
    until("the keys to be echoed", || terminal.output().contains("y\r\n"));
    let ask = turn.ask_to_run("rm -r build");
    terminal.expect("Allow?");
    terminal.press("n\n");
    assert_eq!(ask.verdict(), Verdict::Denied, "what was typed ahead must not count");

    turn.finish("I left it alone.");
    assert_snapshot!(terminal.exits_with(0), @"
    Started job on fake.
    Turn 1, [TIME]
    › hello
    Let me see.y

    job wants to run a command (q1-1-2)
      Run
      rm -r build
    Allow? [y]es, [a]lways in this session, [n]o: n
    ? rm -r build (declined)
    I left it alone.
    Done in [DURATION]
    ");
}

#[test]
fn a_question_goes_away_when_it_is_answered_elsewhere() {
    let rouse = Rouse::start();
    let thread = rouse.named("job");
    let (_, turn) = thread.begin("hello");
    turn.ask_to_run("make");
    let terminal = rouse.terminal(r#"exec "$ROUSE" wait job"#);
    terminal.expect("Allow?");
    thread.decide(Decision::Accept);
    terminal.expect("no longer needed");
    turn.finish("built");
    assert_snapshot!(terminal.exits_with(0), @"
    job wants to run a command (q1-1-1)
      Run
      make
    Allow? [y]es, [a]lways in this session, [n]o: (no longer needed)
    built
    ");
}

#[test]
fn ctrl_c_or_ctrl_d_at_a_question_decides_nothing() {
    let rouse = Rouse::start();
    let thread = rouse.named("job");
    let ask = thread.begin("hello").1.ask_to_run("make");
    for (key, code) in [("\x03", 130), ("\x04", 4)] {
        let terminal = rouse.terminal(r#"exec "$ROUSE" wait job"#);
        terminal.expect("Allow?");
        terminal.press(key);
        terminal.exits_with(code);
    }
    assert!(!ask.is_answered());
}

#[test]
fn a_held_queue_is_edited_and_resumed_at_the_terminal() {
    let rouse = Rouse::start();
    rouse.run(&format!("new --name job {ECHO}")).ok();
    rouse.run("hold job").ok();
    rouse.run("send job draft").ok();
    rouse.fake_program("edit", r#"echo "$(cat "$2") $1" >"$2""#);
    rouse.set_env("EDITOR", "edit revised");
    rouse.terminal(r#"exec "$ROUSE" queue job edit 1"#).exits_with(0);

    let terminal = rouse.terminal(r#"exec "$ROUSE" wait job"#);
    terminal.expect("Resume job?");
    terminal.press("y\n");
    assert_snapshot!(terminal.exits_with(0), @"
    job is held: its queue was put on hold.
    Resume job? [y/N] y
    draft revised
    ");
}

#[test]
fn questions_are_answered_in_place_or_with_approve() {
    let rouse = Rouse::start();
    // Neither ACP nor Replay has questions.
    let agent = r#"read -r hello; id=${hello#*'"request_id":"'}; id=${id%%'"'*}
        echo '{"type":"control_response","response":{"subtype":"success","request_id":"'$id'","response":{}}}'
        while read -r line; do case $line in
        *'"type":"user"'*) echo '{"type":"control_request","request_id":"q","request":{"subtype":"can_use_tool",' \
            '"tool_name":"AskUserQuestion","input":{"questions":[{"question":"Why?"},' \
            '{"question":"Which store?","options":[{"label":"sqlite"},{"label":"redb"}]}]}}}' ;;
        *) echo "$line" >>"$HOME/replies" ;;
        esac; done"#;
    rouse.fake_program("claude", agent);
    let replies = || std::fs::read_to_string(rouse.root().join("replies")).unwrap_or_default();

    let terminal = rouse.terminal(r#"exec "$ROUSE" run hello --agent claude"#);
    terminal.expect("question 1 of 2");
    terminal.press("for speed\n");
    terminal.expect("question 2 of 2");
    terminal.press("2\n");
    until("the answers", || replies().contains(r#""Which store?":"redb""#));
    assert!(replies().contains(r#""Why?":"for speed""#), "{}", replies());

    rouse.run("run hello --agent claude --name job").fails(4);
    assert_snapshot!(rouse.run("approve job"), @"
    $ rouse approve job
    ! job asks (q2-1-1)
    !   Why?
    !   Which store?
    !     1. sqlite
    !     2. redb
    ! error: this request takes 2 --answers
    [exit 2]
    ");
    rouse.run("approve job --answer habit --answer sqlite").ok();
    until("the answers", || replies().contains(r#""Which store?":"sqlite""#));
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let rouse = Rouse::start();
    rouse.named("job");
    assert!(rouse.terminal(r#"exec "$ROUSE""#).exits_with(0).output().contains('\x1b'));
    assert!(!rouse.run("").ok().contains('\x1b'));
    rouse.set_env("NO_COLOR", "1");
    assert!(!rouse.terminal(r#"exec "$ROUSE""#).exits_with(0).output().contains('\x1b'));
}
