//! A worktree's pod: its name, its labels and its command.

use serde_json::{Value, json};

use super::Pods;
use crate::Place;

pub const DAEMON_LABEL: &str = "rouse/daemon";
const HOST: &str = "rouse/host";
const WORKTREE: &str = "rouse/worktree";
/// An admission webhook may put its own container first.
const CONTAINER: &str = "kubectl.kubernetes.io/default-container";

/// Takes the daemon's id, a period in seconds, and how many of those may pass with no link. Rouse
/// makes the file again at each heartbeat. A first process ignores SIGTERM unless it has a trap.
const KEEP_ALIVE: &str = r#"trap 'exit 0' TERM
alive="${XDG_STATE_HOME:-$HOME/.local/state}/rouse-host/$1/alive"
quiet=0
while [ "$quiet" -lt "$3" ]; do
    sleep "$2" & wait $!
    if [ -e "$alive" ]; then rm -f "$alive"; quiet=0; else quiet=$((quiet + 1)); fi
done"#;
/// A pod waits this long at least, which is several heartbeats.
const MIN_PATIENCE_SECONDS: u64 = 30;
const PERIODS: u64 = 10;

/// It is the same each time, so a `create` whose answer was lost makes no second pod.
pub fn name(daemon_id: &str, Place { host, worktree }: &Place) -> String {
    let hash = blake3::hash(json!([daemon_id, host, worktree]).to_string().as_bytes());
    format!("rouse-{}", &hash.to_hex()[..16])
}

pub fn place(pod: &Value) -> Option<Place> {
    let note = |key: &str| pod["metadata"]["annotations"][key].as_str().map(String::from);
    Some(Place { host: note(HOST)?, worktree: Some(note(WORKTREE)?) })
}

pub fn container(pod: &Value) -> &str {
    pod["metadata"]["annotations"][CONTAINER].as_str().unwrap_or_default()
}

/// Makes `template` the pod of `place`. An error is a clause about the template.
pub fn pod(pods: &Pods, place: &Place, mut template: Value) -> Result<Value, &'static str> {
    if template["kind"] != "Pod" {
        return Err("is not of the kind Pod");
    }
    let spec = object(&mut template["spec"])?;
    spec["restartPolicy"] = "Never".into();
    set_default(&mut spec["automountServiceAccountToken"], false.into());
    set_default(&mut spec["terminationGracePeriodSeconds"], 5.into());
    set_default(&mut spec["containers"], json!([{}]));
    let container = object(spec["containers"].get_mut(0).ok_or("has no container")?)?;
    set_default(&mut container["name"], "agent".into());
    if let Some(image) = &pods.settings.image {
        container["image"] = image.as_str().into();
    }
    // It outlasts the lease, so that a daemon which comes back late can still fetch the work.
    let patience = (pods.lost_after_ms / 500).max(MIN_PATIENCE_SECONDS);
    let period = (patience / PERIODS).min(60);
    // Kubernetes reads `$(NAME)` as a variable, and `$$` as one dollar sign.
    let (script, count) = (KEEP_ALIVE.replace("$(", "$$("), patience.div_ceil(period));
    container["command"] = json!(["sh", "-c", script, "sh"]);
    container["args"] = json!([pods.daemon_id, period.to_string(), count.to_string()]);
    let container = container["name"].clone();

    let metadata = object(&mut template["metadata"])?;
    metadata["name"] = name(&pods.daemon_id, place).into();
    // Every other call goes to the host's namespace.
    metadata["namespace"] = Value::Null;
    let labels = object(&mut metadata["labels"])?;
    labels["app.kubernetes.io/managed-by"] = "rouse".into();
    labels[DAEMON_LABEL] = pods.daemon_id.as_str().into();
    let notes = object(&mut metadata["annotations"])?;
    notes[HOST] = place.host.as_str().into();
    notes[WORKTREE] = place.worktree.clone().unwrap_or_default().into();
    notes[CONTAINER] = container;
    Ok(template)
}

/// Indexing anything but a map with a key would panic.
fn object(value: &mut Value) -> Result<&mut Value, &'static str> {
    set_default(value, json!({}));
    if value.is_object() { Ok(value) } else { Err("has a list or a text where a pod has a map") }
}

fn set_default(value: &mut Value, default: Value) {
    if value.is_null() {
        *value = default;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pods() -> Pods {
        Pods::new(&Default::default(), &Default::default(), "0123")
    }

    fn some_place() -> Place {
        Place { host: "cluster".into(), worktree: Some("1-2-0".into()) }
    }

    #[test]
    fn a_template_of_any_shape_gives_a_pod_or_an_error() {
        let odd = [json!(1), json!("x"), json!([]), json!([1])];
        for value in odd {
            for template in [
                value.clone(),
                json!({"kind": "Pod", "spec": value}),
                json!({"kind": "Pod", "spec": {"containers": value}}),
                json!({"kind": "Pod", "metadata": {"labels": value}}),
            ] {
                assert!(pod(&pods(), &some_place(), template.clone()).is_err(), "{template}");
            }
        }
        let made = pod(&pods(), &some_place(), json!({"kind": "Pod"})).unwrap();
        assert_eq!((place(&made), container(&made)), (Some(some_place()), "agent"));
    }

    #[test]
    fn a_pods_command_lasts_while_there_are_heartbeats_and_then_ends() {
        let home = tempfile::tempdir().unwrap();
        // In place of waiting, each period counts itself. The first three have a heartbeat.
        let sleep = r#"d="$HOME/.local/state/rouse-host/0123"; mkdir -p "$d"
            sleep() { echo; echo >>~/n; [ $(wc -l <~/n) -gt 3 ] || touch "$d/alive"; }"#;
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("{sleep}\n{KEEP_ALIVE}"), "sh", "0123", "60", "2"]);
        let output = shell.env("HOME", home.path()).env_remove("XDG_STATE_HOME").output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(0), 5));
    }
}
