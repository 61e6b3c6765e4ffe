//! The real agents in a pod, on the mock model.

use rouse_api::JobState::Landed;
use serde_json::json;

use crate::agents::{CLAUDE, CODEX, Lab};
use crate::harness::{ROUSE, until};

fn lands_a_job_across_a_restart(agent: &str) {
    let lab = Lab::unstarted(&[agent]);
    // The template stands in for an image that has the agent and its settings.
    let command = lab.program("true");
    let Some(namespace) = lab.namespace() else { return };
    let variables =
        command.get_envs().filter_map(|(name, value)| name.to_str().zip(value?.to_str()));
    let path = format!("{}:{}", lab.bin().display(), namespace.programs().display());
    let codex_home = lab.root().join(".codex").display().to_string();
    let variables = variables.filter(|(name, _)| !["HOME", "PATH", "ROUSE_HOME"].contains(name));
    let variables = variables.chain([("PATH", &*path), ("CODEX_HOME", &codex_home)]);
    let env = Vec::from_iter(variables.map(|(name, value)| json!({"name": name, "value": value})));
    let spec = json!({"containers": [{"image": "example/agents:1", "env": env}]});
    lab.save("pod.json", json!({"apiVersion": "v1", "kind": "Pod", "spec": spec}).to_string());
    let host = format!(
        "[hosts.cluster]\nprogram = {}\nkubernetes = {{ namespace = '{}', template = 'pod.json' }}",
        json!(ROUSE),
        namespace.name
    );
    let backlog = lab.backlog("", &format!("mode = 'full-access'\nhosts = ['cluster']\n{host}"));

    let prompt = "% run echo $STAND_IN_POD >>made\n% wait restart\n% say Done.";
    // The gate would ask about a file that the check names.
    let check = r#"test "$(cat mad?)" = "${STAND_IN_POD:?}""#;
    lab.cli(&["job", "add", prompt, "--name", "one", "--agent", agent, "--check", check]).ok();
    lab.await_gate("restart");
    lab.run("daemon restart").ok();
    lab.model.open("restart");
    assert_eq!(backlog.await_job("one", Landed).fixes, 0);
    assert_eq!(backlog.repo.read("made").unwrap().lines().count(), 1);
    until("the pod to go", || namespace.names().is_empty());
}

#[test]
fn codex_lands_a_job() {
    lands_a_job_across_a_restart(CODEX);
}

#[test]
fn claude_lands_a_job() {
    lands_a_job_across_a_restart(CLAUDE);
}
