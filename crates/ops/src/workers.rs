//! Runs a sequence of kernels inside rayon's thread pool, so that no kernel waits for a thread to
//! wake up.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use web_time::{Duration, Instant};

/// Runs `work` on a thread of the pool. From any other thread, each parallel kernel would first
/// have to wake a worker, which takes longer than a small matmul does.
pub fn on_worker<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let mut result = None;
    run_in_pool(Box::new(|| result = Some(work())));
    result.expect("the work has run")
}

/// Not generic, so that rayon's code is compiled once and not for every caller.
fn run_in_pool(work: Box<dyn FnOnce() + Send + '_>) {
    rayon::scope(|_| work());
}

/// [`on_worker`], for a sequence of very short kernels. Idle workers would fall asleep between
/// them, so they poll for tasks instead, until `work` is done or there has been none for a while.
pub fn on_spinning_workers<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    const IDLE_LIMIT: Duration = Duration::from_micros(500);
    let is_done = Arc::new(AtomicBool::new(false));
    on_worker(|| {
        for _ in 1..rayon::current_num_threads().min(8) {
            let is_done = is_done.clone();
            rayon::spawn(move || {
                let mut last_task = Instant::now();
                while !is_done.load(Ordering::Relaxed) && last_task.elapsed() < IDLE_LIMIT {
                    if rayon::yield_now() == Some(rayon::Yield::Executed) {
                        last_task = Instant::now();
                    }
                }
            });
        }
        let result = work();
        is_done.store(true, Ordering::Relaxed);
        result
    })
}
