//! Carries out the forms that make jobs, threads and schedules.

use jiff::SignedDuration;
use rouse_api::method::ListProviders;
use rouse_api::{
    Accepted, AddSchedule, Command, CreateJob, CreateThread, ImportJobs, JobOptions, NewJob,
    Refusal, RefusalCode, ScheduleWhat, ScheduleWhen,
};
use rouse_client::backlog::{self, Backlog};

use super::actions::{Done, dispatch, message};
use super::context::Context;
use super::error::{Error, Result};
use super::submission::Submission;
use super::text::{address, clip, plural};

pub fn job(cx: &mut Context, form: &Submission) -> Result<Done> {
    let job =
        NewJob { prompt: form.text("text").into(), name: form.word("name"), ..NewJob::default() };
    let accepted = submit(cx, form, |options| {
        Command::CreateJob(CreateJob { job: job.clone(), options }.into())
    })?;
    let id = accepted.jobs.iter().flatten().next().map_or("", |job| job.id.as_str());
    Ok(Done::new("Added.", &accepted).at(address("jobs", id)))
}

pub fn import(cx: &mut Context, form: &Submission) -> Result<Done> {
    let bytes = match (form.files.first(), form.word("text")) {
        (Some(file), None) => file.content()?,
        (None, Some(_)) => form.text("text").into(),
        _ => return Err(Error::invalid("Either paste a backlog or choose a file.")),
    };
    let Backlog { jobs, ticked } = backlog::parse(bytes).map_err(Refusal::from)?;
    let dry_run = form.word("dry").map(|_| true);
    let accepted = submit(cx, form, |options| {
        let (jobs, ticked) = (jobs.clone(), Some(ticked.clone()));
        Command::ImportJobs(ImportJobs { jobs, options, ticked, dry_run }.into())
    })?;
    let added = accepted.jobs.iter().flatten().filter(|job| job.added).count();
    let verb = if dry_run.is_some() { "Would add" } else { "Added" };
    let known = match jobs.len().saturating_sub(added) {
        0 => String::new(),
        known => format!(", beside {known} that the project has"),
    };
    let done = Done::new(&format!("{verb} {}{known}.", plural(added, "job")), &accepted);
    Ok(if dry_run.is_some() { done } else { done.at("/jobs".into()) })
}

pub fn thread(cx: &mut Context, form: &Submission) -> Result<Done> {
    let text = form.word("text").ok_or_else(|| Error::invalid("Write the first message."))?;
    let (start, is_cut) = clip(text.lines().next().unwrap_or_default(), 80);
    let title = Some(format!("{start}{}", if is_cut { "…" } else { "" }));
    let (name, isolation) = (form.word("name"), form.choice("isolation")?);
    let accepted = submit(cx, form, |options| {
        let (name, title) = (name.clone(), title.clone());
        Command::CreateThread(CreateThread { name, title, isolation, ..options.thread }.into())
    })?;
    let id = accepted.thread_id.clone().unwrap_or_default();
    let first = Command::Dispatch(message(id.clone(), text));
    if let Err(error) = dispatch(cx, &format!("{}-message", form.id), first) {
        // The corrected form makes a thread of its own, so this empty one must not stay.
        if error.status < 500 {
            dispatch(cx, &format!("{}-undo", form.id), Command::Delete { thread_id: id })?;
        }
        return Err(error);
    }
    Ok(Done::new("", &accepted).at(address("threads", &id)))
}

