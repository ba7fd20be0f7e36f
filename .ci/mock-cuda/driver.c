// A mock of NVIDIA's driver, for tests only. It has the functions that Boustro calls, and runs the
// kernels on the CPU, one thread at a time from barrier to barrier. It is no GPU: nothing runs in
// parallel or later than it is called, and approximate instructions are exact.
//
//   MOCK_CUDA_REVERSE=1      runs blocks and threads in reverse order, which shows most races
//   MOCK_CUDA_MEMORY=N       has N bytes of memory
//   MOCK_CUDA_LOST_AFTER=N   loses the device after N launches
//   MOCK_CUDA_LOG=FILE       appends a line when the driver starts, and when the context opens or closes
//   CUDA_VISIBLE_DEVICES     hides the device unless it starts with 0

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernel.h"

typedef enum {
  SUCCESS = 0,
  OUT_OF_MEMORY = 2,
  NO_DEVICE = 100,
  INVALID_DEVICE = 101,
  LAUNCH_FAILED = 719,
} Result;

typedef struct Allocation {
  u8 *start;
  size_t bytes;
  struct Allocation *next;
} Allocation;

// The one device's primary context.
static struct {
  int references;
  Allocation *allocations;
  u64 bytes_in_use;
  u64 launches;
} context;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local void *current_context;

// Memory that nothing has written is filled with this, which makes its floats NaNs.
static const int UNWRITTEN = 0xff;

_Noreturn void fault(const char *cause) {
  fprintf(stderr, "mock CUDA driver: %s\n", cause);
  abort();
}

static u64 setting(const char *name, u64 otherwise) {
  return getenv(name) ? strtoull(getenv(name), NULL, 10) : otherwise;
}

static void record(const char *event) {
  if (!getenv("MOCK_CUDA_LOG")) return;
  FILE *log = fopen(getenv("MOCK_CUDA_LOG"), "a");
  if (!log) fault("MOCK_CUDA_LOG cannot be written");
  fprintf(log, "%s\n", event);
  fclose(log);
}

// Starts a call that needs the context. `leave` ends it.
static void enter(void) {
  pthread_mutex_lock(&mutex);
  if (current_context != &context || context.references == 0) fault("the thread has no context");
}

static Result leave(Result result) {
  pthread_mutex_unlock(&mutex);
  return result;
}

static bool is_lost(void) {
  return context.launches > setting("MOCK_CUDA_LOST_AFTER", UINT64_MAX);
}

static void *checked(u64 address, u64 bytes) {
  for (Allocation *it = context.allocations; it; it = it->next) {
    if (address >= (u64)it->start && address + bytes <= (u64)it->start + it->bytes) return (void *)address;
  }
  fault("a copy or a kernel's buffer is not inside an allocation");
}

// The driver and its device

Result cuInit(u32 flags) {
  record("driver started");
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  return !visible || visible[0] == '0' ? SUCCESS : NO_DEVICE;
}

Result cuGetErrorString(Result error, const char **text) {
  *text = error == OUT_OF_MEMORY   ? "out of memory"
          : error == NO_DEVICE     ? "no CUDA-capable device is detected"
          : error == LAUNCH_FAILED ? "unspecified launch failure"
                                   : "invalid device ordinal";
  return SUCCESS;
}

Result cuDeviceGet(int *device, int ordinal) {
  *device = 0;
  return ordinal == 0 ? SUCCESS : INVALID_DEVICE;
}

Result cuDeviceGetName(char *name, int room, int device) {
  snprintf(name, room, "mock driver, no GPU");
  return SUCCESS;
}

// Boustro asks only for the parts of the PCI address.
Result cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = 0;
  return SUCCESS;
}

// The context

Result cuDevicePrimaryCtxRetain(void **handle, int device) {
  pthread_mutex_lock(&mutex);
  if (context.references++ == 0) record("context opened");
  *handle = &context;
  return leave(SUCCESS);
}

Result cuDevicePrimaryCtxRelease_v2(int device) {
  pthread_mutex_lock(&mutex);
  if (context.references == 0) fault("the context is released too often");
  if (--context.references == 0) {
    if (context.allocations) fault("memory was not freed");
    record("context closed");
  }
  return leave(SUCCESS);
}

Result cuCtxSetCurrent(void *handle) {
  current_context = handle;
  return SUCCESS;
}

Result cuCtxSynchronize(void) {
  enter();
  return leave(is_lost() ? LAUNCH_FAILED : SUCCESS);
}

// Memory

