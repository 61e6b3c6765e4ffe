//! The terminal, which is restored however the program ends.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::mpsc::SyncSender;
use std::thread;

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste};
use ratatui::crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute};
use ratatui::style::Color;
use ratatui::{Frame, Terminal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use super::message::{Control, Input};

pub struct Screen {
    /// Its own `drop` would panic on a terminal that has hung up.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    colours: bool,
}

impl Screen {
    pub fn enter() -> io::Result<Self> {
        let terminal = Terminal::new(CrosstermBackend::new(BufWriter::new(io::stdout())))?;
        let colours = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let screen = Self { terminal: ManuallyDrop::new(terminal), colours };
        terminal::enable_raw_mode()?;
        // With bracketed paste, pasted text is never taken for keys.
        let clear = terminal::Clear(terminal::ClearType::All);
        execute!(io::stdout(), EnterAlternateScreen, clear, EnableBracketedPaste)?;
        Ok(screen)
    }

    pub fn draw(&mut self, render: impl FnOnce(&mut Frame)) -> io::Result<()> {
        let drawn = self.terminal.draw(|frame| {
            render(frame);
            if !self.colours {
                frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
            }
        });
        drawn.map(drop)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn restore() {
    // These fail only if the terminal is gone.
    let _ = execute!(io::stdout(), DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
    let _ = terminal::disable_raw_mode();
}

/// Sends keys and signals to `inputs` from now on, and makes a panic in any thread end cleanly.
pub fn listen(inputs: SyncSender<Input>) -> io::Result<()> {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        restore();
        report(panic);
        std::process::exit(101);
    }));
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?;
    let for_signals = inputs.clone();
    thread::Builder::new().spawn(move || {
        let control = |signal| if signal == SIGTSTP { Control::Suspend } else { Control::Quit };
        signals
            .forever()
            .try_for_each(|signal| for_signals.send(Input::Signal(control(signal))).ok())
    })?;
    thread::Builder::new().spawn(move || {
        while let Ok(event) = event::read() {
            inputs.send(Input::Terminal(event)).ok()?;
        }
        inputs.send(Input::Signal(Control::Quit)).ok()
    })?;
    Ok(())
}

/// Stops the process, as Ctrl-Z would, and returns after `fg`.
pub fn suspend() -> io::Result<()> {
    signal_hook::low_level::raise(SIGSTOP)
}
