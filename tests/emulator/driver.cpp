// Stands in for NVIDIA's driver, so that the CUDA back end can be tested without a GPU. It runs
// the kernels' own source, and says nothing about their speed. The environment sets the scene:
//
//   EMULATED_GPUS     their compute capabilities, such as "90,75" (default "90")
//   EMULATED_FAULT    a file. While it says "memory", allocations fail; "arithmetic", the
//                     rotations do nothing; "crash", a launch breaks the GPU for good

#include <dlfcn.h>
#include <sys/mman.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <string>
#include <vector>

#include "device.h"

namespace {

// The real driver's result codes.
enum Result {
  SUCCESS = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NO_DEVICE = 100,
  INVALID_IMAGE = 200,
  INVALID_CONTEXT = 201,
  NOT_FOUND = 500,
  LAUNCH_FAILED = 719,
};
enum Attribute { MULTIPROCESSORS = 16, MAJOR = 75, MINOR = 76, MEMORY_POOLS = 115 };
constexpr int MAX_DYNAMIC_SHARED_BYTES = 8;

// A block's shared memory on the smallest supported GPU: by default, and at most.
constexpr size_t DEFAULT_SHARED_BYTES = 48 << 10, MAX_SHARED_BYTES = 99 << 10;
constexpr size_t PAGE = 1 << 16;

struct Gpu {
  int capability;
};

struct Function {
  Entry entry;
  std::string name;
  Gpu *gpu;
  size_t shared_bytes = DEFAULT_SHARED_BYTES;
};

struct Module {
  void *library;
  Gpu *gpu;
  std::map<std::string, Function> functions;
};

struct Allocation {
  char *pages;
  size_t length;
};

std::string setting(const char *name, const char *otherwise) {
  return std::getenv(name) ? std::getenv(name) : otherwise;
}

std::vector<Gpu> gpus = [] {
  std::vector<Gpu> gpus;
  std::istringstream list(setting("EMULATED_GPUS", "90"));
  for (std::string gpu; std::getline(list, gpu, ',');) gpus.push_back({std::stoi(gpu)});
  return gpus;
}();

thread_local Gpu *current;
std::mutex mutex;
std::map<char *, Allocation> allocations;
std::atomic<Result> lasting_error;

bool has_fault(const char *kind) {
  std::string fault;
  std::ifstream(setting("EMULATED_FAULT", "")) >> fault;
  return fault == kind;
}

Result state() { return current ? lasting_error.load() : INVALID_CONTEXT; }

template <class T>
Result give(T *place, T value) {
  *place = value;
  return SUCCESS;
}

// Memory that is not zero, and that ends where a page begins that cannot be touched.
char *allocate(size_t bytes) {
  const size_t aligned = (bytes + 15) / 16 * 16, usable = (aligned + PAGE - 1) / PAGE * PAGE;
  auto *pages = static_cast<char *>(
      mmap(nullptr, usable + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + usable, PAGE, PROT_NONE);
  char *memory = pages + usable - aligned;
  std::memset(memory, 0xa5, aligned);
  allocations[memory] = {pages, usable + PAGE};
  return memory;
}

Result release(char *memory) {
  const auto found = allocations.extract(memory);
  if (!found) return INVALID_VALUE;
  munmap(found.mapped().pages, found.mapped().length);
  return SUCCESS;
}

Result copy(void *to, const void *from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return state();
}

}  // namespace

extern "C" {

Result cuInit(unsigned) { return gpus.empty() ? NO_DEVICE : SUCCESS; }
Result cuDeviceGetCount(int *count) { return give(count, int(gpus.size())); }
Result cuDeviceGet(int *device, int ordinal) { return give(device, ordinal); }
Result cuDevicePrimaryCtxRetain(Gpu **gpu, int device) { return give(gpu, &gpus.at(device)); }
Result cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
Result cuCtxGetCurrent(Gpu **gpu) { return give(gpu, current); }
Result cuCtxSetCurrent(Gpu *gpu) { return give(&current, gpu); }
Result cuDeviceGetMemPool(void **pool, int) { return give<void *>(pool, &allocations); }
Result cuMemPoolSetAttribute(void *, int, void *) { return SUCCESS; }
Result cuStreamSynchronize(void *) { return state(); }
Result cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes, void *) {
  return copy(to, from, bytes);
}
Result cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes, void *) {
  return copy(to, from, bytes);
}

Result cuGetErrorString(Result error, const char **text) {
  return give(text, error == OUT_OF_MEMORY ? "out of memory" : "emulated failure");
}

Result cuDeviceGetName(char *name, int length, int) {
  std::strncpy(name, "emulated", length);
  return SUCCESS;
}

Result cuDeviceGetAttribute(int *value, int attribute, int device) {
  switch (attribute) {
    case MULTIPROCESSORS: return give(value, 3);
    case MAJOR: return give(value, gpus.at(device).capability / 10);
    case MINOR: return give(value, gpus.at(device).capability % 10);
    case MEMORY_POOLS: return give(value, 1);
    default: return INVALID_VALUE;
  }
}

Result cuMemGetInfo_v2(size_t *free, size_t *total) {
  *free = *total = size_t(4) << 30;
  return state();
}

Result cuMemAllocAsync(char **memory, size_t bytes, void *) {
  const std::scoped_lock lock(mutex);
  if (state() != SUCCESS) return state();
  if (bytes == 0) return INVALID_VALUE;
  return has_fault("memory") ? OUT_OF_MEMORY : give(memory, allocate(bytes));
}

Result cuMemFreeAsync(char *memory, void *) {
  const std::scoped_lock lock(mutex);
  return release(memory);
}

Result cuMemsetD8Async(void *memory, unsigned char value, size_t bytes, void *) {
  std::memset(memory, value, bytes);
  return state();
}

Result cuModuleLoadData(Module **module, const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  return library ? give(module, new Module{library, current, {}}) : INVALID_IMAGE;
}

Result cuModuleUnload(Module *module) {
  delete module;
  return SUCCESS;
}

Result cuModuleGetFunction(Function **function, Module *module, const char *name) {
  const std::scoped_lock lock(mutex);
  const auto entry = Entry(dlsym(module->library, (std::string("entry_") + name).c_str()));
  if (!entry) return NOT_FOUND;
  return give(function,
              &module->functions.try_emplace(name, entry, name, module->gpu).first->second);
}

Result cuFuncSetAttribute(Function *function, int attribute, int bytes) {
  if (attribute != MAX_DYNAMIC_SHARED_BYTES || size_t(bytes) > MAX_SHARED_BYTES)
    return INVALID_VALUE;
  return give<size_t>(&function->shared_bytes, bytes);
}

Result cuLaunchKernel(Function *function, unsigned x, unsigned y, unsigned z, unsigned threads,
                      unsigned, unsigned, unsigned shared_bytes, void *, void **arguments,
                      void **) {
  const std::scoped_lock lock(mutex);
  if (function->gpu != current) return INVALID_CONTEXT;
  if (x * y * z == 0 || y > 65535 || z > 65535 || shared_bytes > function->shared_bytes) {
    return INVALID_VALUE;
  }
  if (has_fault("crash")) lasting_error = LAUNCH_FAILED;
  if (lasting_error || (has_fault("arithmetic") && function->name.starts_with("rotate"))) {
    return lasting_error;
  }
  char *shared = allocate(shared_bytes);
  if (!run_grid(function->entry, arguments, {x, y, z}, threads, reinterpret_cast<double2 *>(shared),
                shared_bytes)) {
    lasting_error = LAUNCH_FAILED;
  }
  return release(shared);
}
}
