//! Finds a command that a line runs indirectly: behind options, through a variable, or by handing
//! it to another program.
//!
//! No list of the programs that run their arguments could be complete. So any program is taken to,
//! unless it is known to treat them as data.

use super::word::Word;
use super::{CommandLine, Invocation, parser};

/// Programs that never run their arguments.
const DATA_PROGRAMS: &str = ": [ ag cat cd cp diff echo egrep fgrep gh grep head jq ls man mkdir \
    mv printf rg rm sed tail tee test touch true type wc which";
/// Programs whose first argument is a pattern, also when a wrapper runs them.
const SEARCHERS: &str = "ag egrep fgrep grep rg";
/// The commands of git that can run one of their arguments.
const GIT_RUNNERS: &str = "bisect config difftool filter-branch for-each-repo rebase submodule";
/// The options before git's command that take the next word as their value.
const GIT_VALUE_OPTIONS: &str = "-C -c --config-env --git-dir --namespace --work-tree";
/// Options whose value is prose or a pattern.
const TEXT_OPTIONS: &str = "-k -m -am --body --description --grep --message --title";
/// Words after which a command follows, as in `uv run` and `os.system`.
const RUN_WORDS: &str = "-- -c -e -x --exec bunx entr exec foreach ltrace npx parallel run script \
    ssh strace system unbuffer";
/// Programs that run text from their input or from a file.
const INTERPRETERS: &str = ". at batch crontab make node parallel perl python python3 ruby source \
    xargs";
/// Programs whose output can't be told from their arguments.
const DECODERS: &str = "base32 base64 gunzip openssl rev tr xxd zcat";
/// Programs that can give another program a new name.
const RENAMERS: &str = "alias cp hash ln";

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

/// A search of one line for `program` with the leading arguments `wanted`.
pub struct Search<'a> {
    pub line: &'a CommandLine,
    pub program: &'a str,
    pub wanted: &'a [String],
}

