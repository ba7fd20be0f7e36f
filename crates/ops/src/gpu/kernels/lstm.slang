// The element-wise part of an LSTM cell, with a thread for each element of the state. A row of `z`
// holds four gates of `width` each: input, forget, candidate, output.

#define GROUP 256
#include "common.slang"

// Where the input gate of element `i` of the state is in `z`.
uint gates_at(uint i, uint width) {
    return i / width * 4 * width + i % width;
}

// c′ = σ(f)·c + σ(i)·tanh(c̃)
KERNEL(lstm_cell, uniform uint count, uniform uint width, uniform Input z, uniform Input c,
       uniform Output y) {
    uint i = thread_index(grid, lane), at = gates_at(i, width);
    if (i >= count) return;
    y[i] = sigmoid(z[at + width]) * c[i] + sigmoid(z[at]) * bounded_tanh(z[at + 2 * width]);
}

KERNEL(lstm_cell_backward, uniform uint count, uniform uint width, uniform Input z,
       uniform Input c, uniform Input dy, uniform Output dz, uniform Output dc) {
    uint i = thread_index(grid, lane), at = gates_at(i, width);
    if (i >= count) return;
    float input = sigmoid(z[at]), forget = sigmoid(z[at + width]);
    float candidate = bounded_tanh(z[at + 2 * width]);
    dz[at] = dy[i] * candidate * input * (1.0 - input);
    dz[at + width] = dy[i] * c[i] * forget * (1.0 - forget);
    dz[at + 2 * width] = dy[i] * input * (1.0 - candidate * candidate);
    dz[at + 3 * width] = 0.0;
    dc[i] = dy[i] * forget;
}

// h′ = σ(o)·tanh(c′)
KERNEL(lstm_hidden, uniform uint count, uniform uint width, uniform Input z, uniform Input c,
       uniform Output y) {
    uint i = thread_index(grid, lane);
    if (i < count) y[i] = sigmoid(z[gates_at(i, width) + 3 * width]) * bounded_tanh(c[i]);
}

KERNEL(lstm_hidden_backward, uniform uint count, uniform uint width, uniform Input z,
       uniform Input c, uniform Input dy, uniform Output dz, uniform Output dc) {
    uint i = thread_index(grid, lane), at = gates_at(i, width);
    if (i >= count) return;
    float output = sigmoid(z[at + 3 * width]), activated = bounded_tanh(c[i]);
    for (uint gate = 0; gate < 3; gate++) dz[at + gate * width] = 0.0;
    dz[at + 3 * width] = dy[i] * activated * output * (1.0 - output);
    dc[i] = dy[i] * output * (1.0 - activated * activated);
}
