//! Advice about devices, which the command line words with its flags. See `advice` in `boustro_core`.

pub const USE_CPU: &str = "choose the CPU as the device";
pub const USE_WGPU: &str = "Choose wgpu as the device";
pub const SMALL_BATCHES: &str = "set images to 5";
pub const RESUME: &str = "when it is resumed";