Result cuMemAlloc_v2(u64 *address, size_t bytes) {
  enter();
  if (bytes == 0) fault("an allocation is empty");
  if (is_lost()) return leave(LAUNCH_FAILED);
  if (context.bytes_in_use + bytes > setting("MOCK_CUDA_MEMORY", 8ull << 30)) return leave(OUT_OF_MEMORY);
  Allocation *new = malloc(sizeof *new);
  *new = (Allocation){memset(aligned_alloc(256, (bytes + 255) / 256 * 256), UNWRITTEN, bytes), bytes,
                      context.allocations};
  context.allocations = new;
  context.bytes_in_use += bytes;
  *address = (u64)new->start;
  return leave(SUCCESS);
}

Result cuMemFree_v2(u64 address) {
  enter();
  Allocation **link = &context.allocations;
  while (*link && (u64)(*link)->start != address) link = &(*link)->next;
  Allocation *old = *link;
  if (!old) fault("an address is freed that is not allocated");
  *link = old->next;
  context.bytes_in_use -= old->bytes;
  free(old->start);
  free(old);
  return leave(is_lost() ? LAUNCH_FAILED : SUCCESS);
}

Result cuMemcpyHtoDAsync_v2(u64 to, const void *from, size_t bytes, void *stream) {
  enter();
  if (is_lost()) return leave(LAUNCH_FAILED);
  memcpy(checked(to, bytes), from, bytes);
  return leave(SUCCESS);
}

Result cuMemcpyDtoH_v2(void *to, u64 from, size_t bytes) {
  enter();
  if (is_lost()) return leave(LAUNCH_FAILED);
  memcpy(to, checked(from, bytes), bytes);
  return leave(SUCCESS);
}

// Kernels. A module has one, so both handles point to its entry in KERNELS.

Result cuModuleLoadData(const Kernel **module, const char *ptx) {
  enter();
  for (*module = KERNELS; (*module)->name; ++*module) {
    if (strcmp((*module)->ptx, ptx) == 0) return leave(is_lost() ? LAUNCH_FAILED : SUCCESS);
  }
  fault("the program has other PTX than this library was built from");
}

Result cuModuleGetFunction(const Kernel **function, const Kernel *module, const char *name) {
  if (strcmp(module->name, name) != 0) fault("a module has no kernel of that name");
  *function = module;
  return SUCCESS;
}

Result cuModuleUnload(const Kernel *module) {
  enter();
  return leave(SUCCESS);
}

static void run_block(const Kernel *kernel, Thread *thread, u8 *states, bool in_reverse) {
  u32 count = thread->ntid.x;
  memset(thread->shared, UNWRITTEN, kernel->shared_bytes);
  for (int place = STARTED, next = STARTED; place != ENDED; place = next) {
    for (u32 turn = 0; turn < count; turn++) {
      thread->tid.x = in_reverse ? count - 1 - turn : turn;
      int reached = kernel->run(thread, states + thread->tid.x * kernel->state_bytes, place);
      if (turn > 0 && reached != next) fault("the threads of a block do not all reach one barrier");
      next = reached;
    }
  }
}

Result cuLaunchKernel(const Kernel *kernel, u32 grid_x, u32 grid_y, u32 grid_z, u32 block_x, u32 block_y,
                      u32 block_z, u32 shared_bytes, void *stream, void **parameters, void **extra) {
  enter();
  if (grid_x == 0 || grid_x > INT32_MAX || block_x == 0 || block_x > 1024) {
    fault("a grid or block has a size that CUDA refuses");
  }
  if (grid_y != 1 || grid_z != 1 || block_y != 1 || block_z != 1 || shared_bytes != 0 || stream || extra) {
    fault("a launch uses something that this mock lacks");
  }
  if (is_lost()) return leave(LAUNCH_FAILED);
  // A launch returns before its kernel runs, so only a later call can report that it failed.
  context.launches++;
  if (is_lost()) return leave(SUCCESS);

  // A buffer is passed as its address and its number of words. The kernel checks its indices.
  for (u32 i = kernel->scalars; i < kernel->scalars + kernel->buffers; i++) {
    const u64 *buffer = parameters[i];
    checked(buffer[0], 4 * buffer[1]);
  }
  _Alignas(16) u8 shared[kernel->shared_bytes + 1], states[block_x * kernel->state_bytes + 1];
  Thread thread = {.ntid = {block_x, 1, 1}, .nctaid = {grid_x, 1, 1}, parameters, shared};
  bool in_reverse = setting("MOCK_CUDA_REVERSE", 0);
  for (u32 turn = 0; turn < grid_x; turn++) {
    thread.ctaid.x = in_reverse ? grid_x - 1 - turn : turn;
    run_block(kernel, &thread, states, in_reverse);
  }
  return leave(SUCCESS);
}
