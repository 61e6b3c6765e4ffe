//! The daemon as a user's service, under systemd or launchd.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context as _, bail};
use etcetera::BaseStrategy;
use rouse_protocol::method::{Done, GetStatus};

use super::unit::{LAUNCHD_LABEL, Unit};
use crate::{Context, Exit, Outcome, launch, out, program};
use rouse_os::home::Home;

const SYSTEMD_UNIT: &str = "rouse.service";

pub const LINGER_HINT: &str = "keep it running with `loginctl enable-linger`";

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
}

const NATIVE: Manager = if cfg!(target_os = "macos") { Manager::Launchd } else { Manager::Systemd };

#[derive(Debug, clap::Args)]
pub struct Install {
    /// Only print the service's file
    #[arg(long)]
    print: bool,
    /// With --print: whose file, if not this system's
    #[arg(long, requires = "print")]
    manager: Option<Manager>,
    /// Replace a service that was made by hand, or for another home
    #[arg(long, conflicts_with = "print")]
    force: bool,
}

impl Install {
    pub fn run(self, cx: &Context) -> Outcome {
        let service = Service::of(self.manager.unwrap_or(NATIVE))?;
        let text = service.text(&cx.home)?;
        if self.print {
            match cx.json {
                true => out::json(&serde_json::json!({ "path": service.file, "text": text }))?,
                false => out::exact(text.as_bytes())?,
            }
            return Ok(Exit::Done);
        }
        let file = service.file.display();
        if service.file.exists() && !self.force && Service::installed(&cx.home).is_none() {
            bail!(
                Exit::Refused
                    .because(format!("{file} was made by hand, or for another home"))
                    .hint("replace it with --force")
            );
        }
        service.register(&text)?;
        // A daemon that a command started would keep the service's from its files.
        super::stop(&cx.home)?;
        service.start().map_err(|error| {
            Exit::Unreachable
                .because(format!("{file} is installed, but did not start: {error:#}"))
                .hint("`rouse doctor` looks for the cause")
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
    service.remove()?;
    cx.done(&Done {}, &format!("Removed {}.", service.file.display()))
}

#[derive(Debug)]
pub struct Service {
    manager: Manager,
    pub file: PathBuf,
}

impl Service {
    fn of(manager: Manager) -> anyhow::Result<Self> {
        let xdg = etcetera::base_strategy::Xdg::new().context("can't find your home directory")?;
        let file = match manager {
            Manager::Systemd => xdg.config_dir().join("systemd/user").join(SYSTEMD_UNIT),
            Manager::Launchd => {
                xdg.home_dir().join(format!("Library/LaunchAgents/{LAUNCHD_LABEL}.plist"))
            }
        };
        Ok(Self { manager, file })
    }

    /// The service that was installed for this very home.
    pub fn installed(home: &Home) -> Option<Self> {
        let service = Self::of(NATIVE).ok()?;
        fs::read_to_string(&service.file).ok()?.contains(&stamp(home)).then_some(service)
    }

    /// Whether its file starts this program, and not one that has since moved.
    pub fn runs_this_program(&self, home: &Home) -> bool {
        let start = |text: String| {
            let mut lines = text.lines();
            lines
                .find(|line| line.contains("ExecStart=") || line.contains("<array>"))
                .map(String::from)
        };
        fs::read_to_string(&self.file).ok().and_then(start) == self.text(home).ok().and_then(start)
    }

    /// Returns when systemd's daemon is ready, or launchd's has been launched.
    pub fn start(&self) -> anyhow::Result<()> {
        match self.manager {
            Manager::Systemd => systemctl(&["start", SYSTEMD_UNIT]),
            Manager::Launchd => launchctl(&["kickstart", &launchd_target()]),
        }
    }

    /// Whether it outlives the user's last session. `None` if we can't tell.
    pub fn lingers(&self) -> Option<bool> {
        let user = rustix::process::getuid().as_raw().to_string();
        let ask =
            || program::run("loginctl", &["show-user", &user, "--property=Linger", "--value"]);
        (self.manager == Manager::Systemd).then(ask)?.ok().map(|answer| answer == "yes")
    }

    /// The process that the manager runs for it. `None` if we can't tell, and 0 for none.
    pub fn pid(&self) -> Option<u32> {
        let show = ["--user", "show", SYSTEMD_UNIT, "--property=MainPID", "--value"];
        let ask = || program::run("systemctl", &show);
        (self.manager == Manager::Systemd).then(ask)?.ok()?.parse().ok()
    }

    fn text(&self, home: &Home) -> anyhow::Result<String> {
        let utf8 = |what: std::ffi::OsString| {
            what.into_string().map_err(|what| anyhow::anyhow!("{} is not UTF-8", what.display()))
        };
        let mut environment = Vec::new();
        let places = match launch::root(home) {
            Some(root) => {
                environment.push(("ROUSE_HOME", utf8(root.into())?));
                [].as_slice()
            }
            None => &["XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"],
        };
        // Nothing else is copied, since the rest may hold keys.
        for &name in places.iter().chain(&["PATH"]) {
            environment.extend(env::var_os(name).map(utf8).transpose()?.map(|value| (name, value)));
        }
        let unit = Unit { program: utf8(this_program()?.into())?, environment, stamp: stamp(home) };
        Ok(match self.manager {
            Manager::Systemd => unit.systemd(),
            Manager::Launchd => unit.launchd(),
        })
    }

    /// Writes the file and tells the manager. If that fails, the file is as it was.
    fn register(&self, text: &str) -> anyhow::Result<()> {
        let before = fs::read(&self.file).ok();
        let folder = self.file.parent().expect("the file is in a folder");
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(&self.file, text))
            .with_context(|| format!("can't write {}", self.file.display()))?;
        let told = match self.manager {
            Manager::Systemd => systemctl(&["daemon-reload"])
                .and_then(|()| systemctl(&["enable", SYSTEMD_UNIT]))
                // It may be running for another home, or be waiting to restart.
                .and_then(|()| systemctl(&["stop", SYSTEMD_UNIT])),
            Manager::Launchd => {
                // This fails unless it was loaded.
                let _ = launchctl(&["bootout", &launchd_target()]);
                launchctl(&["bootstrap", &launchd_domain(), &self.file.to_string_lossy()])
            }
        };
        let Err(error) = told else { return Ok(()) };
        before.map_or_else(|| fs::remove_file(&self.file), |text| fs::write(&self.file, text))?;
        bail!(Exit::Failed.because(format!("can't install the service: {error:#}")).hint(
            "with no service manager, run `rouse daemon start` at boot, as with cron's @reboot"
        ))
    }

    fn remove(&self) -> anyhow::Result<()> {
        let stopped = match self.manager {
            Manager::Systemd => systemctl(&["disable", "--now", SYSTEMD_UNIT]),
            Manager::Launchd => launchctl(&["bootout", &launchd_target()]),
        };
        fs::remove_file(&self.file)
            .with_context(|| format!("can't remove {}", self.file.display()))?;
        let forgotten = stopped.and_then(|()| match self.manager {
            Manager::Systemd => systemctl(&["daemon-reload"]),
            Manager::Launchd => Ok(()),
        });
        if let Err(error) = forgotten {
            out::warn(&format!("{error:#}"));
        }
        Ok(())
    }
}

/// By its link on the PATH if it has one, since a package manager moves the target at each upgrade.
fn this_program() -> anyhow::Result<PathBuf> {
    let program = env::current_exe().context("can't find this program's file")?;
    let is_this =
        |link: &PathBuf| link.is_absolute() && link.canonicalize().is_ok_and(|to| to == program);
    Ok(which::which("rouse").ok().filter(is_this).unwrap_or(program))
}

fn stamp(home: &Home) -> String {
    let hash = blake3::hash(home.store().as_os_str().as_encoded_bytes()).to_hex();
    format!("Written by `rouse daemon install`, for the home {}.", &hash[..16])
}

fn systemctl(args: &[&str]) -> anyhow::Result<()> {
    program::run("systemctl", &[&["--user"], args].concat()).map(drop)
}

fn launchctl(args: &[&str]) -> anyhow::Result<()> {
    program::run("launchctl", args).map(drop)
}

fn launchd_domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn launchd_target() -> String {
    format!("{}/{LAUNCHD_LABEL}", launchd_domain())
}
