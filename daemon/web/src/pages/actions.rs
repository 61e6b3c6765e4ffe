//! Turns a form into the daemon's commands.

use std::collections::BTreeMap;

use rouse_api::method::{DispatchCommand, ProviderSetting, UpdateSettings};
use rouse_api::{
    Accepted, Answer, Answers, Command, Decision, Delivery, DispatchMessage, DispatchMode,
    DispatchType, ForkThread, UpdateJob, UpdateThread,
};
use rouse_client::Home;
use rouse_client::transcript::turns;

use super::context::Context;
use super::error::{Error, Result};
use super::new;
use super::submission::Submission;
use super::text::address;

/// What the page says and where it goes, once a form has been carried out.
pub struct Done {
    pub message: String,
    pub location: Option<String>,
}

impl Done {
    pub fn new(message: &str, accepted: &Accepted) -> Self {
        let remarks = accepted.warnings.iter();
        let sentences = Vec::from_iter([message].into_iter().chain(remarks.map(String::as_str)));
        Self { message: sentences.join(" "), location: None }
    }

    pub fn at(self, location: String) -> Self {
        Self { location: Some(location), ..self }
    }
}

/// Applies a command, unless one was applied under `id` before. What it makes gets the environment
/// of this process, as it would from the command line.
pub fn dispatch(cx: &mut Context, id: &str, command: Command) -> Result<Accepted> {
    let makes_work = matches!(
        command,
        Command::CreateThread(_)
            | Command::CreateJob(_)
            | Command::ImportJobs(_)
            | Command::AddSchedule(_)
    );
    let env = cx.daemon.caller_env().filter(|_| makes_work);
    cx.call(&DispatchCommand { command_id: format!("web-{id}"), env, command })
}

pub fn perform(cx: &mut Context, home: &Home, action: &str, form: &Submission) -> Result<Done> {
    let thread_id = form.text("thread").to_owned();
    let (command, message) = match action {
        "job" => return new::job(cx, form),
        "import" => return new::import(cx, form),
        "thread" => return new::thread(cx, form),
        "schedule" => return new::schedule(cx, form),
        "send" => return send(cx, home, form),
        "fork" => return fork(cx, form),
        "enable" => return enable(cx, &thread_id),
        "command" => {
            if let Some(seen) = form.word("seen") {
                check_last_turn(cx, &thread_id, &seen)?;
            }
            let parsed = serde_json::from_str(form.text("command"));
            (parsed.map_err(|error| Error::invalid(format!("That is no command: {error}.")))?, "")
        }
        "answer" => answer(form)?,
        "comment" => (Command::Dispatch(message(thread_id, comment(form))), "Sent to the agent."),
        "edit" => {
            let (run_id, text) = (form.text("run").into(), form.text("text").into());
            (Command::EditQueued { thread_id, run_id, text }, "Saved.")
        }
        "priority" => {
            let (job_id, priority) = (form.text("job").into(), form.priority()?);
            let update = UpdateJob { job_id, priority, ..UpdateJob::default() };
            (Command::UpdateJob(update.into()), "The priority is set.")
        }
        "settings" => {
            let (model_selection, runtime_mode) = (Some(form.agent()), form.choice("mode")?);
            let update = UpdateThread {
                thread_id,
                model_selection,
                runtime_mode,
                ..UpdateThread::default()
            };
            (Command::UpdateThread(update.into()), "Saved.")
        }
        _ => return Err(Error::not_found()),
    };
    let accepted = dispatch(cx, &form.id, command)?;
    let is_unsteered = action == "command" && accepted.delivery == Some(Delivery::Queued);
    Ok(Done::new(if is_unsteered { "It waits in the queue." } else { message }, &accepted))
}

fn check_last_turn(cx: &mut Context, thread_id: &str, seen: &str) -> Result<()> {
    let thread = cx.thread(thread_id)?;
    let projection = super::thread::project(cx, &thread, 10, None)?;
    match turns(&projection).last() {
        Some(run) if run.id == seen => Ok(()),
        _ => Err(Error::invalid("The thread has had another turn. Look at its changes again.")),
    }
}

