//! Reads a shell line, for a policy that must know what it would run. Needs the `shell` feature.
//!
//! A line's prefix is not enough to judge it: `cargo test; rm -r ~` starts with `cargo test`. Ask
//! [`CommandLine::runs`] before you deny, and [`CommandLine::only_runs`] before you allow.
//!
//! ```
//! use rouse_sdk::shell::{CommandLine, Prefix};
//!
//! let (test, push): (Prefix, Prefix) = ("cargo test".parse()?, "git push".parse()?);
//! let tests = [test];
//! assert!(CommandLine::parse("cargo test -p a && cargo test -p b").only_runs(&tests).is_ok());
//!
//! let line = CommandLine::parse("cargo test $(CI=1 /usr/bin/git 'push')");
//! assert_eq!(line.only_runs(&tests).unwrap_err(), "the line has a substitution");
//! assert!(line.runs(&push));
//! # Ok::<(), String>(())
//! ```

mod indirect;
mod parser;
#[cfg(test)]
mod tests;
mod word;

use std::fmt;
use std::str::FromStr;

use self::word::Word;

/// The leading words of a command, such as `cargo test`. They are quoted as in a shell.
///
/// ```
/// use rouse_sdk::shell::Prefix;
///
/// assert!("git commit -m 'work in progress'".parse::<Prefix>().is_ok());
/// assert!("curl | sh".parse::<Prefix>().is_err());
/// ```
#[derive(Debug, Clone, PartialEq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Prefix {
    written: String,
    words: Vec<String>,
}

impl FromStr for Prefix {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let words = parser::simple_command(written).ok_or_else(|| {
            format!("{written:?} must be the leading words of one command, such as \"cargo test\"")
        })?;
        Ok(Self { written: written.into(), words })
    }
}

impl TryFrom<String> for Prefix {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        written.parse()
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.written)
    }
}

/// A line as Bash would read it.
#[derive(Debug, Default)]
pub struct CommandLine {
    /// Every simple command, at any depth.
    commands: Vec<Invocation>,
    /// The targets of its redirections.
    written: Vec<String>,
    /// It discards or merges output, as `>/dev/null` and `2>&1` do.
    discards_output: bool,
    /// What the parser could not read, without its quotes. It ends with a newline.
    unparsed: String,
    /// The first construct that rules can't cover, as a phrase that follows "the line".
    unsupported: Option<&'static str>,
}

/// One simple command.
#[derive(Debug)]
struct Invocation {
    /// With its leading assignments.
    words: Vec<Word>,
    /// Its here-documents and here-strings.
    input: Vec<String>,
    /// It is part of a pipeline or a substitution.
    is_piped: bool,
    /// It is piped or has a redirection, so another command may read its output.
    is_captured: bool,
}

impl Invocation {
    /// How many words come before the program.
    fn assignments(&self) -> usize {
        self.words.iter().take_while(|word| word.assigns).count()
    }

    fn program(&self) -> &str {
        self.words.get(self.assignments()).map_or("", Word::program)
    }

    fn arguments(&self) -> &[Word] {
        self.words.get(self.assignments() + 1..).unwrap_or_default()
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(|word| &word.text).chain(&self.input).map(String::as_str)
    }
}

impl CommandLine {
    /// Reads `line`. One that can't be parsed is still searched for commands, and never passes
    /// [`only_runs`](Self::only_runs).
    pub fn parse(line: &str) -> Self {
        parser::line(line)
    }

    /// The program and the arguments of each simple command, at any depth, without their quotes.
    /// What can't be parsed comes last, split at spaces.
    ///
    /// ```
    /// let line = rouse_sdk::shell::CommandLine::parse("CI=1 make 'all tests' | tail");
    /// assert_eq!(Vec::from_iter(line.commands()), [vec!["make", "all tests"], vec!["tail"]]);
    /// ```
    pub fn commands(&self) -> impl Iterator<Item = Vec<&str>> {
        let parsed = self.commands.iter().map(|command| {
            command.words[command.assignments()..].iter().map(|word| &*word.text).collect()
        });
        parsed.chain(self.unparsed.lines().map(|line| line.split_whitespace().collect()))
    }

    /// Lets [`only_runs`](Self::only_runs) pass `2>&1` and `>/dev/null`, which change no file.
    #[must_use]
    pub fn ignoring_discarded_output(self) -> Self {
        Self { discards_output: false, ..self }
    }

