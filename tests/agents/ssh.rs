//! Codex and Claude Code on a host behind a real OpenSSH server.

use std::fs;
use std::os::unix::fs::symlink;

use rouse_api::JobState::Landed;

use super::{CLAUDE, CODEX, Lab};
use crate::harness::Sshd;

#[test]
fn each_agent_lands_a_job_over_ssh_across_a_restart() {
    let lab = Lab::unstarted(&[CODEX, CLAUDE]);
    let Some(mut sshd) = lab.sshd() else { return };
    // The agents, their settings and their keys move to the host.
    for (agent, packages) in [(CODEX, "@openai"), (CLAUDE, "@anthropic-ai")] {
        let program = lab.bin().join(agent).canonicalize().unwrap();
        let folder = program.ancestors().find(|it| it.ends_with(packages)).unwrap();
        fs::create_dir_all(sshd.path("node_modules")).unwrap();
        let shared = format!("node_modules/{packages}");
        sshd.share(folder, &shared);
        let link = sshd.path("bin").join(agent);
        [&link, &lab.bin().join(agent)].into_iter().for_each(|it| fs::remove_file(it).unwrap());
        symlink(sshd.path(&shared).join(program.strip_prefix(folder).unwrap()), link).unwrap();
    }
    fs::create_dir(sshd.home().join(".codex")).unwrap();
    fs::copy(lab.root().join(".codex/config.toml"), sshd.home().join(".codex/config.toml"))
        .unwrap();
    fs::create_dir(sshd.home().join("tmp")).unwrap();
    let paths = [("TMPDIR", sshd.home().join("tmp")), ("SHELL", sshd.path("bin/bash"))];
    let mut variables =
        paths.map(|(name, path)| (name.into(), path.display().to_string())).to_vec();
    for (name, value) in lab.program("env").get_envs() {
        let (name, value) = (name.to_str().unwrap(), value.unwrap().to_str().unwrap());
        if !value.starts_with('/') {
            variables.push((name.into(), value.into()));
        }
    }
    sshd.start(&variables);
    symlink(sshd.home().join("passed"), lab.root().join("passed")).unwrap();
    let backlog =
        lab.backlog("true", &format!("mode = 'full-access'\nhosts = ['box']\n{}", Sshd::TABLE));

    let unknown = lab.run("host check box");
    assert!(unknown.stdout.contains("Host key verification failed"), "{unknown:?}");
    sshd.trust();
    let known = lab.run("host check box").ok();
    assert!(known.contains("found claude, codex"), "{known}");

    for agent in [CODEX, CLAUDE] {
        let prompt = format!(
            "% run echo $HOME >{agent}\n% wait {agent}\n% call capabilities {{}}\n% run echo after >>{agent}\n% say Done."
        );
        lab.cli(&["job", "add", &prompt, "--name", agent, "--agent", agent]).ok();
    }
    [CODEX, CLAUDE].into_iter().for_each(|agent| lab.await_gate(agent));
    lab.run("daemon restart").ok();
    for agent in [CODEX, CLAUDE] {
        let thread = lab.find(agent);
        lab.model.open(agent);
        backlog.await_job(agent, Landed);
        assert_eq!(
            backlog.repo.read(agent).unwrap(),
            format!("{}\nafter\n", sshd.home().display())
        );
        assert_eq!(thread.runs()[0].attempts().len(), 1);
    }
    assert_eq!(backlog.landed("main"), [CODEX, CLAUDE]);
}
