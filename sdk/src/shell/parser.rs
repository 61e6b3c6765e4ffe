//! Finds the simple commands in a line, and notes any construct that rules cannot cover.

use std::ops::Range;

use rable::{Node, NodeKind, PipeSep};

use super::word::Word;
use super::{CommandLine, Invocation};

/// A line over these limits is only scanned, since parsing it could use up a call's fuel or stack.
const MAX_BYTES: usize = 32 * 1024;
const MAX_BRACKET_DEPTH: usize = 8;
const MAX_SEPARATORS: usize = 1_000;
const MAX_NESTING_KEYWORDS: usize = 100;
/// How deeply scripts may nest, as in `sh -c "sh -c '…'"`.
const MAX_SCRIPT_DEPTH: u32 = 4;

const SHELLS: [&str; 8] = ["ash", "bash", "dash", "fish", "ksh", "sh", "su", "zsh"];
/// Programs and keywords that run their arguments as a command.
const WRAPPERS: &str = "! { builtin busybox caffeinate chrt command do doas elif else env exec \
    find flock if ionice nice noglob nohup setsid stdbuf sudo taskset then time timeout until \
    watch while xargs";

const SEPARATORS: [char; 9] = ['\n', ';', '&', '|', '(', ')', '`', '<', '>'];
/// Each of these may take the parser one level deeper.
const NESTING_KEYWORDS: [&str; 10] =
    ["!", "case", "coproc", "elif", "for", "if", "select", "time", "until", "while"];

const SUBSTITUTION: &str = "has a substitution";
pub const REDIRECTION: &str = "has a redirection";
const COMPOUND: &str = "has a loop, a condition or a function";
const UNPARSED: &str = "can't be parsed";

pub fn line(text: &str) -> CommandLine {
    let mut walker = Walker::default();
    // Shells treat control characters differently, and a person can't see them.
    if text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
        walker.mark_unsupported("has a control character");
    }
    walker.script(text);
    walker.line
}

/// The words of `text`, if it is one simple command with no substitution or redirection.
pub fn simple_command(text: &str) -> Option<Vec<String>> {
    let nodes = parse(text)?;
    let [Node { kind: NodeKind::Command { assignments, words, redirects }, .. }] = &*nodes else {
        return None;
    };
    let mut walker = Walker::default();
    let words: Vec<Word> = assignments.iter().chain(words).map(|node| walker.word(node)).collect();
    let plain = redirects.is_empty() && walker.line.unsupported.is_none();
    plain.then(|| words.into_iter().map(|word| word.text).collect())
}

/// The indexes in `command` that may hold a program's name. After a wrapper any word may, since each
/// wrapper has its own options. Unparsed text has lost its quotes, so a shell counts as a wrapper.
pub fn program_positions(command: &[Word], is_unparsed: bool) -> Range<usize> {
    let first = command.iter().take_while(|word| word.assigns).count();
    let wraps =
        command.get(first).is_none_or(|it| is_wrapper(it) || (is_unparsed && takes_script(it)));
    first..if wraps { command.len() } else { first + 1 }
}

/// Finds what looks like a command in `unparsed` and mentions `program`. Skipping the rest keeps a
/// long line cheap.
pub fn scan_unparsed<'a>(
    mut unparsed: &'a str,
    program: &'a str,
) -> impl Iterator<Item = Vec<Word>> {
    std::iter::from_fn(move || {
        let at = unparsed.find(program).filter(|_| !unparsed.is_empty())?;
        let start = unparsed[..at].rfind(SEPARATORS).map_or(0, |before| before + 1);
        let (piece, rest) = unparsed[start..].split_once(SEPARATORS)?;
        unparsed = rest;
        Some(piece.split_whitespace().map(Word::unquote).collect())
    })
}

fn parse(text: &str) -> Option<Vec<Node>> {
    let words = text.split(|c: char| !c.is_ascii_alphabetic() && c != '!');
    let mut depth = 0_usize;
    let is_shallow = |byte| {
        depth = match byte {
            b'(' | b'{' => depth + 1,
            b')' | b'}' => depth.saturating_sub(1),
            _ => depth,
        };
        depth <= MAX_BRACKET_DEPTH
    };
    let fits = text.len() <= MAX_BYTES
        && text.bytes().all(is_shallow)
        && text.matches(SEPARATORS).count() <= MAX_SEPARATORS
        && words.filter(|word| NESTING_KEYWORDS.contains(word)).count() <= MAX_NESTING_KEYWORDS;
    fits.then(|| rable::parse(text, false).ok())?
}