impl Search<'_> {
    pub fn finds(&self) -> bool {
        let commands = || self.line.commands.iter();
        let runs_text = commands().any(|command| self.runs_text(command));
        let is_renamed = commands().any(|command| {
            let mut names = command.arguments().iter().flat_map(|word| word.text.split('='));
            is_in(RENAMERS, command.program()) && names.any(|name| self.is_program(name))
        });
        let texts = || commands().flat_map(Invocation::texts);
        let is_mentioned = texts().any(|text| self.mentions(text));
        let mut words = self.wanted.iter().map(String::as_str).chain([self.program]);
        let is_spelled = words.all(|word| texts().any(|text| text.contains(word)));
        commands().any(|command| {
            self.is_given_to_program(command)
                || (is_mentioned && self.is_behind_unknown_name(command, is_renamed, is_spelled))
                || (is_mentioned && self.is_completed_from_input(command))
                || (runs_text && command.is_captured && self.is_written_by(command))
        }) || parser::scan_unparsed(&self.line.unparsed, self.program)
            .any(|words| (0..words.len()).any(|at| self.starts(&words[at..])))
    }

    fn is_program(&self, path: &str) -> bool {
        path == self.program || path.rsplit('/').next() == Some(self.program)
    }

    /// Whether `text` has any word of the command that is searched for.
    fn mentions(&self, text: &str) -> bool {
        let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_');
        words.any(|word| word == self.program || self.wanted.iter().any(|it| it == word))
    }

    /// Whether `words` are the command, with any options between its words.
    fn starts(&self, words: &[Word]) -> bool {
        let Some((first, arguments)) = words.split_first() else { return false };
        // Git and Cargo keep `git push` in a program named `git-push`.
        let subcommand =
            first.program().strip_prefix(self.program).and_then(|it| it.strip_prefix('-'));
        match self.wanted.split_first() {
            Some((name, rest)) if subcommand == Some(name) => fits(arguments, rest, false),
            _ => {
                self.is_program(&first.text) && fits(arguments, self.wanted, self.program == "git")
            }
        }
    }

    /// Whether the command is among the words of `command`, or in the text of one.
    fn is_given_to_program(&self, command: &Invocation) -> bool {
        let (program, arguments) = (command.program(), command.arguments());
        let (leading, own) = command.words.split_at(command.assignments());
        let mut values = leading.iter().filter_map(|word| word.text.split_once('='));
        if self.starts(own) || values.any(|(_, value)| self.is_in_text(value)) {
            return true;
        }
        let runnable = match program {
            "git" => {
                let (options, rest) = arguments.split_at(git_options(arguments));
                let runs = rest.first().is_some_and(|name| is_in(GIT_RUNNERS, &name.text));
                if runs { arguments } else { options }
            }
            // The parser has read a shell's script as commands of their own.
            _ if is_in(DATA_PROGRAMS, program) || own.first().is_some_and(parser::takes_script) => {
                return false;
            }
            _ => arguments,
        };
        let is_prose = |at: usize| {
            let option = runnable[at].text.split('=').next().unwrap_or_default();
            let before = runnable[..at].iter().rfind(|word| !is_option(word));
            let is_pattern = before.is_some_and(|it| is_in(SEARCHERS, it.program()))
                && own.first().is_some_and(parser::is_wrapper);
            let is_value = at > 0 && is_in(TEXT_OPTIONS, &runnable[at - 1].text);
            // The options of `parallel` that have these names take no value.
            is_pattern || (program != "parallel" && (is_in(TEXT_OPTIONS, option) || is_value))
        };
        let texts = (0..runnable.len()).filter(|&at| !is_prose(at)).map(|at| &runnable[at].text);
        let input = command.input.iter().filter(|_| program != "git");
        // One word alone, as in `docker rm`, is more often an argument than a command.
        self.is_among(&own[..own.len().min(1 + runnable.len())], !self.wanted.is_empty())
            || (program == self.program && self.is_aliased(runnable))
            || texts.chain(input).any(|text| self.is_in_text(text))
    }

    /// Whether the command starts at a later word: at any, or only at one after a word that runs it.
    fn is_among(&self, words: &[Word], anywhere: bool) -> bool {
        let runs = |word: &Word| parser::is_wrapper(word) || is_in(RUN_WORDS, word.program());
        let first = if anywhere { Some(0) } else { words.iter().position(runs) };
        first.is_some_and(|first| (first + 1..words.len()).any(|at| self.starts(&words[at..])))
    }

    /// Whether a script in any language has the command, as in `run(["git", "push"])`.
    fn is_in_text(&self, text: &str) -> bool {
        if !text.contains(self.program) || !text.contains([' ', '\t', ',', '\n']) {
            return false;
        }
        // A short option's value may be joined to it, as in `-x'git push'`.
        let text = text
            .strip_prefix('-')
            .filter(|it| !it.starts_with('-'))
            .map_or(text, |it| it.find(self.program).map_or(it, |at| &it[at..]));
        let bare = text.replace("\\n", "\n").replace(['\'', '"', '[', ']', ',', '\\'], " ");
        let statements = bare.split(['\n', ';', '&', '|', '(', ')', '{', '}', '`', '!']);
        // An equals sign may come before the command, or be a part of one of its options.
        let after_equals = statements.clone().filter_map(|it| Some(it.split_once('=')?.1));
        let between_equals = statements.clone().flat_map(|it| it.split('=').skip(2));
        statements.chain(after_equals).chain(between_equals).any(|statement: &str| {
            let words: Vec<Word> = statement.split_whitespace().map(Word::unquote).collect();
            let assignments = words.iter().take_while(|word| word.assigns).count();
            self.starts(&words[assignments..]) || self.is_among(&words, false)
        })
    }

    /// Whether `arguments` define an alias of the command, as `-c alias.p=push` does.
    fn is_aliased(&self, arguments: &[Word]) -> bool {
        let definitions =
            arguments.iter().enumerate().filter(|(_, it)| it.text.starts_with("alias."));
        definitions
            .filter_map(|(at, name)| match name.text.split_once('=') {
                Some((_, value)) => Some(value),
                None => arguments.get(at + 1).map(|value| value.text.as_str()),
            })
            .any(|value| self.is_in_text(&format!("{} {value}", self.program)))
    }

    /// Whether the program could be the one that is searched for, as in `$GIT push`.
    /// `is_spelled` says that the line has each of the command's words somewhere.
    fn is_behind_unknown_name(
        &self,
        command: &Invocation,
        is_renamed: bool,
        is_spelled: bool,
    ) -> bool {
        parser::program_positions(&command.words, false).any(|at| {
            let (name, arguments) = (&command.words[at], &command.words[at + 1..]);
            let is_first = at == command.assignments();
            // A literal file name after the last slash says which program it is.
            let is_unknown =
                !name.is_literal() && name.program().contains(['$', '`', ')', '*', '?', '[', '{']);
            // A variable can hold the arguments too.
            let is_whole_command =
                is_spelled && is_unknown && is_first && arguments.iter().all(is_option);
            is_whole_command
                || (is_unknown && self.mentions(&name.text) && name.text.contains("${IFS"))
                || ((is_unknown || is_renamed) && fits(arguments, self.wanted, false))
        })
    }

    /// Whether the program gets its arguments from input, as in `echo push | xargs git`.
    fn is_completed_from_input(&self, command: &Invocation) -> bool {
        let arguments = command.arguments();
        let program = arguments.iter().position(|word| self.is_program(&word.text));
        matches!(command.program(), "xargs" | "parallel")
            && program.is_some_and(|at| {
                let name = arguments[at + 1..].iter().find(|word| !is_option(word));
                name.is_none_or(|name| !name.text.starts_with(|c: char| c.is_ascii_lowercase()))
            })
    }

    /// Whether `command` could run what another command of the line has written.
    fn runs_text(&self, command: &Invocation) -> bool {
        parser::program_positions(&command.words, false).any(|at| {
            let (name, arguments) = (&command.words[at], &command.words[at + 1..]);
            let is_written = |path: &String| path.rsplit('/').next() == Some(name.program());
            let has_literal_script = arguments.iter().all(Word::is_literal)
                && arguments.iter().any(|word| parser::is_dash_c(&word.text));
            (parser::takes_script(name) && !has_literal_script)
                || (at == command.assignments() && is_in(INTERPRETERS, name.program()))
                || self.line.written.iter().any(is_written)
        })
    }

    /// Whether the output of `command` could be the command that is searched for.
    fn is_written_by(&self, command: &Invocation) -> bool {
        if command.is_piped && is_in(DECODERS, command.program()) {
            let is_shell = |other: &Invocation| other.words.iter().any(parser::takes_script);
            return self.line.commands.iter().any(|other| other.is_piped && is_shell(other));
        }
        let texts: Vec<&str> = command.arguments().iter().map(|word| &*word.text).collect();
        matches!(command.program(), "cat" | "echo" | "printf" | "tee")
            && (0..texts.len().min(3))
                .map(|from| texts[from..].join(" ").replace("%s", ""))
                .chain(command.input.iter().cloned())
                .any(|text| self.is_in_text(&text))
    }
}

