// What the kernels take from CUDA C++, in plain C++. It is included before their source.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
// One block runs at a time.
#define __shared__ static

struct alignas(16) double2 {
  double x, y;
};
struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct dim3 {
  unsigned x, y, z;
};

extern dim3 threadIdx, blockIdx, gridDim;

void __syncthreads();
void __syncwarp();
void multiply_bytes(int (&sums)[4], uint4 digits, uint2 limbs);
double2 *dynamic_shared_memory();

using std::fma;
using std::min;

// A thread runs until it waits, so nothing comes between a read and a write.
template <class T>
void atomicAdd(T *sum, T term) {
  *sum += term;
}
template <class T>
void atomicSub(T *sum, T term) {
  *sum -= term;
}

template <class T>
T __ldg(const T *address) {
  return *address;
}
inline int __double2loint(double x) { return int(std::bit_cast<long long>(x)); }

// This prefetch really reads, so that an address out of bounds shows.
inline void prefetch(const void *address) { (void)*static_cast<const volatile char *>(address); }

// A kernel, called on pointers to its arguments as the driver has them.
using Entry = void (*)(void **);

template <class... Arguments>
void call(void (*kernel)(Arguments...), void **pointers) {
  [&]<std::size_t... AT>(std::index_sequence<AT...>) {
    kernel(*static_cast<Arguments *>(pointers[AT])...);
  }(std::index_sequence_for<Arguments...>());
}

// Runs a grid of blocks, and tells whether all their threads met at the same barriers.
bool run_grid(Entry entry, void **arguments, dim3 grid, unsigned threads, double2 *shared,
              std::size_t shared_bytes);
