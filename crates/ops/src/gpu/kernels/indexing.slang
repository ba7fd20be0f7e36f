// Kernels that move or add up rows and columns.

#define GROUP 256
#include "common.slang"

// Copies a block of `count` elements in rows of `columns`. Each side has the index of the block's
// first element, and the distance between its rows.
KERNEL(copy_block, uniform uint count, uniform uint columns, uniform uint x_start,
       uniform uint x_stride, uniform uint y_start, uniform uint y_stride, uniform Input x,
       uniform Output y) {
    uint i = thread_index(grid, lane);
    if (i >= count) return;
    uint row = i / columns, column = i % columns;
    y[y_start + row * y_stride + column] = x[x_start + row * x_stride + column];
}

// y[row] = x[indices[row]]
KERNEL(gather, uniform uint count, uniform uint columns, uniform Input x, uniform Indices indices,
       uniform Output y) {
    uint i = thread_index(grid, lane);
    if (i < count) y[i] = x[indices[i / columns] * columns + i % columns];
}

// The gradient of `gather`. `readers` lists, for each row of x, the rows of y that took it.
KERNEL(scatter_add, uniform uint count, uniform uint columns, uniform Input dy,
       uniform Indices readers, uniform Output dx) {
    uint i = thread_index(grid, lane);
    if (i >= count) return;
    uint row = i / columns, column = i % columns, end = readers[row + 1];
    float sum = 0.0;
    for (uint at = readers[row]; at < end; at++) sum += dy[readers[at] * columns + column];
    dx[i] = sum;
}

// y[row] = scale·Σ x[row], with a workgroup for each row.
KERNEL(row_sums, uniform uint rows, uniform uint columns, uniform float scale, uniform Input x,
       uniform Output y) {
    uint row = group_index(grid);
    if (row >= rows) return;
    float sum = 0.0;
    for (uint column = lane; column < columns; column += GROUP) sum += x[row * columns + column];
    sum = group_sum(sum, lane);
    if (lane == 0) y[row] = scale * sum;
}

KERNEL(row_sums_backward, uniform uint count, uniform uint columns, uniform float scale,
       uniform Input dy, uniform Output dx) {
    uint i = thread_index(grid, lane);
    if (i < count) dx[i] = scale * dy[i / columns];
}

// A workgroup adds up 16 columns, with 16 threads sharing the rows of each.
KERNEL(column_sums, uniform uint rows, uniform uint columns, uniform Input x, uniform Output y) {
    uint column = group_index(grid) * 16 + lane % 16;
    float sum = 0.0;
    if (column < columns) {
        for (uint row = lane / 16; row < rows; row += 16) sum += x[row * columns + column];
    }
    lane_values[lane] = sum;
    GroupMemoryBarrierWithGroupSync();
    if (lane >= 16 || column >= columns) return;
    for (uint other = lane + 16; other < GROUP; other += 16) sum += lane_values[other];
    y[column] = sum;
}
