//! Running the command line, or any other program, with a deadline.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::process::{Child, Command};

use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use super::{ROUSE, Rouse, Signal, signal, until_some};

impl Rouse {
    /// Runs `rouse ARGS` to its end, with no terminal.
    #[track_caller]
    pub fn cli(&self, args: &[&str]) -> Output {
        self.cli_in_background(args).finish()
    }

    #[track_caller]
    pub fn cli_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Output {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).and_then(|()| file.rewind()).unwrap();
        Running::spawn(self.program(ROUSE).args(args).stdin(file)).finish()
    }

    #[track_caller]
    pub fn cli_in_background(&self, args: &[&str]) -> Running {
        Running::spawn(self.program(ROUSE).args(args))
    }
}

/// A program whose output goes to files, so that it never waits for the test. Dropping kills it.
#[derive(Debug)]
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let append = |file| File::options().append(true).open(file).unwrap();
        command.stdout(append(&stdout)).stderr(append(&stderr));
        Self { child: command.spawn().expect("the program to start"), stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, which: Signal) {
        signal(self.pid(), which);
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn finish(mut self) -> Output {
        let exit = until_some("the program to exit", || self.child.try_wait().unwrap());
        Output { code: exit.code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
#[must_use = "check how it exited"]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Asserts that it exited with 0, and returns its standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    /// Asserts that it exited with `code`, and returns its standard error.
    #[track_caller]
    pub fn fails(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self.stderr
    }

    #[track_caller]
    pub fn json<T: DeserializeOwned>(self) -> T {
        serde_json::from_str(&self.ok()).expect("JSON on standard output")
    }
}
