//! Running the command line, or any other program, with a deadline.

mod output;
mod terminal;

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::process::{Child, Command};

use tempfile::NamedTempFile;

use self::output::command_line;
pub use self::output::{Output, normalise};
pub use self::terminal::Terminal;
use super::{ROUSE, Rouse, Signal, signal, until_some};

impl Rouse {
    /// Like [`Rouse::cli`], with the arguments as the words of `line`. There is no quoting.
    #[track_caller]
    pub fn run(&self, line: &str) -> Output {
        self.run_in_background(line).finish()
    }

    #[track_caller]
    pub fn run_in_background(&self, line: &str) -> Running {
        self.cli_in_background(&Vec::from_iter(line.split_whitespace()))
    }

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
    command: String,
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
        let child = command.spawn().expect("the program to start");
        Self { command: command_line(command), child, stdout, stderr }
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
        self.wait()
    }

    #[track_caller]
    fn wait(&mut self) -> Output {
        let exit = until_some("the program to exit", || self.child.try_wait().unwrap());
        Output {
            command: self.command.clone(),
            code: exit.code(),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
