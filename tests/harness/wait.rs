//! Waiting for a condition, with a deadline.

use std::fmt::Debug;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// How long any one wait may take. Only a failing test waits this long, so it is generous.
pub static TIMEOUT: LazyLock<Duration> = LazyLock::new(|| {
    let seconds = std::env::var("ROUSE_TEST_TIMEOUT")
        .map_or(60, |text| text.parse().expect("ROUSE_TEST_TIMEOUT is a number of seconds"));
    Duration::from_secs(seconds)
});

/// Polls until `probe` gives a value or the deadline passes.
pub(super) fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + *TIMEOUT;
    let mut pause = Duration::from_millis(1);
    loop {
        let value = probe();
        if value.is_some() || Instant::now() > deadline {
            return value;
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn until_some<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(probe) else { panic!("timed out waiting for {what}") };
    value
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    until_some(what, || holds().then_some(()));
}

/// Like [`until`], and a failure shows the last value seen.
#[track_caller]
pub fn until_eq<T: PartialEq<U> + Debug, U: Debug>(
    what: &str,
    wanted: U,
    mut probe: impl FnMut() -> T,
) {
    if poll(|| (probe() == wanted).then_some(())).is_none() {
        panic!("timed out waiting for {what} to be {wanted:?}: it is {:?}", probe());
    }
}
