//! A real daemon whose disk fills. A limit on the size of its files stands in for that.

use rouse_api::method::GetStatus;
use rouse_api::{ClientError, DispatchType, RefusalCode};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use crate::harness::{ROUSE, Rouse, Running, Signal, until};

fn limit_files(daemon: u32, bytes: Option<u64>) {
    let maximum = getrlimit(Resource::Fsize).maximum;
    let limit = Rlimit { current: bytes.or(maximum), maximum };
    prlimit(Pid::from_raw(daemon.cast_signed()), Resource::Fsize, limit).unwrap();
}

#[test]
fn a_full_disk_loses_no_command_and_the_daemon_carries_on_when_there_is_room() {
    let rouse = Rouse::start();
    let (thread, daemon) = (rouse.thread(), rouse.pid());
    thread.hold();
    let send = |number: usize| {
        // Random text, which compression can't make much smaller.
        let mut rng = fastrand::Rng::with_seed(number as u64);
        let text = String::from_iter((0..250_000).map(|_| rng.alphanumeric()));
        let message = thread.message(&text, DispatchType::QueueAfterActive);
        rouse.client().command(format!("message-{number}"), message)
    };

    limit_files(daemon, Some(rouse.files().store().metadata().unwrap().len()));
    let failed = (0..100).find_map(|number| Some((number, send(number).err()?)));
    let Some((number, ClientError::Refused(refusal))) = failed else { panic!("{failed:?}") };
    assert_eq!(refusal.code, RefusalCode::OutcomeUnknown);
    assert!(refusal.message.contains("File too large"), "{refusal:?}");
    assert!(rouse.call(&GetStatus {}).store_error.is_some());
    assert_eq!(thread.queue().len(), number, "reads go on");

    limit_files(daemon, None);
    let accepted = send(number).unwrap();
    assert_eq!(rouse.call(&GetStatus {}).store_error, None);
    rouse.restart(Signal::KILL);
    assert_eq!((send(number).unwrap(), thread.queue().len()), (accepted, number + 1));
    rouse.assert_orderly_history();
}

#[test]
fn a_result_that_arrives_while_nothing_can_be_written_wakes_its_parent_later() {
    let rouse = Rouse::start();
    let (lead, daemon) = (rouse.thread(), rouse.pid());
    let (run, turn) = lead.begin("plan");
    let (task, child) = lead.delegate("review");
    turn.finish("delegated");
    run.await_answer();

    limit_files(daemon, Some(0));
    child.finish("two findings");
    until("the commit to fail", || rouse.call(&GetStatus {}).store_error.is_some());
    limit_files(daemon, None);

    let wake = task.wake();
    assert!(wake.text.ends_with("two findings"));
    wake.finish("noted");
    lead.await_idle();
    assert_eq!(rouse.agents.prompts().len(), 3);
}

#[test]
fn a_first_start_on_a_full_disk_does_not_spoil_the_next() {
    let rouse = Rouse::unstarted();
    let mut serve = rouse.program("sh");
    serve.args(["-c", r#"ulimit -f 8 && exec "$0" serve"#, ROUSE]);
    let said = Running::spawn(&mut serve).finish().fails(1);
    assert!(said.contains("the disk's free space"), "{said}");
    rouse.boot();
}
