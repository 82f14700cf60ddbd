//! Shows the library's log records on standard error: a spinner on a terminal, lines elsewhere.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anstyle::AnsiColor;
use indicatif::{ProgressBar, ProgressStyle};
use log::{Level, LevelFilter, Log, Metadata, Record};
use parking_lot::Mutex;

use crate::quote;

static SPINNER: Mutex<Option<ProgressBar>> = Mutex::new(None);

struct Progress;

pub fn install() {
    if log::set_logger(&Progress).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

/// Takes the spinner off the screen, before anything else is printed.
pub fn clear() {
    if let Some(spinner) = SPINNER.lock().take() {
        spinner.finish_and_clear();
    }
}

fn start_spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner:.cyan} {elapsed:>3} {wide_msg}");
    let spinner = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}

impl Log for Progress {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("deputy")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let text = quote::terminal(&record.args().to_string());
        if record.level() <= Level::Warn {
            clear();
            let style = AnsiColor::Yellow.on_default().bold();
            drop(writeln!(
                anstream::stderr(),
                "{style}warning:{style:#} {text}"
            ));
        } else if std::io::stderr().is_terminal() {
            SPINNER
                .lock()
                .get_or_insert_with(start_spinner)
                .set_message(text);
        } else {
            drop(writeln!(std::io::stderr(), "deputy: {text}"));
        }
    }

    fn flush(&self) {}
}
