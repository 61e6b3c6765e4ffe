//! A wall clock that is set back under the daemon.

use std::fs;
use std::process::Command;

use rouse_api::{HoldReason, Status};

use crate::harness::{Output, Rouse, Signal, until_eq};

/// Adds the seconds in the file `$SKEW` to the wall clock.
const SKEW: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    int (*real)(clockid_t, struct timespec *) = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, time);
    int file = clock == CLOCK_REALTIME ? open(getenv("SKEW"), O_RDONLY | O_CLOEXEC) : -1;
    char seconds[32] = {0};
    if (file >= 0) {
        if (read(file, seconds, 31) > 0) time->tv_sec += atoll(seconds);
        close(file);
    }
    return result;
}"#;

fn skewable(config: &str) -> Rouse {
    let rouse = Rouse::unstarted();
    let [source, library] = ["skew.c", "skew.so"].map(|name| rouse.root().join(name));
    fs::write(&source, SKEW).unwrap();
    let mut cc = Command::new("cc");
    Output::of(cc.args(["-shared", "-fPIC", "-o"]).args([&library, &source]).arg("-ldl")).ok();
    rouse.set_env("LD_PRELOAD", library);
    rouse.set_env("SKEW", rouse.home().join("skew"));
    rouse.configure(config);
    rouse.boot();
    rouse
}

#[test]
fn turns_keep_their_order() {
    let rouse = skewable("");
    let repo = rouse.repo(&[("README", "text")]);
    let thread = rouse.named("fix");
    for (file, skew) in [("first", "0"), ("second", "-3600")] {
        rouse.save("skew", skew);
        let (run, turn) = thread.begin(file);
        repo.write(file, "text");
        turn.finish("done");
        run.await_status(Status::Completed);
    }
    let log = rouse.run("log fix").ok();
    assert!(log.find("first").unwrap() < log.find("second").unwrap(), "{log}");
    assert_eq!(rouse.run("rollback fix").ok(), "second\n");
}

#[test]
fn a_wake_keeps_its_limit_even_across_a_restart() {
    for restarts in [false, true] {
        let rouse = skewable("[limits]\nmax_wake_delay_ms = 2000\n[policies]\ndelivery = 'batch'");
        let lead = rouse.thread();
        let (run, turn) = lead.begin("lead");
        let ((quick, child), _slow) = (lead.delegate("quick"), lead.delegate("slow"));
        turn.finish("delegated");
        run.await_status(Status::Completed);
        child.finish("the result");
        until_eq("the task", Status::Completed, || quick.get().status);
        if restarts {
            rouse.shut_down(Signal::KILL);
        }
        rouse.save("skew", "-3600");
        if restarts {
            rouse.boot();
        }
        rouse.agents.turn("the result");
    }
}

#[test]
fn a_usage_hold_ends_when_it_would_have() {
    let rouse = skewable("");
    let thread = rouse.thread();
    let (_, turn) = thread.begin("work");
    turn.fail("Usage limit reached. Try again in 2s.");
    until_eq("the hold", Some(HoldReason::UsageLimit), || thread.held_for());
    rouse.save("skew", "-3600");
    rouse.agents.turn_after(&turn);
}
