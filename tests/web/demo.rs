//! `rouse demo --web`.

use rouse_api::method::ListJobs;
use rouse_api::{Client, JobState};

use super::http::Browser;
use crate::harness::{ROUSE, Rouse, Running, Signal, until, until_eq, until_some};

#[test]
fn the_demo_has_a_night_to_review_and_leaves_nothing() {
    let rouse = Rouse::unstarted();
    rouse.set_env("TMPDIR", rouse.work());
    let demo = rouse.run_in_background("demo --web");
    let link = until_some("the link", || Some(demo.stdout().split_once('\n')?.0.to_owned()));
    let browser = Browser::of_link(&link).pair(&link);

    let mut folders = rouse.work().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let folder = folders.find(|path| path.join("shop").exists()).unwrap();
    let cli = |args: &[&str]| {
        let mut command = rouse.program(ROUSE);
        command.env("ROUSE_HOME", folder.join("home")).current_dir(folder.join("shop"));
        Running::spawn(command.args(args)).finish().ok()
    };
    let mut client = Client::connect(folder.join("home/rouse.sock")).unwrap();
    let mut await_states = |wanted: &[JobState]| {
        until_eq("the jobs", wanted, || {
            let mut jobs = client.call(&ListJobs::default()).unwrap().jobs;
            jobs.sort_by(|a, b| a.name.cmp(&b.name));
            Vec::from_iter(jobs.iter().map(|job| job.state))
        });
    };
    use JobState::*;
    // limit-docs, order-index, rate-limit, stripe and webp.
    await_states(&[Blocked, Landed, WaitingForReview, Working, Failed]);
    until("the request in the inbox", || {
        browser.get("/api/").body.contains("npm install stripe@19")
    });

    cli(&["approve", "stripe"]);
    cli(&["job", "retry", "webp"]);
    cli(&["send", "rate-limit", "Make it ten"]);
    cli(&["job", "add", "Add gift cards", "--name", "yours"]);
    until("the note", || cli(&["diff", "rate-limit"]).contains("+Make it ten"));
    await_states(&[
        Blocked,
        Landed,
        WaitingForReview,
        WaitingForReview,
        WaitingForReview,
        WaitingForReview,
    ]);
    cli(&["job", "land", "rate-limit"]);
    await_states(&[Landed, Landed, Landed, WaitingForReview, WaitingForReview, WaitingForReview]);

    demo.signal(Signal::INT);
    let stderr = demo.finish().fails(130);
    assert!(!stderr.contains("warning"), "{stderr}");
    assert_eq!(rouse.work().read_dir().unwrap().count(), 0);
    assert!(!rouse.files().web().exists());
}
