//! Jobs in pods, on a real control plane with a stand-in node.

use std::time::Duration;

use rouse_api::JobState;
use rouse_api::method::ListJobs;
use serde_json::json;

use crate::Options;
use crate::harness::{Rouse, shell_prompt, status_field};
use crate::measure::timed;
use crate::report::{Figure, Finding, Goal};

pub fn jobs(options: &Options) -> Vec<Finding> {
    let (rouse, count) = (Rouse::unstarted(), options.size(100, 3));
    let Some(namespace) = rouse.namespace() else { return Vec::new() };
    let (agent, dir) = (rouse.shell_agent(), json!(rouse.repo(&[("README", "")]).dir));
    rouse.configure(&format!(
        "{agent}[hosts.cluster]\nkubernetes = {{ image = 'agents', namespace = '{}' }}\n\
         [projects.{dir}]\nagent = 'sh'\nhosts = ['cluster']\ncheck = ['sh', '-c', ':']\nmax_jobs = 8\n",
        namespace.name
    ));
    rouse.boot();
    let job = |n| json!({"title": format!("Job {n}"), "body": shell_prompt(&format!("touch {n}"))});
    let list = json!(Vec::from_iter((0..count).map(job))).to_string();
    let time = timed(|| {
        rouse.cli_with_input(&["job", "import", "-"], list).ok();
        // This has no deadline, and returns once no job can go on.
        rouse.program(crate::harness::ROUSE).args(["job", "wait"]).output().unwrap()
    });
    let jobs = rouse.call(&ListJobs::default()).jobs;
    let landed = jobs.iter().filter(|job| job.state == JobState::Landed).count();
    let began = std::time::Instant::now();
    while !namespace.names().is_empty() && began.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(200));
    }
    let peak = Figure::Mebibytes(status_field(rouse.pid(), "VmHWM") as f64 / 1024.0);
    vec![
        Finding::new(
            format!("Of {count} jobs in pods, those that landed"),
            Figure::Count(landed as f64),
        )
        .goal(Goal::AtLeast(count as f64)),
        Finding::new("Pods left", Figure::Count(namespace.names().len() as f64))
            .goal(Goal::AtMost(0.0)),
        Finding::new(
            "Time for each job in a pod",
            Figure::Milliseconds(time.as_secs_f64() * 1e3 / count as f64),
        ),
        Finding::new("The daemon's peak memory meanwhile", peak),
    ]
}
