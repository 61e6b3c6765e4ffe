//! `rouse daemon install` and `uninstall`.

use anyhow::bail;
use rouse_api::method::{Done, GetStatus};
use rouse_client::launch;
use rouse_client::service::Service;
use rouse_client::service::{Manager, ServiceError};

use crate::context::Context;
use crate::exit::{DOCTOR_HINT, Exit, Outcome};
use crate::output::out;

pub const LINGER_HINT: &str = "keep it running with `loginctl enable-linger`";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum ManagerArg {
    Systemd,
    Launchd,
}

#[derive(Debug, clap::Args)]
pub struct Install {
    /// Only print the service's file
    #[arg(long)]
    print: bool,
    /// With --print: whose file, if not this system's
    #[arg(long, requires = "print")]
    manager: Option<ManagerArg>,
    /// Replace a service that was made by hand, or for another home
    #[arg(long, conflicts_with = "print")]
    force: bool,
}

impl Install {
    pub fn run(self, cx: &Context) -> Outcome {
        let service = Service::new(match self.manager {
            Some(ManagerArg::Systemd) => Manager::Systemd,
            Some(ManagerArg::Launchd) => Manager::Launchd,
            None => Manager::NATIVE,
        })?;
        let text = service.render(&cx.home)?;
        if self.print {
            match cx.json {
                true => out::json(&serde_json::json!({ "path": service.file(), "text": text }))?,
                false => out::exact(text.as_bytes())?,
            }
            return Ok(Exit::Done);
        }
        let file = service.file().display();
        if service.file().exists() && !self.force && Service::installed(&cx.home).is_none() {
            bail!(
                Exit::Refused
                    .because(format!("{file} was made by hand, or for another home"))
                    .hint("replace it with --force")
            );
        }
        super::check_restartable(cx)?;
        service.install(&text)?;
        // A daemon that a command started holds the lock that the service's daemon needs.
        launch::stop(&cx.home)?;
        service.start().map_err(|error| {
            Exit::Unreachable
                .because(format!("{file} is installed, but did not start: {error}"))
                .hint(DOCTOR_HINT)
        })?;
        let status = cx.connect()?.call(&GetStatus {})?;
        if service.lingers() == Some(false) {
            out::warn("lingering is off, so the daemon stops when you log out");
            out::hint(Some(LINGER_HINT));
        }
        cx.done(&status, &format!("Installed {file}. The daemon is process {}.", status.pid))
    }
}

pub fn uninstall(cx: &Context) -> Outcome {
    let Some(service) = Service::installed(&cx.home) else {
        return cx.done(&Done {}, "No service is installed for this home.");
    };
    match service.uninstall() {
        Err(error @ ServiceError::Unregister(_)) => out::warn(&error.to_string()),
        result => result?,
    }
    cx.done(&Done {}, &format!("Removed {}.", service.file().display()))
}
