//! Runs a handler when a signal would otherwise terminate the process.

use anyhow::Result;

/// Calls `handler` on another thread for each signal, with the conventional exit status for it.
#[cfg(unix)]
pub fn install_handler(handler: impl FnMut(i32) + Send + 'static) -> Result<()> {
    use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

    // A handler would undo `nohup`. Only Linux shows the ignored signals without `unsafe`, so
    // elsewhere the optional signals keep their disposition.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let is_default = |signal: &i32| mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 0);
    let optional = [SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2].into_iter().filter(is_default);
    let mut signals = signal_hook::iterator::Signals::new(optional.chain([SIGINT, SIGTERM]))?;
    std::thread::spawn(move || signals.forever().map(|signal| 128 + signal).for_each(handler));
    Ok(())
}

#[cfg(not(unix))]
pub fn install_handler(mut handler: impl FnMut(i32) + Send + 'static) -> Result<()> {
    Ok(ctrlc::set_handler(move || handler(130))?)
}