#[derive(Default)]
struct Walker {
    line: CommandLine,
    script_depth: u32,
    /// The walk is inside a pipeline or a substitution.
    is_piped: bool,
}

impl Walker {
    /// Records the first construct that keeps `only_runs` from passing the line.
    fn mark_unsupported(&mut self, why: &'static str) {
        self.line.unsupported.get_or_insert(why);
    }

    fn script(&mut self, text: &str) {
        self.script_depth += 1;
        match (self.script_depth <= MAX_SCRIPT_DEPTH).then(|| parse(text)).flatten() {
            Some(nodes) => self.nodes(&nodes),
            None => {
                self.mark_unsupported(UNPARSED);
                self.add_unparsed(text);
            }
        }
        self.script_depth -= 1;
    }

    /// Keeps text that did not parse, for scanning. A shell runs the lines before a syntax error,
    /// and another shell may see no error at all.
    fn add_unparsed(&mut self, text: &str) {
        let mut bare = text.replace("\\\n", "").into_bytes();
        bare.retain(|byte| !matches!(byte, b'\'' | b'"' | b'\\'));
        self.line.unparsed += &String::from_utf8_lossy(&bare);
        self.line.unparsed.push('\n');
    }

    /// Keeps `text` from its first substitution on, where the parser does not descend into them.
    fn add_unparsed_substitutions(&mut self, text: &str) {
        let openers = ["$(", "`", "<(", ">(", "${ "].into_iter();
        if let Some(at) = openers.filter_map(|opener| text.find(opener)).min() {
            self.add_unparsed(&text[at + 1..]);
        }
    }

    fn nodes<'a>(&mut self, nodes: impl IntoIterator<Item = &'a Node>) {
        for node in nodes {
            self.node(node);
        }
    }

    fn piped<'a>(&mut self, nodes: impl IntoIterator<Item = &'a Node>) {
        let outer = std::mem::replace(&mut self.is_piped, true);
        self.nodes(nodes);
        self.is_piped = outer;
    }

    fn node(&mut self, node: &Node) {
        match &node.kind {
            NodeKind::Command { assignments, words, redirects } => {
                let command = assignments.iter().chain(words).map(|node| self.word(node)).collect();
                self.command(command, redirects);
            }
            NodeKind::Pipeline { commands, separators } => {
                if separators.contains(&PipeSep::PipeBoth) {
                    self.line.discards_output = true;
                }
                self.piped(commands);
            }
            NodeKind::List { items } => self.nodes(items.iter().map(|item| &item.command)),
            NodeKind::Subshell { body, redirects } | NodeKind::BraceGroup { body, redirects } => {
                self.node(body);
                self.nodes(redirects);
            }
            NodeKind::Negation { pipeline } | NodeKind::Time { pipeline, .. } => {
                self.node(pipeline);
            }
            NodeKind::Redirect { op, target, .. } => {
                let before = self.line.unsupported;
                let target = self.word(target).text;
                if discards(op, &target) {
                    self.line.discards_output = true;
                } else {
                    self.line.unsupported = before.or(Some(REDIRECTION));
                    self.line.written.push(target);
                }
            }
            NodeKind::HereDoc { content, quoted, .. } => {
                self.mark_unsupported(REDIRECTION);
                if !quoted {
                    self.add_unparsed_substitutions(content);
                }
            }
            NodeKind::Word { .. } => drop(self.word(node)),
            NodeKind::Empty | NodeKind::Comment { .. } => {}
            compound => {
                self.mark_unsupported(COMPOUND);
                self.compound(compound);
            }
        }
    }

    fn compound(&mut self, kind: &NodeKind) {
        match kind {
            NodeKind::If { condition, then_body, else_body, redirects } => {
                self.nodes([condition, then_body].into_iter().chain(else_body).map(Box::as_ref));
                self.nodes(redirects);
            }
            NodeKind::While { condition, body, redirects }
            | NodeKind::Until { condition, body, redirects } => {
                self.nodes([&**condition, body].into_iter().chain(redirects));
            }
            NodeKind::For { words, body, redirects, .. }
            | NodeKind::Select { words, body, redirects, .. } => {
                self.nodes(words.iter().flatten().chain([&**body]).chain(redirects));
            }
            NodeKind::ForArith { init, cond, incr, body, redirects } => {
                self.add_unparsed_substitutions(&format!("{init};{cond};{incr}"));
                self.nodes(redirects.iter().chain([&**body]));
            }
            NodeKind::Case { word, patterns, redirects } => {
                self.nodes(redirects.iter().chain([&**word]));
                self.nodes(patterns.iter().flat_map(|arm| arm.patterns.iter().chain(&arm.body)));
            }
            NodeKind::ConditionalExpr { body, redirects } => {
                self.nodes(redirects.iter().chain([&**body]));
            }
            NodeKind::ArithmeticCommand { raw_content, redirects, .. } => {
                self.add_unparsed_substitutions(raw_content);
                self.nodes(redirects);
            }
            NodeKind::BinaryTest { left, right, .. }
            | NodeKind::CondAnd { left, right }
            | NodeKind::CondOr { left, right } => self.nodes([&**left, right]),
            NodeKind::Function { body: inner, .. }
            | NodeKind::Coproc { command: inner, .. }
            | NodeKind::UnaryTest { operand: inner, .. }
            | NodeKind::CondNot { operand: inner }
            | NodeKind::CondParen { inner } => self.node(inner),
            NodeKind::CondTerm { value, .. } => self.add_unparsed_substitutions(value),
            _ => {}
        }
    }

    fn command(&mut self, command: Vec<Word>, redirects: &[Node]) {
        self.nodes(redirects);
        let runner = program_positions(&command, false).find(|&at| takes_script(&command[at]));
        let input = input(redirects);
        let scripts = runner.map(|at| scripts(&command[at], &command[at + 1..], &input));
        if !command.is_empty() {
            let (is_piped, is_captured) = (self.is_piped, self.is_piped || !redirects.is_empty());
            self.line.commands.push(Invocation { words: command, input, is_piped, is_captured });
        }
        for script in scripts.unwrap_or_default() {
            self.script(&script);
        }
    }

    fn word(&mut self, node: &Node) -> Word {
        let NodeKind::Word { value, parts, .. } = &node.kind else {
            self.mark_unsupported(UNPARSED);
            return Word::default();
        };
        let mut word = Word::unquote(value);
        if !word.substitutes {
            return word;
        }
        self.mark_unsupported(SUBSTITUTION);
        let mut unread = false;
        let mut decoded_value = value.clone();
        for part in parts {
            match &part.kind {
                NodeKind::CommandSubstitution { command, .. }
                | NodeKind::ProcessSubstitution { command, .. } => self.piped([&**command]),
                NodeKind::AnsiCQuote { content, decoded } => {
                    let quoted = format!("'{}'", decoded.replace('\'', r"'\''"));
                    decoded_value = decoded_value.replacen(&format!("$'{content}'"), &quoted, 1);
                }
                NodeKind::WordLiteral { value } => unread |= value.contains(['(', '`']),
                NodeKind::ParamExpansion { param, arg: None, .. } if !param.contains('[') => {}
                _ => unread = true,
            }
        }
        if unread {
            self.add_unparsed_substitutions(value);
        }
        word.text = Word::unquote(&decoded_value).text;
        word
    }
}

