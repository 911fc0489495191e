//! Runs the library without the GIL, so that Ctrl-C can stop it, calls do not wait for each other, and a fork is safe.

use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use robust_nw::Progress;

use crate::errors::convert_error;

/// A job on one column of up to this many rows ends before a signal would be noticed.
const MAX_SHORT_JOB_ROWS: usize = 1 << 16;
const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// A forked child inherits rayon's pools without their threads, so it must not use them.
static INITIAL_PROCESS_ID: OnceLock<u32> = OnceLock::new();
/// Each long job has a pool to itself, so it blocks neither other calls nor those of its own callback.
/// The lock is held only with the GIL, and so never during a fork.
static IDLE_POOLS: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

thread_local! {
    /// That of the call which this thread is running.
    static CONTEXT: RefCell<Option<Arc<CallContext>>> = const { RefCell::new(None) };
}

pub struct CallContext {
    callback: Option<Py<PyAny>>,
    /// Why the call must stop.
    error: OnceLock<PyErr>,
}

impl CallContext {
    /// Sends the progress of `job` to this call, on whichever thread it runs.
    pub fn run_within<Output>(self: &Arc<Self>, job: impl FnOnce() -> Output) -> Output {
        let outer = CONTEXT.replace(Some(self.clone()));
        let output = job();
        CONTEXT.set(outer);
        output
    }

    pub fn is_cancelled(&self) -> bool {
        self.error.get().is_some()
    }
}

pub fn record_process_id() {
    INITIAL_PROCESS_ID.get_or_init(std::process::id);
}

fn acquire_pool() -> PyResult<ThreadPool> {
    let mut pools = IDLE_POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    match pools.pop_if(|(owner, _)| *owner == std::process::id()) {
        Some((_, pool)) => Ok(pool),
        None => ThreadPoolBuilder::new().build().map_err(|error| PyRuntimeError::new_err(error.to_string())),
    }
}

/// The progress callback of every model.
pub fn report_progress(progress: Progress) -> ControlFlow<()> {
    let Some(context) = CONTEXT.with_borrow(Clone::clone) else { return ControlFlow::Continue(()) };
    if let Some(callback) = &context.callback {
        let Progress { stage, trials, done, total, .. } = progress;
        if let Err(error) =
            Python::attach(|py| callback.call1(py, (format!("{stage:?}"), trials, done, total)))
        {
            context.error.get_or_init(|| error);
        }
    }
    if context.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

/// Runs a job on this many rows and columns. `callback` gets its progress, and cancels it by raising.
pub fn run_job<Output: Send>(
    py: Python<'_>,
    [row_count, column_count]: [usize; 2],
    callback: Option<Py<PyAny>>,
    job: impl FnOnce(&Arc<CallContext>) -> robust_nw::Result<Output> + Send,
) -> PyResult<Output> {
    let context = Arc::new(CallContext { callback, error: OnceLock::new() });
    let job = || context.run_within(|| job(&context));
    let is_short = context.callback.is_none() && column_count == 1 && row_count <= MAX_SHORT_JOB_ROWS;
    let result = if is_short && INITIAL_PROCESS_ID.get() == Some(&std::process::id()) {
        Some(py.detach(job))
    } else {
        let pool = acquire_pool()?;
        let result = py.detach(|| run_in_pool(&pool, &context, job));
        IDLE_POOLS.lock().unwrap_or_else(PoisonError::into_inner).push((std::process::id(), pool));
        result
    };
    if let Some(error) = context.error.get() {
        return Err(error.clone_ref(py));
    }
    result
        .ok_or_else(|| PyRuntimeError::new_err("the job gave no result"))?
        .map_err(|error| convert_error(py, error))
}

/// Runs the job on one of the pool's threads, while this one checks for signals, which only it can.
fn run_in_pool<Output: Send>(
    pool: &ThreadPool,
    context: &CallContext,
    job: impl FnOnce() -> Output + Send,
) -> Option<Output> {
    let (sender, receiver) = mpsc::channel();
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(job())));
        loop {
            match receiver.recv_timeout(SIGNAL_CHECK_INTERVAL) {
                Err(RecvTimeoutError::Timeout) => {
                    if let Err(error) = Python::attach(|py| py.check_signals()) {
                        context.error.get_or_init(|| error);
                    }
                }
                result => return result.ok(),
            }
        }
    })
}
