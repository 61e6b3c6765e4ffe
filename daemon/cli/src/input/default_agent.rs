//! The agent of a thread or a job for which none was named.

use anyhow::bail;
use rouse_api::method::{ListProviders, Providers};
use rouse_api::{Accepted, Command, CreateThread, RefusalCode};
use rouse_client::Connection;

use crate::exit::Exit;

/// Sends the command that `command` makes of `thread`. If that names no agent, the daemon takes the
/// project's. If the project has none either, the only one that is installed is tried.
pub fn with_an_agent(
    connection: &mut Connection,
    mut thread: CreateThread,
    command: impl Fn(CreateThread) -> Command,
) -> anyhow::Result<Accepted> {
    let is_unnamed = thread.model_selection.instance_id.is_empty();
    match connection.command_as_caller(command(thread.clone())) {
        Err(error) if is_unnamed && error.is_refusal(RefusalCode::ProviderNotFound) => {
            thread.model_selection.instance_id = only_agent(connection)?;
            Ok(connection.command_as_caller(command(thread))?)
        }
        result => Ok(result?),
    }
}

/// The names of the providers that run a program.
pub fn installed_agents(listing: Providers) -> Vec<String> {
    let real = listing.providers.into_iter().filter(|provider| !provider.command.is_empty());
    real.map(|provider| provider.name).collect()
}

fn only_agent(connection: &mut Connection) -> anyhow::Result<String> {
    let mut names = installed_agents(connection.call(&ListProviders { path: super::path() })?);
    match names.len() {
        1 => Ok(names.remove(0)),
        0 => bail!(
            Exit::Refused
                .because("no agent was found on the PATH or in the config")
                .hint("install one, or try Rouse for free with `--agent replay`")
        ),
        _ => bail!(
            Exit::Usage
                .because(format!("there are several agents: {}", names.join(", ")))
                .hint("choose one with --agent, or set ROUSE_AGENT")
        ),
    }
}
