//! Rate-limits what a plugin writes to the daemon's log.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rouse_os::lock;

const WINDOW: Duration = Duration::from_secs(60);
const LINES_PER_WINDOW: u32 = 120;

/// The log of one plugin, shared by all of its instances.
pub struct PluginLog {
    plugin: String,
    window: Mutex<Window>,
}

struct Window {
    started: Instant,
    lines: u32,
}

impl Window {
    fn start() -> Self {
        Self { started: Instant::now(), lines: 0 }
    }
}

impl PluginLog {
    pub fn new(plugin: &str) -> Arc<Self> {
        Arc::new(Self { plugin: plugin.into(), window: Mutex::new(Window::start()) })
    }

    pub(super) fn write(&self, line: &str) {
        let mut window = lock(&self.window);
        if window.started.elapsed() > WINDOW {
            *window = Window::start();
        }
        window.lines = window.lines.saturating_add(1);
        if window.lines <= LINES_PER_WINDOW {
            tracing::info!("plugin {}: {line}", self.plugin);
        } else if window.lines == LINES_PER_WINDOW + 1 {
            tracing::warn!("plugin {} logs too much, and is muted for a minute", self.plugin);
        }
    }
}
