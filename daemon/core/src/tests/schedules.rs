//! Stories of schedules.

use rouse_api::{FiringOutcome, Refusal, Schedule, Timestamp};
use serde_json::{Value, json};

use super::story::Story;
use crate::input;

const HOUR: u64 = 3_600_000;

impl Story {
    fn add_schedule(&mut self, when: Value, what: Value) -> Result<(), Refusal> {
        let options =
            json!({"thread": {"cwd": "/work", "modelSelection": {"instanceId": "agent"}}});
        let add = json!({"type": "schedule.add", "name": "night", "when": when, "what": what, "options": options});
        self.try_command(add).map(drop)
    }

    fn schedule(&self) -> Schedule {
        self.reader().schedules().schedules.remove(0)
    }
}

fn job() -> Value {
    json!({"type": "job", "job": {"prompt": "Tidy up"}})
}

fn time(text: &str) -> u64 {
    serde_json::from_value::<Timestamp>(text.into()).unwrap().0
}

#[test]
fn missed_firings_become_one_and_none_is_repeated_when_the_clock_goes_back() {
    let mut story = Story::new();
    let (thread, began) = (story.thread(), story.now);
    let send = json!({"type": "send", "threadId": "th1", "text": "tick"});
    story.add_schedule(json!({"type": "every", "ms": HOUR}), send).unwrap();
    assert_eq!(story.core.next_timer(), Some(began + HOUR));
    story.now += 5 * HOUR + 1;
    story.restart();
    story.wait(0);
    story.finish(thread, "tock");
    assert_eq!(story.schedule().next_at, Some(Timestamp(began + 6 * HOUR)));

    story.now -= 3 * HOUR;
    story.apply(input::ClockSetBack { by_ms: 3 * HOUR });
    story.wait(0);
    assert_eq!(story.received(thread), ["tick"]);
    story.wait(HOUR);
    assert_eq!(story.received(thread), ["tick", "tick"]);
}

#[test]
fn a_firing_is_skipped_while_the_last_job_is_unfinished() {
    let mut story = Story::backlog(|_| ());
    story.add_schedule(json!({"type": "every", "ms": HOUR}), job()).unwrap();
    story.wait(HOUR);
    story.wait(HOUR);
    assert_eq!(
        (story.schedule().last.unwrap().outcome, story.core.globals.jobs_made),
        (FiringOutcome::Skipped, 1)
    );
    story.try_command(json!({"type": "job.cancel", "jobId": "night-1"})).unwrap();
    story.wait(HOUR);
    assert_eq!(story.job("night-2").title, "Tidy up");
}

#[test]
fn a_cron_line_fires_once_on_the_nights_when_clocks_change() {
    for (from, firings) in [
        ("2027-03-27T12:00:00Z", ["2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"]),
        ("2027-10-30T12:00:00Z", ["2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]),
    ] {
        let mut story = Story::backlog(|_| ());
        story.now = time(from);
        story
            .add_schedule(
                json!({"type": "cron", "line": "30 2 * * *", "tz": "Europe/Berlin"}),
                job(),
            )
            .unwrap();
        for firing in firings {
            assert_eq!(story.schedule().next_at, Some(Timestamp(time(firing))));
            story.now = time(firing);
            story.wait(0);
        }
    }
}

#[test]
fn a_cron_line_goes_on_after_the_clock_has_jumped_a_year_and_back() {
    let mut story = Story::backlog(|_| ());
    story.now = time("2027-01-01T12:00:00Z");
    story.add_schedule(json!({"type": "cron", "line": "0 2 * * *", "tz": "UTC"}), job()).unwrap();
    let by_ms = 365 * 24 * HOUR;
    story.wait(by_ms);
    story.now -= by_ms;
    story.apply(input::ClockSetBack { by_ms });
    assert_eq!(story.schedule().next_at, Some(Timestamp(time("2027-01-03T02:00:00Z"))));
}

#[test]
fn a_time_that_will_never_come_is_refused_with_its_cause() {
    for (when, cause) in [
        (json!({"type": "cron", "line": "0 2 * *"}), "is not a cron line"),
        (json!({"type": "cron", "line": "61 2 * * *"}), "is not a cron line"),
        (json!({"type": "cron", "line": "0 2 30 2 *"}), "no time that will come"),
        (json!({"type": "cron", "line": "0 2 * * *", "tz": "Mars/Olympus"}), "no time zone"),
        (json!({"type": "every", "ms": 999}), "every 999 ms"),
        (json!({"type": "at", "time": "2020-01-01T00:00:00Z"}), "has passed"),
    ] {
        let refusal = Story::new().add_schedule(when, job()).unwrap_err();
        assert!(refusal.message.contains(cause) && refusal.hint.is_some(), "{refusal:?}");
    }
}
