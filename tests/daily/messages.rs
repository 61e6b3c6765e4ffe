//! Attachments, effort and commands on an agent that has none of them.

use super::*;
use crate::harness::Signal;

#[test]
fn an_attachment_outlasts_its_file_a_restart_and_the_cache() {
    let rouse = Rouse::start();
    let (thread, file) = (rouse.named("job"), rouse.work().join("my notes.bin"));
    let content = Vec::from_iter((0..600_000u32).map(|n| (n % 251) as u8));
    fs::write(&file, &content).unwrap();
    thread.hold();
    rouse.cli(&["send", "job", "<look>", "--attach", "my notes.bin"]).ok();
    fs::remove_file(&file).unwrap();
    rouse.restart(Signal::KILL);
    thread.resume();

    let copy_of = |turn: &crate::harness::Turn| turn.text.rsplit("): ").next().unwrap().to_owned();
    let turn = rouse.agents.turn("<look>");
    assert_eq!(fs::read(copy_of(&turn)).unwrap(), content);
    fs::remove_file(copy_of(&turn)).unwrap();
    turn.fail("It broke");
    thread.runs()[0].await_failure();
    rouse.run("retry job").ok();
    let copy = copy_of(&rouse.agents.turn("<look>"));
    assert_eq!(fs::read(&copy).unwrap(), content);
    assert!(rouse.run("log job").ok().contains("+ my notes.bin (600 kB)"));

    rouse.run("delete job --yes").ok();
    crate::harness::until("the copy to go", || !fs::exists(&copy).unwrap());
}

#[test]
fn a_handover_brings_the_earlier_attachments() {
    let rouse = Rouse::start();
    rouse.run("new --agent replay:echo --name job").ok();
    fs::write(rouse.work().join("sketch.txt"), "a box").unwrap();
    rouse.run("send job look --attach sketch.txt --wait").ok();
    rouse.run("set job --agent fake").ok();
    rouse.find("job").send("<again>");

    let text = rouse.agents.turn("<again>").text.clone();
    assert!(text.contains("look\n(Attached: sketch.txt)"), "{text}");
    assert_eq!(fs::read_to_string(text.rsplit("): ").next().unwrap()).unwrap(), "a box");
}

#[test]
fn a_file_that_cannot_be_attached_leaves_no_thread() {
    let rouse = Rouse::start();
    fs::File::create(rouse.work().join("big")).unwrap().set_len((10 << 20) + 1).unwrap();
    for (file, cause) in [("big", "10 MiB"), ("none", "No such file"), (".", "not a regular file")]
    {
        assert!(
            rouse.run(&format!("new hi --agent fake --attach {file}")).fails(3).contains(cause)
        );
    }
    assert_eq!(rouse.run("ls").ok(), "");
}

#[test]
fn what_an_agent_cannot_do_gives_a_notice_or_a_refusal() {
    let rouse = Rouse::start();
    rouse.run("new --agent replay --mode full-access --name job").ok();
    let job = rouse.find("job");
    rouse.run("send job hello --effort high --wait").ok();
    assert!(job.runs()[0].notices()[0].contains("The effort `high` is not used"));
    rouse.run("send job --command compact").fails(3);
    assert!(
        rouse.run("send job --command /compact --wait").fails(1).contains("can't run commands")
    );
    assert!(rouse.run("attach job").fails(3).contains("no way to open"));
    assert!(rouse.run("models replay").fails(3).contains("can't list"));
    assert_eq!(job.held_for(), None);
}