pub fn schedule(cx: &mut Context, form: &Submission) -> Result<Done> {
    let (name, text) = (form.word("name").unwrap_or_default(), form.text("text").to_owned());
    let what = match form.text("what") {
        "import" => ScheduleWhat::Import { line: text },
        "send" => {
            let to = form
                .word("to")
                .ok_or_else(|| Error::invalid("Name the thread that gets the message."))?;
            ScheduleWhat::Send { thread_id: cx.thread(&to)?.id, text }
        }
        _ => ScheduleWhat::Job { job: NewJob { prompt: text, ..NewJob::default() } },
    };
    let when = when(form.text("when").trim(), &cx.zone)?;
    let accepted = submit(cx, form, |options| {
        let (name, when, what) = (name.clone(), when.clone(), what.clone());
        Command::AddSchedule(
            AddSchedule { name, when, what, r#if: form.word("if"), options }.into(),
        )
    })?;
    Ok(Done::new("Added.", &accepted).at("/schedules".into()))
}

fn when(text: &str, zone: &jiff::tz::TimeZone) -> Result<ScheduleWhen> {
    let interval = text.parse::<jiff::Span>().ok().and_then(|span| {
        let length: SignedDuration =
            span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
        // A bare `09:00` parses as nine hours, which is not what a person means by it.
        length.as_millis().try_into().ok().filter(|_| !text.contains(':'))
    });
    if let Some(ms) = interval {
        Ok(ScheduleWhen::Every { ms })
    } else if let Ok(time) =
        text.parse::<jiff::civil::DateTime>().and_then(|it| zone.to_timestamp(it))
    {
        Ok(ScheduleWhen::At { time: time.into() })
    } else if text.split_whitespace().count() == 5 {
        Ok(ScheduleWhen::Cron { line: text.into(), tz: zone.iana_name().map(String::from) })
    } else {
        Err(Error::invalid(
            "Say when with a cron line, an interval such as 30m, or a time such as 2027-01-31 09:00.",
        ))
    }
}

/// Sends the command that `command` makes of the form's options. If neither the form nor the
/// project names an agent, the only one that is installed is tried.
fn submit(
    cx: &mut Context,
    form: &Submission,
    command: impl Fn(JobOptions) -> Command,
) -> Result<Accepted> {
    let mut options = options(form)?;
    match dispatch(cx, &form.id, command(options.clone())) {
        Err(error)
            if error.code == Some(RefusalCode::ProviderNotFound)
                && form.word("agent").is_none() =>
        {
            let mut installed = cx.call(&ListProviders::default())?.providers;
            installed.retain(|provider| !provider.command.is_empty());
            let [only] = &installed[..] else {
                return Err(Error::invalid("This project has no agent of its own, so choose one."));
            };
            options.thread.model_selection.instance_id = only.name.clone();
            dispatch(cx, &format!("{}-agent", form.id), command(options))
        }
        result => result,
    }
}

fn options(form: &Submission) -> Result<JobOptions> {
    let folder = rouse_os::home::expand_tilde(form.text("folder").trim().as_ref());
    if !folder.is_absolute() {
        return Err(Error::invalid("Give the folder's whole path, such as ~/code/shop."));
    }
    let thread = CreateThread {
        cwd: folder.to_string_lossy().into(),
        model_selection: form.agent(),
        runtime_mode: form.choice("mode")?,
        priority: form.priority()?,
        ..CreateThread::default()
    };
    let names = |list: String| {
        list.split([',', ' ']).filter(|it| !it.is_empty()).map(String::from).collect()
    };
    let (after, onto, check) =
        (form.word("after").map(names), form.word("onto"), form.word("check"));
    Ok(JobOptions {
        thread,
        after,
        onto,
        check,
        land: form.choice("land")?,
        ..JobOptions::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedules_time_is_an_interval_a_moment_or_a_cron_line() {
        let read = |text| when(text, &jiff::tz::TimeZone::fixed(jiff::tz::offset(1))).ok();
        assert_eq!(read("1d"), Some(ScheduleWhen::Every { ms: 86_400_000 }));
        assert_eq!(
            read("1970-01-01 01:01"),
            Some(ScheduleWhen::At { time: rouse_api::Timestamp(60_000) })
        );
        assert!(matches!(read("0 2 * * *"), Some(ScheduleWhen::Cron { .. })));
        assert_eq!(["09:00:00", "-5m", "soon", ""].map(read), [None, None, None, None]);
    }
}
