//! Stories that the Codex and Claude Code plugins both include in their native tests. Each plays
//! what the real agent said in a story of `native/`, from the plugin's own `recordings/`.

use rouse_sdk::provider::testing::{Host, Recording};
use rouse_sdk::provider::{
    Action, Answer, Decision, Event, FailureClass, Input, Outcome, Progress, Session, Step,
};

use super::Plugin;

struct Playback {
    host: Host<Plugin>,
    recording: Recording,
}

impl Playback {
    fn open(name: &str, resume: Option<&str>) -> Self {
        let path = format!("{}/recordings/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
        let recording = Recording::new(&std::fs::read_to_string(path).unwrap());
        let session = Session { now: 0, resume: resume.map(Into::into), ..Session::example() };
        let mut this = Self { host: Host::open(session), recording };
        this.after(|_| &[]);
        this
    }

    /// Gives the plugin an input, then plays the agent's side until it needs another.
    fn after(&mut self, input: impl FnOnce(&mut Host<Plugin>) -> &[Action]) -> &Host<Plugin> {
        input(&mut self.host);
        self.host.play(&mut self.recording);
        &self.host
    }

    fn turn(&mut self) -> &Host<Plugin> {
        self.after(|host| host.start_turn("as recorded"))
    }

    fn answer(&mut self, decision: Decision) -> &Host<Plugin> {
        self.after(|host| host.answer(decision))
    }
}

fn count(host: &Host<Plugin>, wanted: &Event) -> usize {
    host.events().filter(|&event| event == wanted).count()
}

#[test]
fn a_turn_has_its_thought_calls_answer_and_cost() {
    let mut agent = Playback::open("turn", None);
    agent.turn();
    // Claude Code does not ask before `echo`.
    for _ in 0..2 {
        agent.answer(Decision::Accept);
    }

    let host = &agent.host;
    assert_eq!((&*host.reasoning(), &*host.text()), ("let me see", "all done"));
    let [command, edit] = &host.tools()[..] else { panic!("{:?}", host.tools()) };
    assert_eq!(command.title.as_deref(), Some("echo one; sleep 0.3; echo two"));
    assert!(host.tool_output().starts_with("one\ntwo"));
    let diff = "--- /dev/null\n+++ /project/note.txt\n@@ -0,0 +1,1 @@\n+hello\n";
    assert_eq!((edit.diff.as_deref(), edit.progress), (Some(diff), Some(Progress::Completed)));
    assert_eq!((host.usage(), host.outcome()), ((210, 21), Some(&Outcome::Completed)));
}

#[test]
fn a_plan_follows_its_steps() {
    let mut agent = Playback::open("plan", None);
    let plan = agent.turn().events().rfind(|event| matches!(event, Event::Plan(_)));
    let step = Step { text: "write tests".into(), progress: Progress::Running };
    assert_eq!(plan, Some(&Event::Plan(vec![step])));
}

#[test]
fn a_question_takes_the_users_own_words() {
    let mut agent = Playback::open("question", None);
    let request = agent.turn().requests()[0].clone();
    assert_eq!(request.questions[0].options, ["red", "blue"]);

    let answers = vec![(request.questions[0].id.clone(), vec!["teal".into()])];
    let answer = Answer { request: request.id, decision: Decision::Accept, answers, reason: None };
    let host = agent.after(|host| host.feed(Input::Answer(answer)));
    assert!(host.written().contains("\"teal\""));
    assert_eq!(host.outcome(), Some(&Outcome::Completed));
}

#[test]
fn a_steer_that_an_interrupt_drops_is_never_taken() {
    let mut agent = Playback::open("interrupt", None);
    agent.turn();
    agent.after(|host| host.steer(1, "turn left"));
    let host = agent.after(Host::interrupt);
    assert_eq!(
        (count(host, &Event::SteerTaken(1)), host.outcome()),
        (0, Some(&Outcome::Interrupted))
    );
    assert_eq!(agent.turn().text(), "echo: turn left");
}

#[test]
fn a_late_steer_is_taken_within_the_run() {
    let mut agent = Playback::open("steer", None);
    agent.turn();
    let host = agent.after(|host| host.steer(1, "turn left"));
    assert_eq!(host.text(), "last wordsecho: turn left");
    assert_eq!(count(host, &Event::SteerTaken(1)), 1);
    assert_eq!(count(host, &Event::TurnEnded(Outcome::Completed)), 1);
}

#[test]
fn each_refusal_has_its_class_and_is_no_answer() {
    let mut agent = Playback::open("refusals", None);
    for class in [FailureClass::NotLoggedIn, FailureClass::Overloaded, FailureClass::ContextFull] {
        let host = agent.turn();
        assert_eq!((&host.failure().class, &*host.text()), (&class, ""));
    }
}

#[test]
fn a_usage_limit_has_its_reset_and_the_session_resumes() {
    let mut agent = Playback::open("limit", None);
    let class = agent.turn().failure().class.clone();
    assert!(matches!(class, FailureClass::UsageLimit(Some(1_700_000_000_000..))), "{class:?}");

    let mut resumed = Playback::open("resume", agent.host.saved_session());
    let host = resumed.turn();
    assert_eq!((&*host.text(), host.usage()), ("cut", (70, 7)));
}

#[test]
fn a_subagent_keeps_the_work_open_and_asks_in_a_run_of_its_own() {
    let mut agent = Playback::open("subagent", None);
    assert_eq!(agent.turn().requests()[0].command.as_deref(), Some("touch made"));
    let host = agent.answer(Decision::Accept);

    let (ended, idle) = (Event::TurnEnded(Outcome::Completed), Event::Background(false));
    let story = [Event::Background(true), ended.clone(), Event::TurnBegan, ended];
    let told: Vec<_> = host.events().filter(|event| story.contains(event)).cloned().collect();
    assert_eq!(told, story);
    let mut until_own_run = host.events().take_while(|&event| *event != Event::TurnBegan);
    assert!(!until_own_run.any(|event| *event == idle) && count(host, &idle) == 1);
}
