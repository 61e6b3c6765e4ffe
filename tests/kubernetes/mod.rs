//! Pods, on a real control plane with a stand-in node.

mod real;

use std::ops::Deref;

use serde_json::json;

use crate::harness::{Namespace, ROUSE, Rouse, Signal, shell_prompt as prompt, until, until_eq};

/// A daemon whose project runs in pods, with the agent `sh`.
struct Pods {
    rouse: Rouse,
    namespace: Namespace,
}

impl Deref for Pods {
    type Target = Rouse;

    fn deref(&self) -> &Rouse {
        &self.rouse
    }
}

impl Pods {
    fn unstarted() -> Option<Self> {
        let rouse = Rouse::unstarted();
        let namespace = rouse.namespace()?;
        rouse.repo(&[("a.txt", "a\n")]);
        Some(Self { rouse, namespace })
    }

    fn start(settings: &str) -> Option<Self> {
        let pods = Self::unstarted()?;
        pods.set_hosts(&pods.host("cluster", settings));
        pods.boot();
        Some(pods)
    }

    /// A host's table. Naming the program spares each pod a copy.
    fn host(&self, name: &str, settings: &str) -> String {
        let namespace = &self.namespace.name;
        format!(
            "[hosts.{name}]\nprogram = {}\nkubernetes = {{ namespace = '{namespace}', {settings} }}\n",
            json!(ROUSE)
        )
    }

    fn set_hosts(&self, hosts: &str) {
        let (agent, dir) = (self.shell_agent(), json!(self.work()));
        self.configure(&format!(
            "{agent}env = {{ KEY = 'made-up-secret' }}\n{hosts}\
             [projects.{dir}]\nagent = 'sh'\nmode = 'full-access'\nhosts = ['cluster']\n"
        ));
    }

    #[track_caller]
    fn await_no_pod(&self) {
        until_eq("the pods", Vec::<String>::new(), || self.namespace.names());
    }

    #[track_caller]
    fn await_shown(&self, thread: &str, text: &str) {
        until(text, || self.run(&format!("show {thread}")).ok().contains(text));
    }
}

const IMAGE: &str = "image = 'example/agents:1'";

#[test]
fn a_thread_works_in_a_pod_from_the_template_which_goes_with_its_archive() {
    let Some(pods) = Pods::unstarted() else { return };
    let template = "apiVersion: v1\nkind: Pod\nmetadata: {labels: {team: shop}}\n\
        spec: {containers: [{name: main, image: old, env: [{name: FROM, value: template}]}]}\n";
    pods.save("pod.yaml", template);
    let host = pods.host("cluster", &format!("{IMAGE}, template = 'pod.yaml', context = 'test'"));
    // This pod gets a copy of the program.
    pods.set_hosts(&host.replace("program =", "# program ="));
    pods.boot();
    let script = prompt("echo $FROM ${#KEY} $(cat a.txt) >made; $AGENT tool capabilities {}");
    assert!(pods.cli(&["run", &script, "--name", "one"]).ok().contains("canDelegate"));

    let [pod] = &pods.namespace.pods()[..] else { panic!("one pod") };
    let labels = &pod["metadata"]["labels"];
    assert_eq!([&labels["team"], &labels["app.kubernetes.io/managed-by"]], ["shop", "rouse"]);
    assert_eq!(pod["spec"]["containers"][0]["image"], "example/agents:1");
    assert_eq!(pod["spec"]["automountServiceAccountToken"], false);
    assert!(!pod.to_string().contains("made-up-secret"));
    pods.run("archive one").ok();
    pods.await_no_pod();
    let saved = || pods.program("git").args(["show", "rouse/one:made"]).output().unwrap().stdout;
    until_eq("the saved work", b"template 14 a\n".to_vec(), saved);
}

#[test]
fn a_pod_that_cannot_start_gives_the_clusters_reason() {
    let Some(pods) = Pods::unstarted() else { return };
    let huge = "apiVersion: v1\nkind: Pod\n\
        spec: {containers: [{name: a, image: b, resources: {requests: {cpu: '1000'}}}]}\n";
    pods.save("huge.yaml", huge);
    let hosts = [
        pods.host("cluster", "image = 'missing'"),
        pods.host("huge", "template = 'huge.yaml', start_timeout_ms = 3000"),
        pods.host("closed", IMAGE).replace(&pods.namespace.name, "default"),
        pods.host("lost", "template = 'none.yaml'"),
    ];
    pods.set_hosts(&hosts.concat());
    pods.boot();
    for (host, reason) in [
        ("cluster", "ImagePullBackOff: Back-off pulling image"),
        ("huge", "Insufficient cpu"),
        ("closed", "is forbidden"),
        ("lost", "none.yaml"),
    ] {
        let output = pods.cli(&["run", "hello", "--host", host]);
        assert!(output.code == Some(1) && output.stderr.contains(reason), "{output:#?}");
    }
    pods.await_no_pod();
}

