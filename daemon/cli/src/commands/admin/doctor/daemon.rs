//! The checks that only the daemon can make.

use std::collections::BTreeSet;

use rouse_api::LOCAL_HOST;
use rouse_api::method::{
    CheckHost, CheckProvider, GetStatus, ListHosts, ListPlugins, ListProviders, Provider,
    ServerStatus,
};
use rouse_client::{Connection, Home};

use super::finding::{Finding, Level};
use crate::exit::RESTART_HINT;
use crate::input;
use crate::output::text::plural;
use crate::output::time::clock;

const MAX_PARALLEL_CHECKS: usize = 4;

pub struct Daemon {
    connection: Connection,
    pub status: ServerStatus,
}

/// Connects, and starts the daemon if it isn't running.
pub fn connect(home: &Home) -> (Option<Daemon>, Finding) {
    let mut mismatch = None;
    let connected = Connection::open(home).and_then(|mut connection| {
        mismatch = connection.daemon().version_mismatch();
        Ok(Daemon { status: connection.call(&GetStatus {})?, connection })
    });
    let connected = connected.map_err(anyhow::Error::from);
    let finding = match (&connected, mismatch) {
        (_, Some(mismatch)) => Level::Problem.of("daemon", mismatch.to_string()).hint(RESTART_HINT),
        (Ok(Daemon { status, .. }), _) => {
            Level::Ok.of("daemon", format!("version {}, process {}", status.version, status.pid))
        }
        (Err(error), _) => {
            let finding = Finding::from_error("daemon", error);
            // A hint to run `rouse doctor` is useless in its own output.
            match finding.hint.as_ref().is_none_or(|hint| hint.contains("rouse doctor")) {
                true => finding.hint("`rouse daemon log` may say more"),
                false => finding,
            }
        }
    };
    (connected.ok(), finding)
}

impl Daemon {
    pub fn plugins(&mut self) -> Vec<Finding> {
        let mut plugins = match self.connection.call(&ListPlugins {}) {
            Ok(listing) => listing.plugins,
            Err(error) => return vec![Finding::from_error("plugins", &error.into())],
        };
        let warnings: BTreeSet<String> = (plugins.iter())
            .flat_map(|it| it.warnings.iter().map(|warning| format!("{}: {warning}", it.name)))
            .collect();
        // A file is listed once for each kind that it serves as.
        plugins.dedup_by(|a, b| (&a.name, &a.path, &a.error) == (&b.name, &b.path, &b.error));
        let loaded = plugins.iter().filter(|plugin| plugin.hash.is_some()).count();
        let faults = plugins.into_iter().filter_map(|plugin| {
            let finding =
                Level::Problem.of("plugins", format!("{}: {}", plugin.name, plugin.error?));
            Some(Finding {
                hint: plugin.path.map(|path| format!("fix or remove {path}")),
                ..finding
            })
        });
        let mut findings: Vec<_> = faults.collect();
        if findings.is_empty() {
            findings.push(Level::Ok.of("plugins", plural(loaded as u64, "plugin") + " ready"));
        }
        findings.extend(warnings.into_iter().map(|warning| Level::Warning.of("plugins", warning)));
        findings
    }

    pub fn hosts(&mut self) -> Vec<Finding> {
        // A daemon of 0.1 has no such method, and no hosts.
        let hosts = self.connection.call(&ListHosts {}).map(|it| it.hosts).unwrap_or_default();
        let check = |name: String| match self.connection.call(&CheckHost { name: name.clone() }) {
            Ok(result) => Vec::from_iter(result.checks.into_iter().map(|found| Finding {
                check: format!("{name}: {}", found.check),
                ..found.into()
            })),
            Err(error) => vec![Finding::from_error(&name, &error.into())],
        };
        hosts.into_iter().map(|it| it.name).filter(|it| it != LOCAL_HOST).flat_map(check).collect()
    }

    pub fn agents(&mut self, home: &Home) -> Vec<Finding> {
        let mut agents = match self.connection.call(&ListProviders { path: input::path() }) {
            Ok(listing) => listing.providers,
            Err(error) => return vec![Finding::from_error("agents", &error.into())],
        };
        agents.retain(|provider| !provider.command.is_empty());
        if agents.is_empty() {
            let hint = format!("install one, or name it in {}", home.config_file().display());
            return vec![Level::Problem.of("agents", "none was found on the PATH").hint(hint)];
        }
        let check_in_parallel = |agents: &[Provider]| {
            std::thread::scope(|scope| {
                let checks: Vec<_> =
                    agents.iter().map(|a| scope.spawn(|| handshake(home, a))).collect();
                checks.into_iter().filter_map(|check| check.join().ok()).collect::<Vec<_>>()
            })
        };
        let checks = agents.chunks(MAX_PARALLEL_CHECKS).flat_map(check_in_parallel);
        checks.chain(agents.iter().flat_map(holds)).collect()
    }
}

fn holds(agent: &Provider) -> impl Iterator<Item = Finding> {
    agent.holds.iter().map(|hold| {
        let what = hold.model.as_ref().map_or("it".into(), |model| format!("its model {model}"));
        let until = hold.until.map_or("a thread is resumed".into(), clock);
        Level::Warning
            .of(&agent.name, format!("{what} is held at a usage limit until {until}"))
            .hint("`rouse set THREAD --agent OTHER` moves a thread, and `rouse resume THREAD` tries now")
    })
}

fn handshake(home: &Home, agent: &Provider) -> Finding {
    let check = Connection::open(home).and_then(|mut daemon| {
        let (name, env) = (agent.name.clone(), daemon.caller_env());
        daemon.call(&CheckProvider { name, path: input::path(), env })
    });
    let check = match check {
        Ok(check) => check,
        Err(error) => return Finding::from_error(&agent.name, &error.into()),
    };
    let version = check.version.map_or("version unknown".into(), |v| format!("version {v}"));
    match check.failure {
        None => Level::Ok.of(&agent.name, format!("{version}, and its handshake works")),
        Some(failure) => Level::Problem
            .of(&agent.name, failure.message)
            .hint(format!("try it by hand: `{}`", agent.command.join(" "))),
    }
}
