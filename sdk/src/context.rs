//! The input that every kind of policy gets.

use crate::PastRequest;

/// Extra fields from a newer daemon. Ignore the keys that you don't know.
pub type Labels = Vec<(String, String)>;

/// The thread that a decision is about, and the time. A policy has no other clock.
///
/// In a test, start from the default, which is an idle thread in `/work` at the epoch:
///
/// ```
/// let mut ctx = rouse_sdk::Context::default();
/// ctx.utc_offset = -2 * 3600;
/// assert_eq!((ctx.local_time().weekday, ctx.local_time().hour), (3, 22));
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Context {
    /// Milliseconds since the Unix epoch.
    pub now: u64,
    /// How far the daemon's local time is ahead of UTC, in seconds.
    pub utc_offset: i32,
    /// The thread's name.
    pub thread: String,
    /// The thread's directory: absolute, with links resolved.
    pub cwd: String,
    /// `read-only`, `approval-required`, `auto-accept-edits` or `full-access`.
    pub mode: String,
    /// The thread has an active run.
    pub busy: bool,
    /// Ordinary messages that the thread has started since its last wake.
    pub messages_since_wake: u32,
    /// Extra fields from a newer daemon.
    pub labels: Labels,
}

impl Context {
    /// [`now`](Self::now), on the clock of the daemon's machine.
    pub fn local_time(&self) -> LocalTime {
        LocalTime::at(self.now, self.utc_offset)
    }

    /// The name of the thread's provider.
    pub fn provider(&self) -> &str {
        label(&self.labels, "provider").unwrap_or_default()
    }

    /// 0 for a root thread, 1 for its tasks, and so on.
    pub fn depth(&self) -> u32 {
        label(&self.labels, "depth").and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    /// The tokens that the thread and its descendants have spent.
    pub fn tokens(&self) -> u64 {
        label(&self.labels, "tokens").and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    /// For an approval policy, the turn's latest 20 requests before this one, oldest first.
    pub fn recent(&self) -> Vec<PastRequest> {
        let json = label(&self.labels, "recent");
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }
}

pub(crate) fn label<'a>(labels: &'a Labels, key: &str) -> Option<&'a str> {
    labels.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
}

impl Default for Context {
    fn default() -> Self {
        Self {
            now: 0,
            utc_offset: 0,
            thread: "test".into(),
            cwd: "/work".into(),
            mode: "approval-required".into(),
            busy: false,
            messages_since_wake: 0,
            labels: Labels::new(),
        }
    }
}

/// A time of the week, for rules such as quiet hours.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LocalTime {
    /// From 1, Monday, to 7, Sunday.
    pub weekday: u8,
    /// From 0 to 23.
    pub hour: u8,
    /// From 0 to 59.
    pub minute: u8,
}

impl LocalTime {
    /// The time `now` milliseconds after the epoch, `utc_offset` seconds ahead of UTC.
    ///
    /// ```
    /// use rouse_sdk::LocalTime;
    ///
    /// let friday = LocalTime::at(1_798_187_400_000, 3600);
    /// assert_eq!(friday, LocalTime { weekday: 5, hour: 9, minute: 30 });
    /// ```
    pub fn at(now: u64, utc_offset: i32) -> Self {
        let minutes = ((now / 1000) as i64 + i64::from(utc_offset)).div_euclid(60);
        let hours = minutes.div_euclid(60);
        Self {
            // The epoch fell on a Thursday.
            weekday: (hours.div_euclid(24) + 3).rem_euclid(7) as u8 + 1,
            hour: hours.rem_euclid(24) as u8,
            minute: minutes.rem_euclid(60) as u8,
        }
    }
}
