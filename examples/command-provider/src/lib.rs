//! Makes a provider of any command-line program. Each turn runs it once: the prompt goes in, its
//! standard output is the answer, and its exit status says whether the turn failed.

use rouse_sdk::provider::{
    Capabilities, Context, Event, Exit, Failure, Launch, Outcome, Provider, Session, Signal, Turn,
};
use serde::Deserialize;

const PROMPT_FILE: &str = "prompt.txt";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    prompt: Prompt,
}

/// How the program gets the prompt.
#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Prompt {
    #[default]
    Stdin,
    /// As its last argument.
    Argument,
    /// In a file whose path is its last argument.
    File,
}

struct Command {
    settings: Settings,
    private_dir: String,
    is_interrupted: bool,
    /// The line feed that ends the output so far. It is part of the answer only if more follows.
    held: String,
}

impl Provider for Command {
    type Settings = Settings;

    fn open(session: Session, settings: Settings, cx: &mut Context) -> Result<Self, Failure> {
        cx.raw_output(true);
        cx.ready(Capabilities::default());
        Ok(Self {
            settings,
            private_dir: session.private_dir,
            is_interrupted: false,
            held: String::new(),
        })
    }

    fn start_turn(&mut self, turn: Turn, cx: &mut Context) {
        let text = match turn.options.instructions {
            Some(instructions) => format!("{instructions}\n\n{}", turn.text),
            None => turn.text,
        };
        let mut launch = Launch::default();
        let mut input = None;
        match self.settings.prompt {
            Prompt::Stdin => input = Some(text),
            // The space keeps the program from taking it for an option.
            Prompt::Argument if text.starts_with('-') => launch.args.push(format!(" {text}")),
            Prompt::Argument => launch.args.push(text),
            Prompt::File => {
                launch.args.push(format!("{}/{PROMPT_FILE}", self.private_dir));
                launch.files.push((PROMPT_FILE.into(), text));
            }
        }
        cx.launch(launch);
        if let Some(text) = input {
            cx.write(text);
        }
        cx.close_stdin();
        // It may have done its work before it dies, so Rouse must not run it again.
        cx.emit(Event::PromptTaken);
        (self.is_interrupted, self.held) = (false, String::new());
    }

    // If the program ignores this, Rouse kills it once `interrupt_grace_ms` has passed.
    fn interrupt(&mut self, cx: &mut Context) {
        self.is_interrupted = true;
        cx.signal(Signal::Interrupt);
    }

    fn output(&mut self, text: &str, cx: &mut Context) {
        let (text, end) = text.split_at(text.strip_suffix('\n').unwrap_or(text).len());
        cx.text("output", std::mem::replace(&mut self.held, end.into()) + text);
    }

    fn exited(&mut self, exit: Exit, cx: &mut Context) {
        match exit.code {
            _ if self.is_interrupted => cx.end_turn(Outcome::Interrupted),
            Some(0) => cx.end_turn(Outcome::Completed),
            Some(code) => {
                let cause = format!("The program exited with status {code}. {}", exit.stderr);
                cx.fail(Failure::other(cause.trim()));
            }
            // A turn that is left open fails as `crashed`.
            None => {}
        }
    }
}

rouse_sdk::export_provider!(Command);

#[cfg(test)]
mod tests {
    use rouse_sdk::provider::testing::Host;

    use super::*;

    fn turn(settings: &str, text: &str) -> Host<Command> {
        let mut host = Host::open(Session { settings: settings.into(), ..Session::example() });
        host.start_turn(text);
        host
    }

    #[test]
    fn the_programs_output_is_the_answer() {
        let mut host = turn("{}", "count");
        assert_eq!(host.written(), "count");
        for text in ["one\n", "\n", "tw", "o\n"] {
            host.extension_input(rouse_sdk::provider::extension::RAW_OUTPUT, text);
        }
        host.exit(0, "a warning");
        assert_eq!(host.text(), "one\n\ntwo");
        assert_eq!(host.outcome(), Some(&Outcome::Completed));
    }

    #[test]
    fn a_prompt_is_never_an_option() {
        let host = turn(r#"{"prompt": "argument"}"#, "--help me");
        assert_eq!(host.launch().unwrap().args, [" --help me"]);

        let host = turn(r#"{"prompt": "file"}"#, "--help me");
        assert_eq!(host.launch().unwrap().args, ["/private/prompt.txt"]);
        assert_eq!(host.launch().unwrap().files, [("prompt.txt".into(), "--help me".into())]);
    }

    #[test]
    fn a_failure_has_the_programs_words() {
        let mut host = turn("{}", "go");
        host.exit(2, "No such model\n");
        assert_eq!(host.failure().message, "The program exited with status 2. No such model");
    }
}