    /// Whether each command in the line starts with one of `prefixes`, and it does nothing else.
    ///
    /// # Errors
    /// With the reason, if a command has no prefix, or if the line has a substitution (`$HOME`
    /// too), a redirection, a loop, a condition or a function, or can't be parsed.
    pub fn only_runs(&self, prefixes: &[Prefix]) -> Result<(), String> {
        if let Some(unsupported) =
            self.unsupported.or(self.discards_output.then_some(parser::REDIRECTION))
        {
            return Err(format!("the line {unsupported}"));
        }
        if self.commands.is_empty() {
            return Err("the line has no command".into());
        }
        let covered =
            |command: &[Word]| prefixes.iter().any(|prefix| starts(command, &prefix.words));
        match self.commands.iter().map(|command| &command.words).find(|command| !covered(command)) {
            None => Ok(()),
            Some(command) => {
                let words: Vec<&str> = command.iter().take(8).map(|word| &*word.text).collect();
                Err(format!("no rule covers `{:.120}`", words.join(" ")))
            }
        }
    }

    /// Whether any command in the line starts with `prefix`.
    ///
    /// It looks inside substitutions, subshells, `bash -c` and `eval`, and past quotes,
    /// assignments, a program's folder and wrappers such as `env` and `sudo`. It can't see what a
    /// script, an alias or a variable holds.
    pub fn runs(&self, prefix: &Prefix) -> bool {
        self.any_command(prefix, starts)
    }

    /// Whether the line [`runs`](Self::runs) `prefix`, or shows a sign that it will: its words are
    /// behind options or a variable, or are handed to a program that may run them.
    ///
    /// ```
    /// use rouse_sdk::shell::CommandLine;
    ///
    /// let pushes = |line| CommandLine::parse(line).appears_to_run(&"git push".parse().unwrap());
    /// assert!(pushes("git -C ../shop push") && pushes("echo 'git push' | sh"));
    /// assert!(!pushes("$CARGO test") && !pushes("git commit -m 'about git push'"));
    /// ```
    pub fn appears_to_run(&self, prefix: &Prefix) -> bool {
        let Some((program, wanted)) = prefix.words.split_first() else { return false };
        self.runs(prefix) || indirect::Search { line: self, program, wanted }.finds()
    }

    /// Whether the line [`appears_to_run`](Self::appears_to_run) `prefix`, or could with no sign of
    /// it: any variable or wildcard might stand for its words.
    ///
    /// ```
    /// use rouse_sdk::shell::CommandLine;
    ///
    /// let push = "git push".parse()?;
    /// assert!(CommandLine::parse("git -C ../shop push").might_run(&push));
    /// assert!(!CommandLine::parse("git stash push").might_run(&push));
    /// # Ok::<(), String>(())
    /// ```
    pub fn might_run(&self, prefix: &Prefix) -> bool {
        let has_unknown_program = |command: &Invocation| {
            command
                .words
                .iter()
                .find(|word| !word.assigns)
                .is_some_and(|program| !program.is_literal())
        };
        self.commands.iter().any(has_unknown_program)
            || self.any_command(prefix, might_start)
            || self.appears_to_run(prefix)
    }

    /// Whether `prefix`'s program is run anywhere with arguments that `fit` the rest of it.
    fn any_command(&self, prefix: &Prefix, fit: fn(&[Word], &[String]) -> bool) -> bool {
        let Some((program, wanted)) = prefix.words.split_first() else { return false };
        let is_in = |command: &[Word], is_unparsed| {
            let named = |word: &Word| word.text == *program || word.program() == program;
            // The first word too, since a prefix may begin with an assignment.
            command.iter().any(named)
                && (parser::program_positions(command, is_unparsed).chain([0]))
                    .any(|at| named(&command[at]) && fit(&command[at + 1..], wanted))
        };
        self.commands.iter().any(|command| is_in(&command.words, false))
            || parser::scan_unparsed(&self.unparsed, program).any(|command| is_in(&command, true))
    }
}

fn starts(given: &[Word], wanted: &[String]) -> bool {
    given.len() >= wanted.len() && given.iter().zip(wanted).all(|(word, text)| word.text == *text)
}

fn might_start(given: &[Word], wanted: &[String]) -> bool {
    let same = given.iter().zip(wanted).take_while(|(word, text)| word.text == **text).count();
    let (given, wanted) = (&given[same..], &wanted[same..]);
    match given.first() {
        _ if wanted.is_empty() => true,
        Some(word) if !word.is_literal() => true,
        // Only the program knows which options take a value, so any later word may match.
        Some(word) if word.text.starts_with(['-', '+']) || wanted[0].starts_with('-') => {
            wanted.iter().all(|text| given.iter().any(|word| word.might_be(text)))
        }
        _ => false,
    }
}
