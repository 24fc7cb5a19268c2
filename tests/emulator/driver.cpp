// Stands in for NVIDIA's driver, so that the CUDA back end can be tested without a GPU. It runs
// the kernels' own source, and says nothing about their speed. The environment sets the scene:
//
//   EMULATED_GPUS     their compute capabilities, such as "90,75" (default "90")
//   EMULATED_CUDA     the latest major version of CUDA that the driver supports (default 13)
//   EMULATED_FAULT    a file. While it says "memory", allocations fail; "crash", a launch breaks
//                     the GPU for good; a kernel's name, that kernel does nothing
//
// It aborts the process on two mistakes that a real driver might let pass: a call without the right
// context bound, and a copy or a wait in the middle of a layer.

#include <dlfcn.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdio>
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
  Gpu *gpu;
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

const int cuda_version = std::stoi(setting("EMULATED_CUDA", "13"));

thread_local Gpu *current;
// The last call that could wait for the GPU since this thread began a layer, if there was one.
thread_local const char *stalling_call;
std::mutex mutex;
std::map<char *, Allocation> allocations;
std::atomic<Result> lasting_error;

bool has_fault(const std::string &kind) {
  std::string fault;
  std::ifstream(setting("EMULATED_FAULT", "")) >> fault;
  return fault == kind;
}

[[noreturn]] void misuse(const char *call, const char *mistake) {
  std::fprintf(stderr, "emulator: %s %s\n", call, mistake);
  std::abort();
}

void require_context(const char *call, const Gpu *owner = current) {
  if (!current) misuse(call, "was called with no context bound");
  if (current != owner) misuse(call, "was called with another GPU's context bound");
}

// The GPU whose memory holds an address. The caller holds the mutex.
const Gpu *owner_of(const char *call, void *address) {
  const auto next = allocations.upper_bound(static_cast<char *>(address));
  if (next != allocations.begin()) {
    const Allocation &allocation = std::prev(next)->second;
    if (address < allocation.pages + allocation.length) return allocation.gpu;
  }
  misuse(call, "was given memory that no GPU has");
}

void require_context_of(const char *call, void *address) {
  const std::scoped_lock lock(mutex);
  require_context(call, owner_of(call, address));
}

// A layer runs from `sum` to `extract`. The GPU idles if the host waits for it in between, and a
// copy to or from pageable memory may wait.
void follow_layer(const std::string &kernel) {
  if (kernel == "sum") stalling_call = nullptr;
  if (kernel == "extract" && stalling_call) misuse(stalling_call, "stalled a layer");
}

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
  allocations[memory] = {pages, usable + PAGE, current};
  return memory;
}

Result release(char *memory) {
  const auto found = allocations.extract(memory);
  if (!found) return INVALID_VALUE;
  munmap(found.mapped().pages, found.mapped().length);
  return SUCCESS;
}

Result copy(const char *call, void *to, const void *from, size_t bytes) {
  stalling_call = call;
  std::memcpy(to, from, bytes);
  return lasting_error;
}

}  // namespace

extern "C" {

Result cuInit(unsigned) { return gpus.empty() ? NO_DEVICE : SUCCESS; }
Result cuDriverGetVersion(int *version) { return give(version, 1000 * cuda_version); }
Result cuDeviceGetCount(int *count) { return give(count, int(gpus.size())); }
Result cuDeviceGet(int *device, int ordinal) { return give(device, ordinal); }
Result cuDevicePrimaryCtxRetain(Gpu **gpu, int device) { return give(gpu, &gpus.at(device)); }
Result cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
Result cuCtxGetCurrent(Gpu **gpu) { return give(gpu, current); }
Result cuCtxSetCurrent(Gpu *gpu) { return give(&current, gpu); }
Result cuDeviceGetMemPool(void **pool, int) { return give<void *>(pool, &allocations); }
Result cuMemPoolSetAttribute(void *, int, void *) { return SUCCESS; }

Result cuStreamSynchronize(void *) {
  require_context(__func__);
  stalling_call = __func__;
  return lasting_error;
}

Result cuMemcpyHtoDAsync_v2(void *to, void *from, size_t bytes, void *) {
  require_context_of(__func__, to);
  return copy(__func__, to, from, bytes);
}

Result cuMemcpyDtoHAsync_v2(void *to, void *from, size_t bytes, void *) {
  require_context_of(__func__, from);
  return copy(__func__, to, from, bytes);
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
  require_context(__func__);
  *free = *total = size_t(4) << 30;
  return lasting_error;
}

Result cuMemAllocAsync(char **memory, size_t bytes, void *) {
  const std::scoped_lock lock(mutex);
  require_context(__func__);
  if (lasting_error) return lasting_error;
  if (bytes == 0) return INVALID_VALUE;
  return has_fault("memory") ? OUT_OF_MEMORY : give(memory, allocate(bytes));
}

Result cuMemFreeAsync(char *memory, void *) {
  require_context_of(__func__, memory);
  const std::scoped_lock lock(mutex);
  return release(memory);
}

Result cuMemsetD8Async(void *memory, unsigned char value, size_t bytes, void *) {
  require_context_of(__func__, memory);
  std::memset(memory, value, bytes);
  return lasting_error;
}

Result cuModuleLoadData(Module **module, const char *machine_code) {
  require_context(__func__);
  char *path;
  if (std::strtol(machine_code, &path, 10) > cuda_version) return INVALID_IMAGE;
  void *library = dlopen(path, RTLD_NOW);
  return library ? give(module, new Module{library, current, {}}) : INVALID_IMAGE;
}

Result cuModuleUnload(Module *module) {
  require_context(__func__, module->gpu);
  delete module;
  return SUCCESS;
}

Result cuModuleGetFunction(Function **function, Module *module, const char *name) {
  const std::scoped_lock lock(mutex);
  require_context(__func__, module->gpu);
  const auto entry = Entry(dlsym(module->library, (std::string("entry_") + name).c_str()));
  if (!entry) return NOT_FOUND;
  return give(function,
              &module->functions.try_emplace(name, entry, name, module->gpu).first->second);
}

Result cuFuncSetAttribute(Function *function, int attribute, int bytes) {
  require_context(__func__, function->gpu);
  if (attribute != MAX_DYNAMIC_SHARED_BYTES || size_t(bytes) > MAX_SHARED_BYTES)
    return INVALID_VALUE;
  return give<size_t>(&function->shared_bytes, bytes);
}

Result cuLaunchKernel(Function *function, unsigned x, unsigned y, unsigned z, unsigned threads,
                      unsigned, unsigned, unsigned shared_bytes, void *, void **arguments,
                      void **) {
  const std::scoped_lock lock(mutex);
  require_context(__func__, function->gpu);
  follow_layer(function->name);
  if (x * y * z == 0 || y > 65535 || z > 65535 || shared_bytes > function->shared_bytes) {
    return INVALID_VALUE;
  }
  if (has_fault("crash")) lasting_error = LAUNCH_FAILED;
  if (lasting_error || has_fault(function->name)) return lasting_error;
  char *shared = allocate(shared_bytes);
  if (!run_grid(function->entry, arguments, {x, y, z}, threads, reinterpret_cast<double2 *>(shared),
                shared_bytes)) {
    lasting_error = LAUNCH_FAILED;
  }
  return release(shared);
}
}
