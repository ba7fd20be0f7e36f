//! Tests of how launches are submitted.

use super::*;
use crate::{
    DeviceChoice,
    gpu::kernel_table::{Fill, Launch},
    tests::present,
};

/// A driver of the test's own, and a buffer of `len` words on it.
fn open_with_buffer(len: usize) -> Option<(Wgpu, Binding)> {
    present(DeviceChoice::Wgpu)?;
    let driver = Wgpu::new(Graphics::headless().unwrap()).unwrap();
    let buffer = driver.allocate(len).unwrap();
    Some((driver, Binding { buffer, offset: 0, len }))
}

#[test]
fn a_submission_that_silently_does_not_run_is_an_error_on_wgpu() {
    let Some((driver, y)) = open_with_buffer(2) else { return };
    let one_group = Workload { groups: 1, reads: 2 };
    let fill = |value: f32| driver.launch(Fill::KERNEL, &[2, value.to_bits()], &[y], one_group);
    fill(1.0).unwrap();
    assert_eq!(driver.download(&[y]).unwrap(), [[1.0; 2]]);

    fill(2.0).unwrap();
    drop(driver.encode(&mut lock(&driver.state)).unwrap());
    // Later submissions do run, but what they read may be stale.
    for from in [&[y][..], &[], &[y]] {
        let error = driver.download(from).unwrap_err();
        assert_eq!(error.cause(), "the GPU failed (the system stopped some of its work)");
    }
}

#[test]
fn long_work_is_spread_over_submissions_on_wgpu() {
    let (groups, len) = (1024, 1024 * Fill::KERNEL.threads as usize);
    let Some((driver, y)) = open_with_buffer(len) else { return };
    // The number of launches, the reads of each, and the submissions that they must take.
    let cases = [(8, 1000, 1), (8, MOST_READS / 2, 4), (1, 8 * MOST_READS, 8)];
    for (value, (launches, reads, submissions)) in [1.0_f32, 2.0, 3.0].into_iter().zip(cases) {
        let (before, scalars) = (lock(&driver.state).submitted, [len as u32, value.to_bits()]);
        for _ in 0..launches {
            driver.launch(Fill::KERNEL, &scalars, &[y], Workload { groups, reads }).unwrap();
        }
        assert!(driver.download(&[y]).unwrap() == [vec![value; len]]);
        assert_eq!(lock(&driver.state).submitted - before, submissions);
    }
}