fn is_option(word: &Word) -> bool {
    word.text.starts_with(['-', '+'])
}

/// How many of git's arguments come before the name of its command.
fn git_options(arguments: &[Word]) -> usize {
    let mut at = 0;
    while let Some(option) = arguments.get(at).filter(|word| is_option(word)) {
        at += 1 + usize::from(is_in(GIT_VALUE_OPTIONS, &option.text));
    }
    at.min(arguments.len())
}

/// Whether `given` begins with `wanted`, once options are passed over.
fn fits(given: &[Word], wanted: &[String], is_git: bool) -> bool {
    let Some((name, rest)) = wanted.split_first() else { return true };
    if name.starts_with('-') {
        return wanted.iter().all(|option| has_option(given, option));
    }
    let given = if is_git { &given[git_options(given)..] } else { given };
    // Only the program knows which of its options take a value.
    let mut may_be_value = false;
    for (at, word) in given.iter().enumerate() {
        if at > 0 && is_in(TEXT_OPTIONS, &given[at - 1].text) {
            may_be_value = false;
        } else if is_option(word) {
            may_be_value = !word.text.contains('=');
        } else if word.might_be(name) && (!may_be_value || !word.substitutes) {
            return fits(&given[at + 1..], rest, false);
        } else if !std::mem::take(&mut may_be_value) {
            break;
        }
    }
    false
}

/// Short options count in any order and grouping: `-fr` and `-r -f` both have `-rf`.
fn has_option(given: &[Word], option: &str) -> bool {
    fn letters(text: &str) -> Option<&str> {
        text.strip_prefix('-').filter(|rest| !rest.is_empty() && !rest.starts_with('-'))
    }
    let has =
        |letter| given.iter().filter_map(|it| letters(&it.text)).any(|it| it.contains(letter));
    given.iter().any(|word| word.text == option)
        || letters(option).is_some_and(|letters| letters.chars().all(has))
}
