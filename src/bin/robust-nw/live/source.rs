//! Reads a stream in whole lines, until it ends or a signal arrives.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::Result;

use crate::input::text::{MAX_LINE_LENGTH, is_line_break};
use crate::signals;

const READ_SIZE: usize = 1 << 16;
/// After a signal, how long to wait for a read that is already under way.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(50);

enum Event {
    /// Empty at the end of the input.
    Read(io::Result<Vec<u8>>),
    Signal,
}

/// The input is read on another thread, because a signal cannot interrupt a blocked read.
pub struct LineSource {
    events: Receiver<Event>,
    /// The exit status for the signal that arrived, or 0.
    signal_status: Arc<AtomicI32>,
    /// The start of a line whose end has not arrived.
    partial_line: Vec<u8>,
    error: Option<io::Error>,
    pub is_finished: bool,
}

impl LineSource {
    pub fn start(mut input: Box<dyn Read + Send>) -> Result<Self> {
        let ((sender, events), signal_status) = (mpsc::sync_channel(1), Arc::new(AtomicI32::new(0)));
        let (signal_sender, status) = (sender.clone(), signal_status.clone());
        signals::install_handler(move |new_status| {
            // A second signal ends a process whose output is blocked.
            if status.swap(new_status, Ordering::SeqCst) != 0 {
                std::process::exit(new_status);
            }
            // If the channel is full, the receiver is about to wake anyway.
            let _ = signal_sender.try_send(Event::Signal);
        })?;
        let status = signal_status.clone();
        std::thread::spawn(move || {
            let mut buffer = vec![0; READ_SIZE];
            while status.load(Ordering::SeqCst) == 0 {
                let result = input.read(&mut buffer).map(|length| buffer[..length].to_vec());
                let has_more = result.as_ref().is_ok_and(|bytes| !bytes.is_empty());
                if sender.send(Event::Read(result)).is_err() || !has_more {
                    break;
                }
            }
        });
        Ok(Self { events, signal_status, partial_line: Vec::new(), error: None, is_finished: false })
    }

    pub fn is_interrupted(&self) -> bool {
        self.signal_status.load(Ordering::SeqCst) != 0
    }

    /// Waits for whole lines. It returns an unterminated one only at the end, or over [`MAX_LINE_LENGTH`].
    pub fn read_lines(&mut self) -> Vec<u8> {
        while !self.is_finished && self.partial_line.len() <= MAX_LINE_LENGTH {
            let event = if self.is_interrupted() {
                self.events.recv_timeout(DRAIN_TIMEOUT).ok()
            } else {
                self.events.recv().ok()
            };
            match event {
                Some(Event::Signal) => {}
                Some(Event::Read(Ok(bytes))) if !bytes.is_empty() => {
                    let search_start = self.partial_line.len().saturating_sub(1);
                    self.partial_line.extend(bytes);
                    // A final CR may be the first half of CR LF.
                    let searched = self.partial_line.strip_suffix(b"\r").unwrap_or(&self.partial_line);
                    if let Some(last_break) = searched[search_start..].iter().rposition(is_line_break) {
                        let rest = self.partial_line.split_off(search_start + last_break + 1);
                        return std::mem::replace(&mut self.partial_line, rest);
                    }
                }
                Some(Event::Read(result)) => (self.error, self.is_finished) = (result.err(), true),
                None => self.is_finished = true,
            }
        }
        std::mem::take(&mut self.partial_line)
    }

    /// The process's exit status, or the error that ended the input.
    pub fn into_status(self) -> Result<u8> {
        self.error
            .map_or_else(|| Ok(self.signal_status.load(Ordering::SeqCst) as u8), |error| Err(error.into()))
    }
}
