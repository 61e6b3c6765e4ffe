//! `rouse top`: the live view.
//!
//! `app` holds the state, `keys`, `jobs` and `changes` change it, and `view` draws it; none of them
//! does any I/O. Keys, signals and the daemon's updates come from three threads on one channel,
//! so an idle view uses no CPU.

mod app;
mod changes;
mod draft;
mod jobs;
mod keys;
mod message;
mod screen;
mod start;
#[cfg(test)]
mod tests;
mod view;
mod worker;
pub mod wrap;

use std::io::{self, IsTerminal};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use self::app::App;
use self::message::{Control, Input};
use self::screen::Screen;
use crate::context::Context;
use crate::exit::{Exit, Outcome};

/// Updates are batched for this long between frames. A key is shown at once.
const FRAME_INTERVAL: Duration = Duration::from_millis(40);

pub fn run(cx: &Context) -> Outcome {
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        let error = Exit::Usage.because("`rouse top` needs a terminal");
        return Err(error.hint("`rouse ls` prints the trees once").into());
    }
    let (sender, inputs) = sync_channel(256);
    let worker = worker::start(cx.connect()?, cx.home.clone(), sender.clone())?;
    screen::listen(sender)?;
    let mut app = App::new(Instant::now(), start::Choices::of_caller());
    loop {
        let mut screen = Screen::enter()?;
        let control = loop {
            screen.draw(|frame| view::draw(frame, &mut app))?;
            let control = handle_inputs(&mut app, &inputs);
            for instruction in app.take_instructions() {
                if let Err(instruction) = worker.try_send(instruction) {
                    app.instruction_failed(instruction, "The daemon is busy. Try again.");
                }
            }
            if let Some(control) = control {
                break control;
            }
        };
        drop(screen);
        match control {
            Control::Quit => return Ok(Exit::Done),
            Control::Suspend => screen::suspend()?,
        }
    }
}

/// Waits for an input, and handles inputs until the next frame is due.
fn handle_inputs(app: &mut App, inputs: &Receiver<Input>) -> Option<Control> {
    let next_frame = Instant::now() + FRAME_INTERVAL;
    let Ok(mut input) = inputs.recv() else { return Some(Control::Quit) };
    loop {
        app.now = Instant::now();
        match input {
            Input::Daemon(update) => app.apply(update),
            Input::Terminal(event) => return app.handle_event(event),
            Input::Signal(control) => return Some(control),
        }
        input = inputs.recv_timeout(next_frame.checked_duration_since(app.now)?).ok()?;
    }
}