/// Whether a redirection only throws output away, or merges it into the other stream.
fn discards(operator: &str, target: &str) -> bool {
    match operator {
        ">" | ">>" | "&>" | "&>>" => target == "/dev/null",
        ">&" => matches!(target, "1" | "2" | "/dev/null"),
        _ => false,
    }
}

pub fn is_wrapper(word: &Word) -> bool {
    let program = word.program();
    WRAPPERS.split(' ').any(|name| name == program)
}

pub fn takes_script(word: &Word) -> bool {
    SHELLS.contains(&word.program()) || word.text == "eval" || word.text == "trap"
}

/// Whether `text` is a shell's `-c`, alone or among other short options.
pub fn is_dash_c(text: &str) -> bool {
    text.starts_with(['-', '+']) && !text.starts_with("--") && text.contains('c')
}

/// The scripts that `runner` is handed in the line itself.
fn scripts(runner: &Word, arguments: &[Word], input: &[String]) -> Vec<String> {
    let texts = arguments.iter().map(|word| word.text.as_str());
    if !SHELLS.contains(&runner.program()) {
        return vec![texts.collect::<Vec<_>>().join(" ")];
    }
    // Not just the next word: in `bash -c -o pipefail '…'`, an option's value comes first.
    let inline = texts.skip_while(|text| !is_dash_c(text)).filter(|it| !it.starts_with(['-', '+']));
    inline.map(String::from).chain(input.iter().cloned()).collect()
}

/// The here-documents and here-strings among `redirects`.
fn input(redirects: &[Node]) -> Vec<String> {
    let texts = redirects.iter().filter_map(|redirect| match &redirect.kind {
        NodeKind::HereDoc { content, .. } => Some(content.clone()),
        NodeKind::Redirect { op, target, .. } if op == "<<<" => match &target.kind {
            NodeKind::Word { value, .. } => Some(Word::unquote(value).text),
            _ => None,
        },
        _ => None,
    });
    texts.collect()
}