#[test]
fn a_turn_waits_for_the_quota() {
    let Some(pods) = Pods::start(IMAGE) else { return };
    let namespace = &pods.namespace;
    namespace.kubectl("create quota small --hard=pods=1");
    // No controller runs to count the pods.
    let full = json!({"status": {"hard": {"pods": "1"}, "used": {"pods": "1"}}});
    namespace.kubectl(&format!("patch quota small --subresource=status --type=merge -p {full}"));
    pods.cli(&["new", &prompt("echo admitted"), "--name", "one"]).ok();
    pods.await_shown("one", "exceeded quota");
    namespace.kubectl("delete quota small");
    assert!(pods.run("wait one").ok().contains("admitted"));
}

#[test]
fn an_evicted_pod_is_given_up_at_once_and_the_run_goes_on_in_another() {
    let Some(pods) = Pods::start(IMAGE) else { return };
    pods.cli(&["run", &prompt("echo kept >first"), "--name", "one"]).ok();
    let began = pods.root().join("began");
    let script = format!("test -e {0} || {{ touch {0}; sleep 600; }}; cat first", began.display());
    pods.cli(&["send", "one", &prompt(&script)]).ok();
    until("the turn to begin", || began.exists());

    let namespace = &pods.namespace;
    let name = namespace.names().remove(0);
    // The record stays for a while on a real node too, as its containers stop.
    let hold = |finalizers: &[&str]| {
        let patch = json!({"metadata": {"finalizers": finalizers}});
        namespace.kubectl(&format!("patch pod {name} --type=merge -p {patch}"));
    };
    hold(&["example.com/hold"]);
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    let path = format!("/api/v1/namespaces/{}/pods/{name}/eviction", namespace.name);
    namespace.kubectl_with(&format!("create --raw {path} -f -"), &eviction.to_string());
    assert!(pods.run("wait one").ok().contains("kept"));
    assert!(pods.run("log one").ok().contains("EvictionByEvictionAPI"));
    hold(&[]);
    until("only the new pod", || matches!(&namespace.names()[..], [new] if *new != name));

    // This time no record is left to read.
    std::fs::remove_file(&began).unwrap();
    pods.cli(&["send", "one", &prompt(&script)]).ok();
    until("the turn to begin", || began.exists());
    namespace.kubectl("delete pods --all --force");
    assert!(pods.run("wait one").ok().contains("kept"));
    assert!(pods.run("log one").ok().contains("was deleted"));
}

#[test]
fn an_idle_pod_is_removed_and_the_next_turn_has_its_files() {
    let Some(pods) = Pods::start(&format!("{IMAGE}, idle_ms = 500")) else { return };
    pods.cli(&["run", &prompt("echo kept >first"), "--name", "one"]).ok();
    pods.await_no_pod();
    assert_eq!(pods.cli(&["send", "one", &prompt("cat first"), "--wait"]).ok().trim(), "kept");
}

#[test]
fn a_daemon_that_starts_removes_its_own_strays_and_no_other_pod() {
    let Some(pods) = Pods::start(IMAGE) else { return };
    let namespace = &pods.namespace;
    pods.cli(&["run", &prompt("true"), "--name", "old"]).ok();
    let mut old = namespace.pods().remove(0);
    pods.run("archive old").ok();
    pods.await_no_pod();
    pods.cli(&["run", &prompt("touch ~/mark"), "--name", "live"]).ok();
    pods.shut_down(Signal::TERM);

    // The archived thread's pod comes back, as if its removal had failed, and so does a stranger's.
    let mut kept = namespace.names();
    old["metadata"]["resourceVersion"].take();
    namespace.kubectl_with("create -f -", &old.to_string());
    (old["metadata"]["name"], old["metadata"]["labels"]["rouse/daemon"]) =
        ("stranger".into(), "0".into());
    namespace.kubectl_with("create -f -", &old.to_string());
    kept.push("stranger".into());
    pods.boot();
    until_eq("the pods", kept, || namespace.names());
    let script = prompt("test -e ~/mark && echo same");
    assert_eq!(pods.cli(&["send", "live", &script, "--wait"]).ok().trim(), "same");
}

#[test]
fn a_host_check_starts_a_pod_and_removes_it() {
    let Some(pods) = Pods::start(IMAGE) else { return };
    let report = pods.run("host check cluster").ok();
    assert!(report.contains("git version"), "{report}");
    pods.await_no_pod();
}
