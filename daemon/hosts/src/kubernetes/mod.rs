//! A pod for each worktree, through the user's `kubectl`. The cluster places, limits and scales.

mod kubectl;
mod manifest;
mod status;

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use rouse_config::{Host, Kubernetes};
use rouse_os::lock;
use serde_json::Value;

use self::kubectl::Kubectl;
use self::status::State;
use crate::transport::Transport;
use crate::{BoxFuture, LinkError, Place};

/// The names of the pods that were seen running and have not been released.
static RUNNING: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub struct Pods {
    settings: Kubernetes,
    lost_after_ms: u64,
    daemon_id: String,
}

impl Pods {
    pub fn new(host: &Host, settings: &Kubernetes, daemon_id: &str) -> Self {
        let lost_after_ms = host.lost_after_ms;
        Self { settings: settings.clone(), lost_after_ms, daemon_id: daemon_id.into() }
    }

    fn kubectl<'a>(&'a self, host: &'a str) -> Kubectl<'a> {
        Kubectl { settings: &self.settings, host }
    }

    /// Returns the running pod, which is made if there is none.
    async fn running(&self, place: &Place, name: &str) -> Result<Value, LinkError> {
        let kubectl = self.kubectl(&place.host);
        let has_run = lock(&RUNNING).contains(name);
        let mut pod = match kubectl.pod(name).await {
            Ok(Some(pod)) => pod,
            Ok(None) if has_run => {
                lock(&RUNNING).remove(name);
                return Err(LinkError::Lost(format!("The pod {name} was deleted.")));
            }
            Ok(None) => self.create(place).await?,
            // Its agent works on while a Role or a login is being mended.
            Err(LinkError::Refused(why)) if has_run => return Err(LinkError::Away(why)),
            Err(error) => return Err(error),
        };
        if matches!(State::of(&pod), State::Starting(_)) {
            // How this ends says less than the pod's status does.
            let _ = kubectl
                .run(&["wait", "--for=condition=Ready", "--timeout=2s", "pod", name], "")
                .await;
            let deleted = || LinkError::Lost(format!("The pod {name} was deleted as it started."));
            pod = kubectl.pod(name).await?.ok_or_else(deleted)?;
        }
        let is_late = status::age(&pod) > Duration::from_millis(self.settings.start_timeout_ms);
        let cause = match State::of(&pod) {
            State::Running => {
                lock(&RUNNING).insert(name.into());
                return Ok(pod);
            }
            State::Ended(why) => {
                return Err(LinkError::Lost(format!("The pod {name} has ended: {why}.")));
            }
            State::Starting(why) if !is_late => {
                return Err(LinkError::Away(format!("the pod {name} is starting: {why}")));
            }
            State::Starting(why) | State::Broken(why) => why,
        };
        self.release(place).await;
        Err(LinkError::Refused(format!(
            "The pod {name} can't start: {cause}. Correct hosts.{}.kubernetes, or the cluster.",
            place.host
        )))
    }

    async fn create(&self, place: &Place) -> Result<Value, LinkError> {
        let kubectl = self.kubectl(&place.host);
        let template = match &self.settings.template {
            Some(file) => kubectl.manifest(file).await?,
            None => serde_json::json!({"apiVersion": "v1", "kind": "Pod"}),
        };
        let pod = manifest::pod(self, place, template).map_err(|cause| {
            let host = &place.host;
            LinkError::Refused(format!("The template of the host {host} {cause}."))
        })?;
        kubectl.json(&["create", "--filename=-"], &pod.to_string()).await
    }
}

impl Transport for Pods {
    fn is_per_worktree(&self) -> bool {
        true
    }

    fn command<'a>(
        &'a self,
        place: &'a Place,
        words: Vec<String>,
    ) -> BoxFuture<'a, Result<Vec<String>, LinkError>> {
        Box::pin(async move {
            let name = manifest::name(&self.daemon_id, place);
            let container =
                format!("--container={}", manifest::container(&self.running(place, &name).await?));
            let exec = self.kubectl(&place.host).words(&["exec", "-i", &container, &name, "--"]);
            Ok([exec, words].concat())
        })
    }

    fn release<'a>(&'a self, place: &'a Place) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let name = manifest::name(&self.daemon_id, place);
            lock(&RUNNING).remove(&name);
            // This waits, since the worktree's next pod has the same name.
            let delete = ["delete", "--ignore-not-found", "--timeout=45s", "pod", &name];
            if let Err(cause) = self.kubectl(&place.host).run(&delete, "").await {
                tracing::warn!("can't remove the pod {name}: {:?}", cause.to_string());
            }
        })
    }

    fn places<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Result<Vec<(Place, bool)>, LinkError>> {
        Box::pin(async move {
            let selector = format!("--selector={}={}", manifest::DAEMON_LABEL, self.daemon_id);
            let listing = self.kubectl(host).json(&["get", "pods", &selector], "").await?;
            let pods = listing["items"].as_array().into_iter().flatten();
            let found = pods
                .filter_map(|pod| Some((manifest::place(pod)?, State::of(pod) == State::Running)));
            Ok(found.filter(|(place, _)| place.host == host).collect())
        })
    }

    fn idle_limit(&self) -> Option<Duration> {
        Some(Duration::from_millis(self.settings.idle_ms))
    }
}
