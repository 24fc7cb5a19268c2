// A block's threads, as fibres. A thread runs until it waits, and a warp until it needs the rest of
// the block. Blocks take both forwards and backwards in turn. So a barrier that is missing, or is
// only a warp's where it should be the block's, gives wrong bytes where a GPU might be lucky.

#include <ucontext.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <deque>
#include <vector>

#include "device.h"

dim3 threadIdx, blockIdx, gridDim;

namespace {

constexpr unsigned MAX_THREADS = 1024, WARP = 32, STACK_BYTES = 1 << 16;

// Where to resume, for `__builtin_longjmp`.
using Place = void *[5];

struct Fibre {
  Place place;
  std::vector<char> stack;
};

struct Lane {
  int *sums;
  uint4 digits;
  uint2 limbs;
};

struct Warp {
  // A bit for each thread that can run.
  uint32_t ready;
  unsigned arrived;
  std::array<Lane, WARP> lanes;
};

// A thread holds a fibre only from its start to its end, so threads that never wait share one.
std::deque<Fibre> fibres;
std::vector<Fibre *> idle;
std::array<Fibre *, MAX_THREADS> suspended;
Fibre launcher, *running = &launcher;

// The block that is running.
std::vector<Warp> warps;
unsigned arrived, unfinished;
bool is_backwards;

Entry current_entry;
void **current_arguments;
double2 *shared_memory;

// The compiler forbids a jump from the function that marks a place.
[[gnu::noipa, noreturn]] void resume(Place place) { __builtin_longjmp(place, 1); }

// Switches fibres with a jump, as `swapcontext` would make a system call each time.
[[gnu::noipa]] void switch_to(Fibre *next) {
  if (!__builtin_setjmp(std::exchange(running, next)->place)) resume(next->place);
}

// Moves `threadIdx` to the next thread that can run, in the same warp if there is one.
bool choose_thread() {
  for (unsigned turn = 0, warp = threadIdx.x / WARP; turn < warps.size(); turn++) {
    if (uint32_t &ready = warps[warp].ready) {
      const unsigned lane = is_backwards ? std::bit_width(ready) - 1 : std::countr_zero(ready);
      ready ^= 1u << lane;
      threadIdx.x = warp * WARP + lane;
      return true;
    }
    warp = (warp + (is_backwards ? warps.size() - 1 : 1)) % warps.size();
  }
  return false;
}

// Gives way to the next thread, or to the launcher if none can run.
void yield() {
  Fibre *next = choose_thread() ? std::exchange(suspended[threadIdx.x], nullptr) : &launcher;
  if (!next) {
    next = idle.back();
    idle.pop_back();
  }
  if (next != running) switch_to(next);
}

void fibre_main() {
  idle.push_back(running);
  switch_to(&launcher);
  for (;;) {
    current_entry(current_arguments);
    unfinished--;
    idle.push_back(running);
    yield();
  }
}

[[gnu::noipa]] void create_fibre() {
  running = &fibres.emplace_back();
  running->stack.resize(STACK_BYTES);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = running->stack.data(), .ss_flags = 0, .ss_size = STACK_BYTES};
  makecontext(&context, fibre_main, 0);
  if (!__builtin_setjmp(launcher.place)) setcontext(&context);
}

// The last thread to arrive does `release`. It too gives way, so that a warp's threads keep their
// order.
template <class Release>
void wait(unsigned &arrived, unsigned threads, Release release) {
  if (++arrived == threads) {
    arrived = 0;
    release();
  }
  suspended[threadIdx.x] = running;
  yield();
}

void release_all_warps() {
  for (Warp &warp : warps) warp.ready = ~0u;
}

bool run_block() {
  release_all_warps();
  unfinished = warps.size() * WARP;
  threadIdx.x = is_backwards ? unfinished - 1 : 0;
  yield();
  return unfinished == 0;
}

// mma.m16n8k32 on bytes, with the fragments that NVIDIA's PTX manual gives each lane.
void multiply_fragments(const Lane *warp) {
  int8_t a[16][32];
  uint8_t b[8][32];
  for (unsigned lane = 0; lane < WARP; lane++) {
    const unsigned group = lane / 4, first = lane % 4 * 4;
    std::memcpy(&a[group][first], &warp[lane].digits.x, 4);
    std::memcpy(&a[group + 8][first], &warp[lane].digits.y, 4);
    std::memcpy(&a[group][first + 16], &warp[lane].digits.z, 4);
    std::memcpy(&a[group + 8][first + 16], &warp[lane].digits.w, 4);
    std::memcpy(&b[group][first], &warp[lane].limbs.x, 4);
    std::memcpy(&b[group][first + 16], &warp[lane].limbs.y, 4);
  }
  for (unsigned lane = 0; lane < WARP; lane++) {
    for (unsigned entry = 0; entry < 4; entry++) {
      const unsigned row = lane / 4 + (entry < 2 ? 0 : 8), column = lane % 4 * 2 + entry % 2;
      int sum = 0;
      for (unsigned k = 0; k < 32; k++) sum += a[row][k] * b[column][k];
      warp[lane].sums[entry] += sum;
    }
  }
}

}  // namespace

void __syncthreads() { wait(arrived, warps.size() * WARP, release_all_warps); }

void __syncwarp() {
  Warp &warp = warps[threadIdx.x / WARP];
  wait(warp.arrived, WARP, [&] { warp.ready = ~0u; });
}

void multiply_bytes(int (&sums)[4], uint4 digits, uint2 limbs) {
  Warp &warp = warps[threadIdx.x / WARP];
  warp.lanes[threadIdx.x % WARP] = {sums, digits, limbs};
  wait(warp.arrived, WARP, [&] {
    multiply_fragments(warp.lanes.data());
    warp.ready = ~0u;
  });
}

double2 *dynamic_shared_memory() { return shared_memory; }

bool run_grid(Entry entry, void **arguments, dim3 grid, unsigned threads, double2 *shared,
              std::size_t shared_bytes) {
  current_entry = entry, current_arguments = arguments;
  gridDim = grid, shared_memory = shared;
  warps.resize(threads / WARP);
  while (fibres.size() < threads) create_fibre();
  for (unsigned block = 0; block < grid.x * grid.y * grid.z; block++) {
    blockIdx = {block % grid.x, block / grid.x % grid.y, block / grid.x / grid.y};
    // These bytes make every double a NaN, so a read before a write shows.
    std::memset(shared, 0xff, shared_bytes);
    is_backwards = block % 2;
    if (!run_block()) return false;
  }
  return true;
}
