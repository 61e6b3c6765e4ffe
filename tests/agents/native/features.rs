//! Attachments, effort, commands, models, forks and the agent's own terminal.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rouse_api::{HoldReason, Status};

use super::{Lab, await_file, pick};
use crate::harness::{Signal, is_alive, signal, until};

on_both! {
    an_image_and_an_effort_reach_the_model,
    models_are_listed_and_a_command_runs,
    a_fork_is_the_agents_own_and_knows_nothing_later,
    an_attached_thread_is_held_until_its_terminal_is_killed,
}

/// A PNG of one pixel.
const PIXEL: &[u8] =
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\
    \0\0\0\rIDATx\xdacd`\xf8_\x0f\0\x02\x87\x01\x80\xebG\xba\x92\0\0\0\0IEND\xaeB`\x82";

fn start(agent: &str) -> Lab {
    let lab = Lab::start(&[agent]);
    lab.run(&format!("new --agent {agent} --name job")).ok();
    lab
}

fn an_image_and_an_effort_reach_the_model(agent: &str) {
    let lab = start(agent);
    fs::write(lab.work().join("dot"), PIXEL).unwrap();
    let last_call = || lab.model.calls().last().unwrap().to_string();
    lab.run("send job look --attach dot --effort low --wait").ok();
    assert!(last_call().contains("image/png") && last_call().contains(r#""effort":"low""#));
    lab.run("send job again --wait").ok();
    // Claude Code gives a change of effort as a message, and the earlier ones stay.
    let call = lab.model.calls().pop().unwrap();
    let changes = call["messages"].as_array().into_iter().flatten();
    let mut configs = [&call].into_iter().chain(changes).map(|it| &it["output_config"]);
    let config = configs.rfind(|it| it["effort"].is_string()).unwrap_or(&call["reasoning"]);
    assert_ne!(config["effort"], "low");
}

fn models_are_listed_and_a_command_runs(agent: &str) {
    let lab = start(agent);
    let models = lab.run(&format!("models {agent}")).ok();
    assert!(models.contains("(default)") && models.contains("low, medium, high"), "{models}");
    lab.run("send job hello --wait").ok();
    lab.run("send job --command /compact --wait").ok();
    assert!(!lab.find("job").runs()[1].answer().contains("echo: /compact"));
    assert!(lab.run("send job --command /nonsense --wait").fails(1).contains("no command"));
}

fn a_fork_is_the_agents_own_and_knows_nothing_later(agent: &str) {
    let lab = start(agent);
    lab.repo(&[("a.txt", "a")]);
    let job = lab.find("job");
    job.send("the word is quince").await_answer();
    job.send("the word is medlar").await_answer();
    lab.run("fork job --turn 1 --name again").ok();

    let fork = lab.find("again");
    let run = fork.send("% knows quince");
    assert_eq!((run.await_answer(), run.notices()), ("yes".into(), vec![]));
    let call = lab.model.calls().last().unwrap().to_string();
    assert!(!call.contains("medlar") && !call.contains("Handover"));
    fork.send("the word is damson").await_answer();
    lab.restart(Signal::TERM);
    assert_eq!(fork.send("% knows damson").await_answer(), "yes");
    assert_eq!(job.send("% knows damson").await_answer(), "no");
    assert_eq!(job.send("% knows medlar").await_answer(), "yes");
}

/// A script stands in for the terminal interface, so that its process is known.
fn an_attached_thread_is_held_until_its_terminal_is_killed(agent: &str) {
    let lab = start(agent);
    let on_path = lab.bin().join(agent);
    let real = fs::read_link(&on_path).unwrap();
    fs::remove_file(&on_path).unwrap();
    let resume = pick(agent, "resume", "--resume");
    let script = format!(
        "#!/bin/sh\n[ \"$1\" = {resume} ] || exec {real:?} \"$@\"\nfor id; do :; done\necho $$ $id >opened\nexec sleep 600\n"
    );
    fs::write(&on_path, script).unwrap();
    fs::set_permissions(&on_path, fs::Permissions::from_mode(0o755)).unwrap();
    let job = lab.find("job");
    job.send("the word is quince").await_answer();
    let cut = job.send("% wait never");
    lab.await_gate("never");

    let attach = lab.run_in_background("attach job --now");
    let opened = await_file(&lab, "opened");
    let (pid, session) = opened.split_once(' ').unwrap();
    assert_eq!(
        (cut.status(), job.explain().session_id.unwrap()),
        (Status::Interrupted, session.into())
    );
    let next = job.send("% knows quince");
    lab.restart(Signal::KILL);
    assert!(lab.run("attach job").fails(3).contains("already open"));
    assert_eq!((job.held_for(), next.status()), (Some(HoldReason::Attached), Status::Queued));

    // Either of the two may be the one that is killed.
    let interface = pid.parse().unwrap();
    signal(pick(agent, interface, attach.pid()), Signal::KILL);
    assert_ne!(attach.finish().code, Some(0));
    until("the interface to end", || !is_alive(interface));
    until("the hold to lift", || job.held_for().is_none());
    assert_eq!(next.await_answer(), "yes");
    lab.run("set job --agent replay").ok();
    assert!(lab.run("attach job").fails(3).contains("begins a new session"));
}
