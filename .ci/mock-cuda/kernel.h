// What the driver and the translated kernels share.

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef _Float16 f16;
typedef float f32;

// A thread's place in the grid, under PTX's names, and the memory that it can reach by name.
typedef struct {
  struct { u32 x, y, z; } tid, ntid, ctaid, nctaid;
  void **parameters;
  u8 *shared;
} Thread;

// Where a thread is: at its start, at its end, or else at the barrier with that number.
enum { STARTED = 0, ENDED = -1 };

typedef struct {
  const char *name;
  const char *ptx;
  // How many parameters are scalars, and how many buffers follow them.
  u32 scalars, buffers;
  u32 shared_bytes;
  // The size of a thread's registers and local memory, which are kept while it waits at a barrier.
  u32 state_bytes;
  // Runs one thread from `place` to its next barrier or its end, and returns that place.
  int (*run)(const Thread *thread, void *state, int place);
} Kernel;

// The last entry has no name.
extern const Kernel KERNELS[];

// Ends the process, for something that a real driver or GPU might not survive.
_Noreturn void fault(const char *cause);

// The same bits as another type of the same size.
#define BITS_AS(To, From, value) (((union { From from; To to; }){value}).to)

static inline void *aligned(u64 address, u64 size) {
  if (address % size != 0) fault("a kernel uses a misaligned address");
  return (void *)address;
}

static inline u32 insert_bits(u32 bits, u32 into, u32 start, u32 count) {
  u32 mask = ((1ull << count) - 1) << start;
  return (into & ~mask) | (bits << start & mask);
}

// a·b + c, rounded towards minus infinity. `exp` needs it.
static inline f32 fma_rounded_down(f32 a, f32 b, f32 c) {
  f32 nearest = fmaf(a, b, c);
  return nearest > (long double)a * b + c ? nextafterf(nearest, -INFINITY) : nearest;
}

static inline u32 truncated_to_u32(f32 x) {
  return x >= 4294967296.0f ? UINT32_MAX : x > 0 ? (u32)x : 0;
}
