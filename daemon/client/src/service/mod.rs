//! The daemon as a user's service, under systemd or launchd.

mod unit;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use etcetera::BaseStrategy;
use rouse_os::home::Home;

use self::unit::{LAUNCHD_LABEL, Unit};
use crate::subprocess::{self, RunError};

const SYSTEMD_UNIT: &str = "rouse.service";
const BOOTSTRAP_ATTEMPTS: u32 = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    /// This system's service manager.
    pub const NATIVE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };
}

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error("can't find your home directory: {0}")]
    NoHomeDir(etcetera::HomeDirError),
    #[error("can't find this program's file: {0}")]
    NoExecutable(io::Error),
    #[error("{} is not UTF-8", .0.display())]
    NotUtf8(OsString),
    #[error("can't write {file}: {cause}")]
    Write { file: PathBuf, cause: io::Error },
    #[error("can't remove {file}: {cause}")]
    Remove { file: PathBuf, cause: io::Error },
    /// The service manager failed, and the previous file was put back.
    #[error("can't install the service: {0}")]
    Register(RunError),
    /// The file was removed, but the service manager failed.
    #[error(transparent)]
    Unregister(RunError),
}

#[derive(Debug)]
pub struct Service {
    manager: Manager,
    file: PathBuf,
}

impl Service {
    /// The user's service under `manager`, whether or not it is installed.
    pub fn new(manager: Manager) -> Result<Self, ServiceError> {
        let xdg = etcetera::base_strategy::Xdg::new().map_err(ServiceError::NoHomeDir)?;
        let file = match manager {
            Manager::Systemd => xdg.config_dir().join("systemd/user").join(SYSTEMD_UNIT),
            Manager::Launchd => {
                xdg.home_dir().join(format!("Library/LaunchAgents/{LAUNCHD_LABEL}.plist"))
            }
        };
        Ok(Self { manager, file })
    }

    /// The service, if Rouse installed it for this home.
    pub fn installed(home: &Home) -> Option<Self> {
        let service = Self::new(Manager::NATIVE).ok()?;
        fs::read_to_string(&service.file).ok()?.contains(&marker(home)).then_some(service)
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// Whether the service starts this executable, and not another copy.
    pub fn runs_this_executable(&self, home: &Home) -> bool {
        let command = |text: String| match self.manager {
            Manager::Systemd => unit::systemd_command(&text),
            Manager::Launchd => unit::launchd_command(&text),
        };
        let installed = fs::read_to_string(&self.file).ok();
        installed.and_then(command) == self.render(home).ok().and_then(command)
    }

    /// Returns when systemd's daemon is ready, or launchd's has been launched.
    pub fn start(&self) -> Result<(), RunError> {
        match self.manager {
            Manager::Systemd => systemctl(&["start", SYSTEMD_UNIT]),
            Manager::Launchd => launchctl(&["kickstart", &launchd_target()]),
        }
    }

    /// Whether the service outlives the user's last session. `None` means unknown.
    pub fn lingers(&self) -> Option<bool> {
        let user = rustix::process::getuid().as_raw().to_string();
        let show = ["show-user", &user, "--property=Linger", "--value"];
        self.query_systemd("loginctl", &show).map(|value| value == "yes")
    }

    /// The id of the service's process, or 0 if it has none. `None` means unknown.
    pub fn pid(&self) -> Option<u32> {
        let show = ["--user", "show", SYSTEMD_UNIT, "--property=MainPID", "--value"];
        self.query_systemd("systemctl", &show)?.parse().ok()
    }

    fn query_systemd(&self, program: &str, args: &[&str]) -> Option<String> {
        (self.manager == Manager::Systemd).then(|| subprocess::run(program, args))?.ok()
    }

    /// The text of a service file that runs this executable in `home`.
    pub fn render(&self, home: &Home) -> Result<String, ServiceError> {
        let utf8 = |value: OsString| value.into_string().map_err(ServiceError::NotUtf8);
        let mut environment = Vec::new();
        let xdg_variables = match rouse_home(home) {
            Some(root) => {
                environment.push(("ROUSE_HOME", utf8(root.into())?));
                [].as_slice()
            }
            None => &["XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"],
        };
        // No other variable is copied, since the others may hold keys.
        for &name in xdg_variables.iter().chain(&["PATH"]) {
            environment.extend(env::var_os(name).map(utf8).transpose()?.map(|value| (name, value)));
        }
        let unit = Unit { program: utf8(executable()?.into())?, environment, marker: marker(home) };
        Ok(match self.manager {
            Manager::Systemd => unit.systemd(),
            Manager::Launchd => unit.launchd(),
        })
    }

    /// Writes the service file and registers it with the manager, without starting it.
    pub fn install(&self, text: &str) -> Result<(), ServiceError> {
        let write_error = |cause| ServiceError::Write { file: self.file.clone(), cause };
        let previous = fs::read(&self.file).ok();
        let folder = self.file.parent().expect("the file is in a folder");
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(&self.file, text))
            .map_err(write_error)?;
        let registered = match self.manager {
            Manager::Systemd => systemctl(&["daemon-reload"])
                .and_then(|()| systemctl(&["enable", SYSTEMD_UNIT]))
                // The service may be running for another home, or be waiting to restart.
                .and_then(|()| systemctl(&["stop", SYSTEMD_UNIT])),
            Manager::Launchd => {
                // This fails if the service was not loaded.
                let _ = launchctl(&["bootout", &launchd_target()]);
                self.bootstrap()
            }
        };
        let Err(error) = registered else { return Ok(()) };
        previous
            .map_or_else(|| fs::remove_file(&self.file), |text| fs::write(&self.file, text))
            .map_err(write_error)?;
        Err(ServiceError::Register(error))
    }

