//! Time and peak memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

static COUNTING: AtomicBool = AtomicBool::new(false);
static IN_USE: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

/// The system's allocator, which counts bytes only on request so that timed runs do not pay for it.
struct CountingAllocator;

fn count(bytes: isize) {
    if COUNTING.load(Relaxed) {
        PEAK.fetch_max(IN_USE.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }
}

// SAFETY: every call is passed on unchanged to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

pub struct Measured {
    /// On one thread and on two.
    pub seconds: [f64; 2],
    pub peak_bytes: f64,
    pub answer: Vec<f64>,
}

/// The best time of up to 200 runs in about a second.
pub fn measure_best_time<T>(job: impl Fn() -> T) -> f64 {
    let (started, mut best) = (Instant::now(), f64::INFINITY);
    for run in 1..=200 {
        let start = Instant::now();
        black_box(job());
        best = best.min(start.elapsed().as_secs_f64());
        if started.elapsed() > Duration::from_secs(if run < 3 { 3 } else { 1 }) {
            break;
        }
    }
    best
}

/// Runs the job as a program would: from a thread outside the pool, which has two.
pub fn measure_on_two_threads(job: impl Fn() -> Vec<f64>) -> Measured {
    [&IN_USE, &PEAK].iter().for_each(|counter| counter.store(0, Relaxed));
    COUNTING.store(true, Relaxed);
    let answer = job();
    COUNTING.store(false, Relaxed);
    Measured { seconds: [f64::NAN, measure_best_time(job)], peak_bytes: PEAK.load(Relaxed) as f64, answer }
}

pub fn measure_on_one_and_two(job: impl Fn() -> Vec<f64> + Sync) -> Measured {
    let alone = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread can start");
    let measured = measure_on_two_threads(&job);
    Measured { seconds: [alone.install(|| measure_best_time(&job)), measured.seconds[1]], ..measured }
}
