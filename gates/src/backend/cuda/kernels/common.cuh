// What all kernels share. The files of this folder are compiled as one, this one first, once for
// each shape of accumulator: the host defines POINTS, ROWS, WIDE and DENSE.

using u32 = unsigned int;
using u64 = unsigned long long;

#define KERNEL extern "C" __global__ void
#define DEVICE __device__ __forceinline__

// The threads of a block, and of a warp.
constexpr u32 THREADS = 256, WARP = 32;

// N, the coefficients of a polynomial.
constexpr u32 SIZE = 2 * POINTS;

// A parameter set's sizes. It mirrors `Sizes` in steps.rs.
struct Sizes {
  u32 lwe_dimension;
  u32 slots;
  // The coefficients of a wire's mask that the keyswitch must switch.
  u32 first_switched, switched;
  u32 base_log, levels;
  // The rows of one slot's keyswitch key and the words of its output, both padded.
  u32 rows, columns;
  // Whether a wire's words are in the order of a tfhe-rs key's ring.
  u32 is_folded;

  DEVICE u32 mask_length() const { return (ROWS - slots) * SIZE; }
  DEVICE u32 wire_length() const { return mask_length() + 1; }
};

// The few things that only a GPU has.
#ifdef __CUDACC__

// sums += digits (16 × 32, signed) · limbs (32 × 8, unsigned), across a warp.
DEVICE void multiply_bytes(int (&sums)[4], uint4 digits, uint2 limbs) {
  asm volatile(
      "mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(digits.x), "r"(digits.y), "r"(digits.z), "r"(digits.w), "r"(limbs.x), "r"(limbs.y));
}

DEVICE void prefetch(const void *address) { asm volatile("prefetch.L2 [%0];" ::"l"(address)); }

DEVICE double2 *dynamic_shared_memory() {
  extern __shared__ double2 memory[];
  return memory;
}

#endif
