//! `rouse top`: the live view.
//!
//! [`app`] is what is known and selected, [`keys`] changes it and [`view`] draws it; none of them
//! does any I/O. Keys, signals and the daemon's news come from three threads on one channel, so
//! when nothing happens, nothing runs.

mod app;
mod draft;
mod keys;
mod link;
mod screen;
#[cfg(test)]
mod tests;
mod view;
pub mod wrap;

use std::io::{self, IsTerminal};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use ratatui::crossterm::event::Event;

use self::app::App;
use self::keys::Wish;
use self::link::News;
use self::screen::Screen;
use super::ls::Ls;
use super::{Context, Exit, Outcome};

/// News is gathered for this long between frames. A key is shown at once.
const FRAME: Duration = Duration::from_millis(40);

#[derive(Debug, clap::Args)]
pub struct Top {}

enum Input {
    Terminal(Event),
    Daemon(News),
    Signal(Wish),
}

impl Top {
    pub fn run(self, cx: &Context) -> Outcome {
        if cx.json {
            return Ls::default().run(cx);
        }
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            let problem = Exit::Usage.because("`rouse top` needs a terminal");
            return Err(problem.hint("`rouse ls` prints the trees once").into());
        }
        let (sender, inputs) = sync_channel(256);
        let link = link::start(cx.connect()?, cx.home.clone(), sender.clone())?;
        screen::listen(sender)?;
        let mut app = App::new(Instant::now());
        loop {
            let mut screen = Screen::enter()?;
            let wish = loop {
                screen.draw(|frame| view::draw(frame, &mut app))?;
                let wish = gather(&mut app, &inputs);
                for order in app.take_orders() {
                    if let Err(order) = link.give(order) {
                        app.not_taken(order, "The daemon is busy. Try again.");
                    }
                }
                if let Some(wish) = wish {
                    break wish;
                }
            };
            drop(screen);
            match wish {
                Wish::Quit => return Ok(Exit::Done),
                Wish::Suspend => screen::suspend()?,
            }
        }
    }
}

/// Waits for something to happen, and takes in one frame's worth of it.
fn gather(app: &mut App, inputs: &Receiver<Input>) -> Option<Wish> {
    let next_frame = Instant::now() + FRAME;
    let Ok(mut input) = inputs.recv() else { return Some(Wish::Quit) };
    loop {
        app.now = Instant::now();
        match input {
            Input::Daemon(news) => app.learn(news),
            Input::Terminal(event) => return app.react(event),
            Input::Signal(wish) => return Some(wish),
        }
        input = inputs.recv_timeout(next_frame.checked_duration_since(app.now)?).ok()?;
    }
}
