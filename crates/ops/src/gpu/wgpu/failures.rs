//! Turns wgpu's failures into errors. Left alone, wgpu panics on each of them.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use super::Graphics;
use crate::{Error, Result, gpu::driver::gpu_failure};

/// Runs `work`, and returns any wgpu error that it causes. On a lost device, wgpu does nothing and
/// reports nothing, so that is checked too.
pub fn with_error_scopes<T>(graphics: &Graphics, work: impl FnOnce() -> T) -> Result<T> {
    let filters = [
        wgpu::ErrorFilter::Internal,
        wgpu::ErrorFilter::Validation,
        wgpu::ErrorFilter::OutOfMemory,
    ];
    let (scopes, value) = (filters.map(|filter| graphics.device.push_error_scope(filter)), work());
    let errors: Vec<_> =
        scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
    graphics.check_not_lost()?;
    match errors.first() {
        None => Ok(value),
        Some(wgpu::Error::OutOfMemory { .. }) => Err(Error::gpu_memory("wgpu has no more")),
        Some(error) => Err(gpu_failure(error)),
    }
}

thread_local! {
    static IS_POLLING: Cell<bool> = const { Cell::new(false) };
}

/// Blocks until `submission` has run. If the device is lost meanwhile, `Device::poll` panics whatever
/// error scope is open. That panic is caught, and is not printed.
pub fn wait_for(graphics: &Graphics, submission: wgpu::SubmissionIndex) -> Result<()> {
    static SILENCE: Once = Once::new();
    SILENCE.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_POLLING.get() {
                usual(info);
            }
        }));
    });
    let wait = wgpu::PollType::Wait { submission_index: Some(submission), timeout: None };
    IS_POLLING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| graphics.device.poll(wait)));
    IS_POLLING.set(false);
    graphics.check_not_lost()?;
    outcome.map_err(|_| gpu_failure("the device was lost"))?.map(drop).map_err(gpu_failure)
}
