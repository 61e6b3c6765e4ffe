//! What only happens at a terminal, for which `script` stands in.

use std::io::{PipeWriter, Write};

use rouse_protocol::Decision;

use super::{ECHO, assert_has};
use crate::harness::{ROUSE, Rouse, Running, Verdict, until};

struct Terminal {
    session: Running,
    keys: PipeWriter,
}

impl Terminal {
    /// Runs a shell's command line.
    fn run(rouse: &Rouse, line: &str) -> Self {
        let (input, keys) = std::io::pipe().unwrap();
        let mut script = rouse.program(which::which("script").expect("`script` on the PATH"));
        script.args(["--quiet", "--return", "--flush", "--command"]);
        script.arg(line.replace("rouse", r#"exec "$ROUSE""#)).arg("/dev/null").stdin(input);
        script.env("ROUSE", ROUSE).env("SHELL", "/bin/sh").env("TERM", "xterm");
        Self { session: Running::spawn(&mut script), keys }
    }

    #[track_caller]
    fn expect(&self, text: &str) {
        until(text, || self.session.stdout().contains(text));
    }

    fn press(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    /// All that was sent to the screen.
    #[track_caller]
    fn exits_with(self, code: i32) -> String {
        let output = self.session.finish();
        assert_eq!(output.code, Some(code), "{output:#?}");
        output.stdout
    }
}

#[test]
fn run_streams_the_turn_and_asks_in_place() {
    let rouse = Rouse::start();
    let mut terminal = Terminal::run(&rouse, "echo hello | rouse run - --name job");
    let turn = rouse.stage.turn("hello");
    turn.say("Let me see.");
    terminal.expect("Let me see.");

    terminal.press("y\n");
    terminal.expect("y\r\n");
    let ask = turn.ask_to_run("rm -r build");
    terminal.expect("Allow?");
    terminal.press("n\n");
    assert_eq!(ask.verdict(), Verdict::Denied, "what was typed ahead must not count");

    turn.finish("I left it alone.");
    let screen = terminal.exits_with(0);
    assert_has(&screen, &["job wants to run a command", "rm -r build (declined)"]);
    assert_eq!(screen.matches("I left it alone.").count(), 1, "{screen}");
}

#[test]
fn a_question_goes_away_when_it_is_answered_elsewhere() {
    let rouse = Rouse::start();
    let thread = rouse.named("job");
    let (_, turn) = thread.begin("hello");
    turn.ask_to_run("make");
    let terminal = Terminal::run(&rouse, "rouse wait job");
    terminal.expect("Allow?");
    thread.decide(Decision::Accept);
    terminal.expect("no longer needed");
    turn.finish("built");
    assert_has(&terminal.exits_with(0), &["built"]);
}

#[test]
fn ctrl_c_or_ctrl_d_at_a_question_decides_nothing() {
    let rouse = Rouse::start();
    let thread = rouse.named("job");
    let ask = thread.begin("hello").1.ask_to_run("make");
    for (key, code) in [("\x03", 130), ("\x04", 4)] {
        let mut terminal = Terminal::run(&rouse, "rouse wait job");
        terminal.expect("Allow?");
        terminal.press(key);
        terminal.exits_with(code);
    }
    assert!(!ask.is_answered());
}

#[test]
fn a_held_queue_is_edited_and_resumed_at_the_terminal() {
    let rouse = Rouse::start();
    rouse.typed(&format!("new --name job {ECHO}")).ok();
    rouse.typed("hold job").ok();
    rouse.typed("send job draft").ok();
    rouse.fake("edit", r#"echo "$(cat "$2") $1" >"$2""#);
    rouse.set_env("EDITOR", "edit revised");
    Terminal::run(&rouse, "rouse queue job edit 1").exits_with(0);

    let mut terminal = Terminal::run(&rouse, "rouse wait job");
    terminal.expect("Resume job?");
    terminal.press("y\n");
    assert_has(&terminal.exits_with(0), &["draft revised"]);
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
    rouse.fake("claude", agent);
    let replies = || std::fs::read_to_string(rouse.root().join("replies")).unwrap_or_default();

    let mut terminal = Terminal::run(&rouse, "rouse run hello --agent claude");
    terminal.expect("question 1 of 2");
    terminal.press("for speed\n");
    terminal.expect("question 2 of 2");
    terminal.press("2\n");
    until("the answers", || replies().contains(r#""Which store?":"redb""#));
    assert_has(&replies(), &[r#""Why?":"for speed""#]);

    rouse.typed("run hello --agent claude --name job").fails(4);
    assert_has(&rouse.typed("approve job").fails(2), &["2. redb", "takes 2 --answers"]);
    rouse.typed("approve job --answer habit --answer sqlite").ok();
    until("the answers", || replies().contains(r#""Which store?":"sqlite""#));
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let rouse = Rouse::start();
    rouse.named("job");
    assert!(Terminal::run(&rouse, "rouse").exits_with(0).contains('\x1b'));
    assert!(!rouse.typed("").ok().contains('\x1b'));
    rouse.set_env("NO_COLOR", "1");
    assert!(!Terminal::run(&rouse, "rouse").exits_with(0).contains('\x1b'));
}
