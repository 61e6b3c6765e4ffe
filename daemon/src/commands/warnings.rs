//! What the sender of a command should know, though the command is carried out.

use rouse_api::{Command, CreateThread, PolicyChoice, RuntimeMode, ScheduleWhat};

use crate::daemon::Daemon;

pub fn of(daemon: &Daemon, command: &Command) -> Vec<String> {
    let (policies, job) = match command {
        Command::CreateThread(create) => (&create.policies, None),
        Command::UpdateThread(update) => (&update.policies, None),
        Command::CreateJob(add) => (&add.options.thread.policies, Some(&add.options.thread)),
        Command::ImportJobs(add) => (&add.options.thread.policies, Some(&add.options.thread)),
        Command::AddSchedule(add) if !matches!(add.what, ScheduleWhat::Send { .. }) => {
            (&add.options.thread.policies, Some(&add.options.thread))
        }
        _ => (&None, None),
    };
    let rules = policies.as_ref().and_then(|choice| unused_deny_rules(daemon, choice));
    let starts_work =
        job.is_some() || matches!(command, Command::CreateThread(_) | Command::Dispatch(_));
    let stale = if starts_work { daemon.plugins.stale_policies() } else { Vec::new() };
    rules.into_iter().chain(job.and_then(waits_for_a_person)).chain(stale).collect()
}

fn unused_deny_rules(daemon: &Daemon, choice: &PolicyChoice) -> Option<String> {
    let chain = choice.approval.as_deref().filter(|chain| !chain.is_empty())?;
    daemon.plugins.config().unused_deny_rules(chain)
}

fn waits_for_a_person(thread: &CreateThread) -> Option<String> {
    let mode = thread.runtime_mode.unwrap_or_default();
    let waits = mode != RuntimeMode::FullAccess && thread.decline_after_ms.unwrap_or(0) == 0;
    waits.then(|| {
        format!(
            "in {mode}, a job waits for a person at each command that no rule allows: to leave it \
             unattended, give --decline-after 10m or --mode full-access"
        )
    })
}