pub fn message(thread_id: String, text: String) -> DispatchMessage {
    DispatchMessage {
        thread_id,
        text,
        creation_source: Some("web".into()),
        ..DispatchMessage::default()
    }
}

fn send(cx: &mut Context, home: &Home, form: &Submission) -> Result<Done> {
    let steers = form.word("steer").is_some();
    // The paths are part of the command, so each try must give the same ones.
    let dir = home.cache().join("uploads").join(&form.id);
    let sent = form.save_files(&dir).and_then(|files| {
        let message = DispatchMessage {
            dispatch_mode: steers.then_some(DispatchMode { r#type: DispatchType::SteerActive }),
            attachments: (!files.is_empty()).then_some(files),
            ..message(form.text("thread").into(), form.text("text").into())
        };
        dispatch(cx, &form.id, Command::Dispatch(message))
    });
    // The daemon has copied the files by now. There is no folder if there were none.
    let _ = std::fs::remove_dir_all(dir);
    let accepted = sent?;
    let message = match accepted.delivery {
        Some(Delivery::Queued) if steers => "This turn can't be steered, so the message is queued.",
        Some(Delivery::Steered) => "Sent into the live turn.",
        _ => "",
    };
    Ok(Done::new(message, &accepted))
}

/// The line is quoted, since its number may be stale by the time that the agent reads this.
fn comment(form: &Submission) -> String {
    let [path, place, quote, text] = ["path", "place", "quote", "text"].map(|name| form.text(name));
    format!("A comment on `{path}`, {place}:\n\n    {}\n\n{text}", quote.trim())
}

fn answer(form: &Submission) -> Result<(Command, &'static str)> {
    let (thread_id, request_id) = (form.text("thread").into(), form.text("request").into());
    let respond = |decision, answers| Command::Respond { thread_id, request_id, decision, answers };
    if form.word("decline").is_some() {
        return Ok((respond(Decision::Decline, None), "Declined."));
    }
    let mut words: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (name, value) in &form.fields {
        if let Some(question) = name.strip_prefix("answer:") {
            let own = words.entry(question.into()).or_default();
            own.extend((!value.trim().is_empty()).then(|| value.clone()));
        }
    }
    if words.values().any(Vec::is_empty) {
        return Err(Error::invalid("Choose or write an answer to each question."));
    }
    let answers = words.into_iter().map(|(question, words)| (question, Answer::Several(words)));
    Ok((respond(Decision::Accept, Some(Answers::ByQuestion(answers.collect()))), "Answered."))
}

fn fork(cx: &mut Context, form: &Submission) -> Result<Done> {
    let (thread_id, mut agent) = (form.text("thread").to_owned(), form.agent());
    if agent.instance_id.is_empty() && agent.model.is_some() {
        agent.instance_id = cx.thread(&thread_id)?.model_selection.instance_id;
    }
    let model_selection = Some(agent).filter(|it| !it.instance_id.is_empty());
    let fork = ForkThread {
        thread_id,
        run_id: form.word("run"),
        model_selection,
        name: form.word("name"),
    };
    let accepted = dispatch(cx, &form.id, Command::Fork(fork))?;
    let link = address("threads", accepted.thread_id.as_deref().unwrap_or_default());
    Ok(Done::new("Forked.", &accepted).at(link))
}

/// Enables a thread's provider in its project, and everywhere if that is not enough.
fn enable(cx: &mut Context, thread_id: &str) -> Result<Done> {
    let thread = cx.thread(thread_id)?;
    let setting = [(thread.model_selection.instance_id, ProviderSetting { enabled: true })];
    let update =
        |project_id| UpdateSettings { project_id, provider_instances: setting.clone().into() };
    let accepted = cx.call(&update(Some(thread.project_id)))?;
    let hold = cx.thread(thread_id)?.hold;
    if hold.is_some_and(|it| it.reason == rouse_api::HoldReason::ProviderDisabled) {
        cx.call(&update(None))?;
    }
    Ok(Done::new("Enabled.", &accepted))
}
