//! Cooperative preemption: background training pauses inside its kernels while the explorer has
//! more urgent work. Results do not change.

use std::{
    cell::{Cell, OnceCell},
    sync::Arc,
};

/// Called at every yield point. It blocks for as long as the thread should pause.
pub type YieldHook = Arc<dyn Fn() + Send + Sync>;

thread_local! {
    static HOOK: OnceCell<YieldHook> = const { OnceCell::new() };
    static IS_BACKGROUND: Cell<bool> = const { Cell::new(false) };
}

/// A thread pool for background work, whose threads call `wait` at every [`yield_point`].
pub fn preemptible_workers(threads: usize, wait: YieldHook) -> rayon::ThreadPoolBuilder {
    let install = move |_| {
        mark_as_background();
        HOOK.with(|slot| _ = slot.set(wait.clone()));
    };
    rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(install)
}

/// From now on, this thread keeps only a few milliseconds of work in a GPU's queue. Frames and
/// urgent work then never wait behind more.
pub fn mark_as_background() {
    IS_BACKGROUND.set(true);
}

pub fn is_background() -> bool {
    IS_BACKGROUND.get()
}

/// Pauses here if this thread is preemptible and its hook says so. Kernels call it before each
/// task.
pub fn yield_point() {
    HOOK.with(|wait| {
        if let Some(wait) = wait.get() {
            wait();
        }
    });
}
