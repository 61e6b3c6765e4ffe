//! What a pod's status means for its worktree, in the cluster's own words.

use std::time::Duration;

use serde_json::Value;

use super::manifest;

/// Why a container waits, where waiting longer won't help.
const BROKEN: [&str; 5] = [
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ImagePullBackOff",
    "InvalidImageName",
];
const REASON_BYTES: usize = 1000;

#[derive(Debug, PartialEq)]
pub enum State {
    Starting(String),
    Running,
    /// It never ran, and never will.
    Broken(String),
    /// It was evicted or deleted, or its command ended.
    Ended(String),
}

impl State {
    pub fn of(pod: &Value) -> Self {
        let status = &pod["status"];
        let condition = |kind: &str| list(&status["conditions"]).find(|it| it["type"] == kind);
        let own =
            list(&status["containerStatuses"]).find(|it| it["name"] == manifest::container(pod));
        let own = own.map_or(&Value::Null, |container| &container["state"]);
        let disruption = condition("DisruptionTarget").and_then(reason);
        if !pod["metadata"]["deletionTimestamp"].is_null() {
            return Self::Ended(disruption.unwrap_or("it was deleted".into()));
        }
        let inits = || list(&status["initContainerStatuses"]).map(|it| &it["state"]);
        let (exit, has_ended) =
            (&own["terminated"], matches!(status["phase"].as_str(), Some("Failed" | "Succeeded")));
        if has_ended || exit.is_object() {
            if let Some(why) = reason(status).or(disruption) {
                return Self::Ended(why);
            }
            let failed_init =
                inits().map(|it| &it["terminated"]).find(|it| it["exitCode"].as_i64() > Some(0));
            let cannot_run =
                matches!(exit["reason"].as_str(), Some("StartError" | "ContainerCannotRun"));
            return match failed_init.or(cannot_run.then_some(exit)) {
                Some(exit) => Self::Broken(exit_reason(exit)),
                None => Self::Ended(exit_reason(exit)),
            };
        } else if own["running"].is_object() {
            return Self::Running;
        }
        let waits = Vec::from_iter(inits().chain([own]).map(|state| &state["waiting"]));
        let broken = waits.iter().find(|wait| BROKEN.iter().any(|known| wait["reason"] == *known));
        if let Some(why) = broken.copied().and_then(reason) {
            return Self::Broken(why);
        }
        let why = waits.into_iter().chain(condition("PodScheduled")).find_map(reason);
        Self::Starting(why.unwrap_or("no node has started it yet".into()))
    }
}

/// The time since the pod was made.
pub fn age(pod: &Value) -> Duration {
    let made = pod["metadata"]["creationTimestamp"].as_str().and_then(|it| it.parse().ok());
    let age = made.map(|made| jiff::Timestamp::now().duration_since(made));
    age.and_then(|age| age.try_into().ok()).unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// "REASON: MESSAGE", from a status, a condition or a container's state.
fn reason(value: &Value) -> Option<String> {
    let parts = Vec::from_iter(["reason", "message"].iter().filter_map(|key| value[key].as_str()));
    let text = crate::plain(&parts.join(": "), REASON_BYTES).replace('\n', " ");
    Some(text.trim_end_matches('.').to_owned()).filter(|text| !text.is_empty())
}

fn exit_reason(exit: &Value) -> String {
    let code = exit["exitCode"].as_i64().map(|code| format!("exit status {code}"));
    let parts = Vec::from_iter(reason(exit).into_iter().chain(code));
    if parts.is_empty() { "the cluster gives no reason".into() } else { parts.join(", ") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_status_is_read_as_a_kubelet_writes_it() {
        let own = |phase: &str, state: Value| json!({"phase": phase, "containerStatuses": [{"name": "", "state": state}]});
        let init = json!([{"state": {"terminated": {"reason": "Error", "exitCode": 2}}}]);
        for (status, expected) in [
            (own("Running", json!({"running": {}})), State::Running),
            (
                own(
                    "Pending",
                    json!({"waiting": {"reason": "ErrImagePull", "message": "timeout"}}),
                ),
                State::Starting("ErrImagePull: timeout".into()),
            ),
            (
                own(
                    "Failed",
                    json!({"terminated": {"reason": "StartError", "message": "no sh", "exitCode": 128}}),
                ),
                State::Broken("StartError: no sh, exit status 128".into()),
            ),
            (
                own("Running", json!({"terminated": {"reason": "OOMKilled", "exitCode": 137}})),
                State::Ended("OOMKilled, exit status 137".into()),
            ),
            (
                json!({"phase": "Failed", "reason": "Evicted", "message": "Low on memory."}),
                State::Ended("Evicted: Low on memory".into()),
            ),
            (
                json!({"phase": "Failed", "initContainerStatuses": init}),
                State::Broken("Error, exit status 2".into()),
            ),
            (json!(7), State::Starting("no node has started it yet".into())),
        ] {
            assert_eq!(State::of(&json!({"status": status})), expected);
        }
    }
}
