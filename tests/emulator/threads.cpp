// A block's threads, as fibres. Each runs until it waits, and blocks take them forwards and
// backwards in turn. So a missing barrier gives wrong bytes, where a GPU might be lucky.

#include <setjmp.h>
#include <ucontext.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "device.h"

dim3 threadIdx, blockIdx, gridDim;

namespace {

constexpr unsigned MAX_THREADS = 1024, WARP = 32, STACK_BYTES = 1 << 16;

struct Fibre {
  jmp_buf place;
  std::vector<char> stack;
  bool is_done;
};

struct Barrier {
  unsigned arrived, passes;
};

struct Lane {
  int *sums;
  uint4 digits;
  uint2 limbs;
};

std::array<Fibre, MAX_THREADS> fibres;
std::array<Lane, MAX_THREADS> lanes;
std::array<Barrier, MAX_THREADS / WARP> warp_barriers;
Barrier block_barrier;
jmp_buf scheduler;
bool has_progressed;

Entry current_entry;
void **current_arguments;
unsigned block_threads;
double2 *shared_memory;

// Switches fibres with a jump, as `swapcontext` would make a system call each time.
[[gnu::noinline]] void switch_to(jmp_buf from, jmp_buf to) {
  if (!_setjmp(from)) _longjmp(to, 1);
}

void yield() { switch_to(fibres[threadIdx.x].place, scheduler); }

void fibre_main() {
  for (;;) {
    yield();
    current_entry(current_arguments);
    fibres[threadIdx.x].is_done = has_progressed = true;
  }
}

[[gnu::noinline]] void create_fibre(Fibre &fibre) {
  fibre.stack.resize(STACK_BYTES);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fibre.stack.data(), .ss_flags = 0, .ss_size = STACK_BYTES};
  makecontext(&context, fibre_main, 0);
  if (!_setjmp(scheduler)) setcontext(&context);
}

// The last thread to arrive does `then` for all.
template <class Then>
void wait(Barrier &barrier, unsigned threads, Then then) {
  const unsigned passes = barrier.passes;
  has_progressed = true;
  if (++barrier.arrived == threads) {
    then();
    barrier = {0, passes + 1};
  }
  while (barrier.passes == passes) yield();
}

bool run_block(bool is_backwards) {
  for (unsigned thread = 0; thread < block_threads; thread++) fibres[thread].is_done = false;
  do {
    has_progressed = false;
    for (unsigned turn = 0; turn < block_threads; turn++) {
      threadIdx.x = is_backwards ? block_threads - 1 - turn : turn;
      if (!fibres[threadIdx.x].is_done) switch_to(scheduler, fibres[threadIdx.x].place);
    }
  } while (has_progressed);
  return std::all_of(&fibres[0], &fibres[block_threads],
                     [](Fibre &fibre) { return fibre.is_done; });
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

void __syncthreads() {
  wait(block_barrier, block_threads, [] {});
}

void multiply_bytes(int (&sums)[4], uint4 digits, uint2 limbs) {
  const unsigned warp = threadIdx.x / WARP;
  lanes[threadIdx.x] = {sums, digits, limbs};
  wait(warp_barriers[warp], WARP, [&] { multiply_fragments(&lanes[warp * WARP]); });
}

double2 *dynamic_shared_memory() { return shared_memory; }

bool run_grid(Entry entry, void **arguments, dim3 grid, unsigned threads, double2 *shared,
              std::size_t shared_bytes) {
  current_entry = entry, current_arguments = arguments;
  gridDim = grid, block_threads = threads, shared_memory = shared;
  for (threadIdx = {}; threadIdx.x < threads; threadIdx.x++) {
    if (fibres[threadIdx.x].stack.empty()) create_fibre(fibres[threadIdx.x]);
  }
  for (unsigned block = 0; block < grid.x * grid.y * grid.z; block++) {
    blockIdx = {block % grid.x, block / grid.x % grid.y, block / grid.x / grid.y};
    // These bytes make every double a NaN, so a read before a write shows.
    std::memset(shared, 0xff, shared_bytes);
    if (!run_block(block % 2)) return false;
  }
  return true;
}
