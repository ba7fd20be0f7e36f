// Sliding windows over a square feature map, [side · side, channels], with a thread for each output
// element.

#define GROUP 256
#include "common.slang"

// The input pixel at `place` in the window of an output `pixel`, or −1 in the padding.
int input_pixel(uint pixel, uint place, uint side, uint output_side, uint size, uint stride,
                uint padding) {
    int row = int(pixel / output_side * stride + place / size) - int(padding);
    int column = int(pixel % output_side * stride + place % size) - int(padding);
    bool is_inside = row >= 0 && column >= 0 && row < int(side) && column < int(side);
    return is_inside ? row * int(side) + column : -1;
}

// im2col: each output pixel's window becomes one row, [window row, window column, channel].
KERNEL(unfold, uniform uint count, uniform uint channels, uniform uint side,
       uniform uint output_side, uniform uint size, uniform uint stride, uniform uint padding,
       uniform Input x, uniform Output y) {
    uint i = thread_index(grid, lane), area = size * size;
    if (i >= count) return;
    int source = input_pixel(i / channels / area, i / channels % area, side, output_side, size, stride, padding);
    y[i] = source < 0 ? 0.0 : x[uint(source) * channels + i % channels];
}

KERNEL(max_pool, uniform uint count, uniform uint channels, uniform uint side,
       uniform uint output_side, uniform uint size, uniform uint stride, uniform uint padding,
       uniform Input x, uniform Output y) {
    uint i = thread_index(grid, lane);
    if (i >= count) return;
    float largest = LOWEST;
    for (uint place = 0; place < size * size; place++) {
        int source = input_pixel(i / channels, place, side, output_side, size, stride, padding);
        if (source >= 0) largest = max(largest, x[uint(source) * channels + i % channels]);
    }
    y[i] = largest;
}