    /// Loads the service into launchd, which refuses until a `bootout` has taken effect.
    fn bootstrap(&self) -> Result<(), RunError> {
        let load = || launchctl(&["bootstrap", &launchd_domain(), &self.file.to_string_lossy()]);
        for _ in 1..BOOTSTRAP_ATTEMPTS {
            if load().is_ok() {
                return Ok(());
            }
            std::thread::sleep(std::time::Duration::from_millis(500));
        }
        load()
    }

    /// Stops the service, and removes its file even if the manager fails.
    pub fn uninstall(&self) -> Result<(), ServiceError> {
        let stopped = match self.manager {
            Manager::Systemd => systemctl(&["disable", "--now", SYSTEMD_UNIT]),
            Manager::Launchd => launchctl(&["bootout", &launchd_target()]),
        };
        fs::remove_file(&self.file)
            .map_err(|cause| ServiceError::Remove { file: self.file.clone(), cause })?;
        let reloaded = stopped.and_then(|()| match self.manager {
            Manager::Systemd => systemctl(&["daemon-reload"]),
            Manager::Launchd => Ok(()),
        });
        reloaded.map_err(ServiceError::Unregister)
    }
}

/// The value of `ROUSE_HOME` that gives this home. `None` if the home follows XDG.
pub fn rouse_home(home: &Home) -> Option<PathBuf> {
    let root = home.cache().parent()?;
    (Home::at(root).store() == home.store()).then(|| root.into())
}

/// Prefers this executable's link on the PATH, since a package manager moves the link's target at
/// each upgrade.
fn executable() -> Result<PathBuf, ServiceError> {
    let program = env::current_exe().map_err(ServiceError::NoExecutable)?;
    let is_this =
        |link: &PathBuf| link.is_absolute() && link.canonicalize().is_ok_and(|to| to == program);
    Ok(which::which("rouse").ok().filter(is_this).unwrap_or(program))
}

/// The comment by which an installed file is recognised. Files on users' disks depend on its text.
fn marker(home: &Home) -> String {
    let hash = blake3::hash(home.store().as_os_str().as_encoded_bytes()).to_hex();
    format!("Written by `rouse daemon install`, for the home {}.", &hash[..16])
}

fn systemctl(args: &[&str]) -> Result<(), RunError> {
    subprocess::run("systemctl", &[&["--user"], args].concat()).map(drop)
}

fn launchctl(args: &[&str]) -> Result<(), RunError> {
    subprocess::run("launchctl", args).map(drop)
}

fn launchd_domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn launchd_target() -> String {
    format!("{}/{LAUNCHD_LABEL}", launchd_domain())
}
