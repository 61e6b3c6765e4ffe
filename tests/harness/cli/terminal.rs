//! A pseudo-terminal from `script`, read through a terminal emulator.

use std::io::{PipeWriter, Write};
use std::{fmt, fs};

use tempfile::NamedTempFile;

use super::{Running, normalise};
use crate::harness::{ROUSE, Rouse, until_eq};

/// It displays as the text on its screen. Dropping it hangs up.
pub struct Terminal<'a> {
    rouse: &'a Rouse,
    session: Running,
    keys: PipeWriter,
    /// Holds the path of the terminal's device.
    device: NamedTempFile,
    rows: u16,
    columns: u16,
}

impl Rouse {
    /// Runs a line of shell at a new terminal. `$ROUSE` is the binary under test.
    #[track_caller]
    pub fn terminal(&self, line: &str) -> Terminal<'_> {
        let (rows, columns) = (24, 80);
        let (input, keys) = std::io::pipe().unwrap();
        let device = NamedTempFile::new().unwrap();
        let line = format!(r#"tty >"$DEVICE"; stty rows {rows} cols {columns}; {line}"#);
        let mut script = self.program(which::which("script").expect("`script` on the PATH"));
        script.args(["--quiet", "--return", "--flush", "--command", &line, "/dev/null"]);
        script.env("ROUSE", ROUSE).env("DEVICE", device.path());
        script.env("SHELL", "/bin/sh").env("TERM", "xterm").stdin(input);
        Terminal { rouse: self, session: Running::spawn(&mut script), keys, device, rows, columns }
    }
}

impl Terminal<'_> {
    /// All that was sent to the terminal, with its control codes.
    pub fn output(&self) -> String {
        self.session.stdout()
    }

    pub fn screen(&self) -> vt100::Screen {
        let (rows, columns) = (self.rows.try_into().unwrap(), self.columns.try_into().unwrap());
        let mut emulator = vt100::Parser::new(rows, columns, 0);
        emulator.process(self.output().as_bytes());
        emulator.screen().clone()
    }

    /// Waits until the screen shows `text`.
    #[track_caller]
    pub fn expect(&self, text: &str) {
        until_eq(&format!("a screen that lacks {text:?}"), None::<String>, || {
            Some(self.screen().contents()).filter(|screen| !screen.contains(text))
        });
    }

    pub fn press(&self, keys: &str) {
        (&self.keys).write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    pub fn resize(&mut self, rows: u16, columns: u16) {
        (self.rows, self.columns) = (rows, columns);
        let device = fs::read_to_string(&self.device).unwrap();
        let mut stty = self.rouse.program("stty");
        stty.args(["-F", device.trim(), "rows", &rows.to_string(), "cols", &columns.to_string()]);
        Running::spawn(&mut stty).finish().ok();
    }

    /// Waits for the shell to exit, and asserts its status.
    #[track_caller]
    pub fn exits_with(mut self, code: i32) -> Self {
        self.session.wait().fails(code);
        self
    }
}

impl fmt::Display for Terminal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let screen = normalise(&self.screen().contents());
        screen.lines().try_for_each(|line| writeln!(f, "{}", line.trim_end()))
    }
}
