// The keyswitch, as a product of matrices of bytes on the tensor cores: the batch's digits times
// each of the four limbs of the key's words.
//
// Both are stored in slabs of 64 rows of the key: digits as [slab][pack][row], and the key as
// [slab][limb][column][row]. A thread loads 16 consecutive rows of either. That is not the order in
// which the instruction numbers them, but it is the same on both sides, so the sum is too.

constexpr u32 SLAB = 64, LIMBS = 4;

// A warp works out 8 columns for 4 tiles of 16 packs, over this many slabs.
constexpr u32 TILES = 4, SLABS_A_WARP = 32;

// The tfhe crate's balanced digits. A block for each wire and each THREADS of its coefficients.
KERNEL decompose(Sizes sizes, const u32 *wires, u32 padded_packs, signed char *digits) {
  const u32 at = blockIdx.y * THREADS + threadIdx.x;
  if (at >= sizes.switched) return;
  const u32 pack = blockIdx.x / sizes.slots, slot = blockIdx.x % sizes.slots;
  const u32 word = wires[u64(blockIdx.x) * sizes.wire_length() + sizes.first_switched + at];

  // Exactly half a base goes up or down by the next bit, so that digits have no bias.
  const auto carry = [](u32 value, u32 bits, u32 next) {
    return (((value - 1) | next) & value) >> (bits - 1);
  };
  const u32 bits = sizes.base_log * sizes.levels;
  const u32 doubled = word >> (31 - bits);
  const u32 rounded = (doubled + 1) / 2 % (1u << bits);
  u32 rest = rounded - (carry(rounded, bits, doubled % 2 << (bits - 1)) << bits);
  for (u32 level = 0; level < sizes.levels; level++) {
    const u32 digit = rest % (1u << sizes.base_log);
    rest = u32(int(rest) >> sizes.base_log);
    const u32 carried = carry(digit, sizes.base_log, rest);
    rest += carried;
    const u32 row = slot * sizes.rows + at * sizes.levels + level;
    digits[(u64(row / SLAB) * padded_packs + pack) * SLAB + row % SLAB] =
        static_cast<signed char>(digit - (carried << sizes.base_log));
  }
}

// Subtracts from `products`, which start at zero. Blocks go by columns, packs and slabs.
KERNEL __launch_bounds__(THREADS)
    keyswitch(Sizes sizes, const uint4 *__restrict__ digits, const uint4 *__restrict__ key,
              u32 packs, u32 padded_packs, u32 *products) {
  const u32 lane = threadIdx.x % WARP;
  const u32 first_column = (blockIdx.x * THREADS + threadIdx.x) / WARP * 8;
  const u32 first_pack = blockIdx.y * TILES * 16;
  if (first_column >= sizes.columns) return;

  int sums[TILES][LIMBS][4] = {};
  const u32 end = min(sizes.slots * sizes.rows / SLAB, (blockIdx.z + 1) * SLABS_A_WARP);
  for (u64 slab = blockIdx.z * SLABS_A_WARP; slab < end; slab++) {
    uint4 limbs[LIMBS];
#pragma unroll
    for (u32 limb = 0; limb < LIMBS; limb++) {
      limbs[limb] = key[((slab * LIMBS + limb) * sizes.columns + first_column) * 4 + lane];
    }
#pragma unroll
    for (u32 tile = 0; tile < TILES; tile++) {
      if (first_pack + 16 * tile >= padded_packs) break;
      const uint4 *own = digits + (slab * padded_packs + first_pack + 16 * tile) * 4 + lane;
      const uint4 upper = own[0], lower = own[32];
#pragma unroll
      for (u32 limb = 0; limb < LIMBS; limb++) {
        const uint4 bytes = limbs[limb];
        multiply_bytes(sums[tile][limb], {upper.x, lower.x, upper.y, lower.y}, {bytes.x, bytes.y});
        multiply_bytes(sums[tile][limb], {upper.z, lower.z, upper.w, lower.w}, {bytes.z, bytes.w});
      }
    }
  }

#pragma unroll
  for (u32 tile = 0; tile < TILES; tile++) {
#pragma unroll
    for (u32 entry = 0; entry < 4; entry++) {
      u32 word = 0;
#pragma unroll
      for (u32 limb = 0; limb < LIMBS; limb++) word += u32(sums[tile][limb][entry]) << 8 * limb;
      const u32 pack = first_pack + 16 * tile + entry / 2 * 8 + lane / 4;
      const u32 column = first_column + lane % 4 * 2 + entry % 2;
      // Sums of integers do not depend on the order in which blocks arrive.
      if (pack < packs) atomicSub(products + u64(pack) * sizes.columns + column, word);
    }
  }
}
