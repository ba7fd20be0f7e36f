// The last kernel of every submission. `completed` counts the submissions that have run to their end,
// and stays where it is for ever once one has not.

@group(0) @binding(0) var<uniform> submitted_before: u32;
@group(0) @binding(1) var<storage, read_write> completed: u32;

@compute @workgroup_size(1)
fn count_submission() {
    if completed == submitted_before {
        completed += 1u;
    }
}
