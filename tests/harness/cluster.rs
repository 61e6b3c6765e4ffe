//! A real Kubernetes control plane, with the stand-in node of `tests/kubernetes`.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;

use super::{Output, Rouse, installed_tool, skip};

const KUBECTL: &str = "kubernetes-1.34.3/bin/kubectl";

struct Cluster {
    kubectl: PathBuf,
    dir: PathBuf,
    /// Its input closes when this process ends, and then it cleans up.
    _script: Child,
}

/// One for all tests, since it takes ten seconds to start.
static CLUSTER: LazyLock<Option<Cluster>> = LazyLock::new(|| {
    let kubectl = installed_tool(KUBECTL).filter(|_| which::which("openssl").is_ok())?;
    let mut python = Command::new(which::which("python3").ok()?);
    python.arg("-B").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/kubernetes/cluster.py"));
    python.arg(kubectl.parent()?).stdin(Stdio::piped()).stdout(Stdio::piped());
    #[allow(clippy::zombie_processes, reason = "it outlives this process, to clean up")]
    let mut script = python.spawn().unwrap();
    let line = BufReader::new(script.stdout.take()?).lines().next();
    let dir = line.expect("the cluster to start").unwrap().into();
    Some(Cluster { kubectl, dir, _script: script })
});

/// A namespace for one test. Dropping it removes its pods.
pub struct Namespace {
    pub name: String,
    cluster: &'static Cluster,
}

impl Rouse {
    /// Gives this daemon `kubectl`, as a user who has only the documented Role in a new namespace.
    pub fn namespace(&self) -> Option<Namespace> {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let Some(cluster) = &*CLUSTER else {
            return skip("Kubernetes, python3 or openssl is not installed");
        };
        let name = format!("test-{}", MADE.fetch_add(1, Ordering::Relaxed));
        let guide = include_str!("../../docs/kubernetes.md");
        let role = guide.split("```yaml\n").nth(1)?.split("```").next()?;
        let objects = format!(
            "apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n---\n{role}---\n\
             apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {{name: rouse}}\n\
             roleRef: {{kind: Role, name: rouse}}\nsubjects: [{{kind: User, name: user}}]\n"
        );
        let namespace = Namespace { name, cluster };
        namespace.kubectl_with("create --validate=false -f -", &objects);
        std::os::unix::fs::symlink(&cluster.kubectl, self.bin().join("kubectl")).unwrap();
        self.set_env("KUBECONFIG", cluster.dir.join("user"));
        Some(namespace)
    }
}

impl Namespace {
    /// The folder with the programs that a pod has.
    pub fn programs(&self) -> PathBuf {
        self.cluster.dir.join("bin")
    }

    /// Runs `kubectl` as the administrator.
    #[track_caller]
    pub fn kubectl(&self, args: &str) -> String {
        Output::of(&mut self.command(args)).ok()
    }

    #[track_caller]
    pub fn kubectl_with(&self, args: &str, input: &str) -> String {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(input.as_bytes()).unwrap();
        drop(writer);
        Output::of(self.command(args).stdin(reader)).ok()
    }

    #[track_caller]
    pub fn pods(&self) -> Vec<Value> {
        let mut listing: Value = self.kubectl("get pods -o json").parse().unwrap();
        serde_json::from_value(listing["items"].take()).unwrap()
    }

    #[track_caller]
    pub fn names(&self) -> Vec<String> {
        self.pods().iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().into()).collect()
    }

    fn command(&self, args: &str) -> Command {
        let Cluster { kubectl, dir, .. } = self.cluster;
        let mut command = Command::new(kubectl);
        command.env_clear().env("HOME", dir).env("KUBECONFIG", dir.join("admin"));
        command.args(["--namespace", &self.name]).args(args.split(' '));
        command
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let _ = self.command("delete pods --all --wait=false").output();
    }
}
