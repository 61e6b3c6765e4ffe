//! `rouse top` on a pseudo-terminal from `script`, read through a terminal emulator.

use std::io::{PipeWriter, Write};
use std::time::Duration;

use rouse_protocol::HoldReason;
use rouse_protocol::Isolation::Shared;

use super::*;
use crate::harness::{ROUSE, Running, Signal, Verdict, is_alive, signal, until, until_some};

const SESSION: &str = r#"tty >tty; stty rows 24 cols 80; stty -g >before
    sh -c 'echo $$ >pid; exec "$ROUSE" top'; status=$?; stty -g >after; exit $status"#;

struct Top<'a> {
    rouse: &'a Rouse,
    session: Running,
    keys: PipeWriter,
    rows_and_columns: (u16, u16),
}

impl<'a> Top<'a> {
    fn open(rouse: &'a Rouse) -> Self {
        let (input, keys) = std::io::pipe().unwrap();
        let mut script = rouse.program("script");
        script.args(["--quiet", "--return", "--flush", "--command", SESSION, "/dev/null"]);
        script.env("ROUSE", ROUSE).env("SHELL", "/bin/sh").stdin(input);
        let top =
            Self { rouse, session: Running::spawn(&mut script), keys, rows_and_columns: (24, 80) };
        top.expect("q quit");
        top
    }

    fn noted(&self, name: &str) -> String {
        fs::read_to_string(self.rouse.work().join(name)).unwrap().trim().into()
    }

    fn pid(&self) -> u32 {
        self.noted("pid").parse().unwrap()
    }

    fn screen(&self) -> vt100::Screen {
        emulate(&self.session.stdout(), self.rows_and_columns)
    }

    #[track_caller]
    fn expect(&self, text: &str) {
        until_eq(&format!("a screen that lacks {text:?}"), None::<String>, || {
            Some(self.screen().contents()).filter(|screen| !screen.contains(text))
        });
    }

    fn press(&self, keys: &str) {
        (&self.keys).write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn ends_with_the_terminal_as_it_was(self) {
        let (work, before) = (self.rouse.work(), self.noted("before"));
        let screen = emulate(&self.session.finish().ok(), self.rows_and_columns);
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(fs::read_to_string(work.join("after")).unwrap().trim(), before);
    }
}

fn emulate(output: &str, (rows, columns): (u16, u16)) -> vt100::Screen {
    let mut terminal = vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0);
    terminal.process(output.as_bytes());
    terminal.screen().clone()
}

fn with_terminals() -> Rouse {
    let rouse = Rouse::start();
    ["script", "stty", "tty"].into_iter().for_each(|program| rouse.allow_program(program));
    rouse
}

#[test]
fn a_turn_is_watched_and_run_from_the_keyboard() {
    let rouse = with_terminals();
    let top = Top::open(&rouse);
    top.expect("No threads yet");
    let job = named(&rouse, "job", Shared);
    top.expect("› job");
    top.press("sfix the build\r");
    let turn = rouse.stage.turn("fix the build");
    turn.say("Let me ");
    top.expect("Let me");
    turn.say("look.\x1b]0;hijacked\x07");
    top.expect("Let me look.␛]0;hijacked␇");

    let ask = turn.ask_to_run("make clean");
    top.expect("job wants to run a command");
    top.press("a");
    assert_eq!(ask.verdict(), Verdict::Allowed);

    top.press("sfirst\rssecond\r");
    top.expect("2. second");
    top.press("\tJ");
    top.expect("2. first");
    top.press("h");
    until_eq("the hold", Some(HoldReason::Manual), || job.held_for());
    top.press("xy");
    turn.await_cancel();
    top.expect("The turn was interrupted.");
    top.press("r");
    rouse.stage.turn("second");
    top.press("q");
    top.ends_with_the_terminal_as_it_was();
}

#[test]
fn it_rides_out_restarts_and_follows_a_resize() {
    let rouse = with_terminals();
    let thread = rouse.replay("echo");
    let mut top = Top::open(&rouse);
    for (how, text) in [(Signal::TERM, "after a stop"), (Signal::KILL, "after a crash")] {
        rouse.shut_down(how);
        top.expect("not live");
        rouse.boot();
        thread.send(text);
        top.expect(&format!("› {text}\n{text}"));
    }
    for (rows, columns, text) in [(10, 50, "at least 40x14"), (30, 200, &"─".repeat(100))] {
        top.rows_and_columns = (rows, columns);
        let size = ["rows", &rows.to_string(), "cols", &columns.to_string()].map(String::from);
        Running::spawn(rouse.program("stty").args(["-F", &top.noted("tty")]).args(size))
            .finish()
            .ok();
        top.expect(text);
    }
}

#[test]
fn when_nothing_changes_no_thread_of_it_wakes() {
    let rouse = with_terminals();
    rouse.replay("echo").send("hello").await_answer();
    let top = Top::open(&rouse);
    top.expect("Done in");
    let wakes = || -> Vec<String> {
        let threads = fs::read_dir(format!("/proc/{}/task", top.pid())).unwrap();
        threads
            .map(|it| fs::read_to_string(it.unwrap().path().join("schedstat")).unwrap())
            .collect()
    };
    until_some("two quiet seconds", || {
        let before = wakes();
        std::thread::sleep(Duration::from_secs(2));
        (wakes() == before).then_some(())
    });
}

#[test]
fn a_signal_gives_the_terminal_back() {
    let rouse = with_terminals();
    for how in [Signal::TERM, Signal::INT, Signal::HUP] {
        let top = Top::open(&rouse);
        signal(top.pid(), how);
        top.ends_with_the_terminal_as_it_was();
    }
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_it_is_continued() {
    let rouse = with_terminals();
    let top = Top::open(&rouse);
    top.press("\x1a");
    let status = format!("/proc/{}/status", top.pid());
    until("it to stop", || fs::read_to_string(&status).unwrap().contains("(stopped)"));
    until("the shell's screen", || !top.screen().alternate_screen());
    signal(top.pid(), Signal::CONT);
    top.expect("q quit");
    top.press("\x03");
    top.ends_with_the_terminal_as_it_was();
}

#[test]
fn it_ends_with_its_terminal_and_needs_one_to_start() {
    let rouse = with_terminals();
    let top = Top::open(&rouse);
    let pid = top.pid();
    drop(top);
    until("it to end", || !is_alive(pid));
    assert!(rouse.cli(&["top"]).fails(2).contains("needs a terminal"));
}
