// The cheap steps around a gate's two costly ones. Each mirrors its namesake in host.rs or
// in the keys' wire.rs.

struct Term {
  const u32 *wire;
  u64 factor;
};

// A constant, and a range of the terms.
struct Sum {
  u32 constant, first, end;
};

// A block for each sum and each THREADS of its words.
KERNEL sum(Sizes sizes, const Sum *sums, const Term *terms, u32 *wires) {
  const u32 at = blockIdx.y * THREADS + threadIdx.x;
  if (at >= sizes.wire_length()) return;
  const Sum sum = sums[blockIdx.x];
  u32 word = at == sizes.mask_length() ? sum.constant : 0;
  for (u32 term = sum.first; term < sum.end; term++) {
    word += u32(terms[term].factor) * terms[term].wire[at];
  }
  wires[u64(blockIdx.x) * sizes.wire_length() + at] = word;
}

// Completes a pack's keyswitch, does the centred modulus switch, and lays out the accumulator that
// its rotation starts from. A block for each pack.
KERNEL switch_modulus(Sizes sizes, const u32 *wires, const u32 *products, const u32 *tables,
                      u32 *masks, u32 *accumulators) {
  constexpr u32 UNIT = u32((1ull << 32) / (2 * SIZE));
  const u64 pack = blockIdx.x;
  wires += pack * sizes.slots * sizes.wire_length();
  products += pack * sizes.columns;

  // The bodies are corrected by half the mask's rounding errors, halved as the tfhe crate does it.
  __shared__ int halves, remainders;
  if (threadIdx.x == 0) halves = remainders = 0;
  __syncthreads();
  for (u32 at = threadIdx.x; at < sizes.lwe_dimension; at += THREADS) {
    const u32 word = products[at] + (at < sizes.first_switched ? wires[at] : 0);
    const u32 exponent = (word + UNIT / 2) / UNIT;
    const int error = int(exponent * UNIT - word);
    masks[at * gridDim.x + pack] = exponent;
    atomicAdd(&halves, error / 2);
    atomicAdd(&remainders, error % 2);
  }
  __syncthreads();
  const u32 correction = u32(halves) + u32(remainders / 2);

  accumulators += pack * ROWS * SIZE;
  for (u32 at = threadIdx.x; at < sizes.mask_length(); at += THREADS) accumulators[at] = 0;
  for (u32 slot = 0; slot < sizes.slots; slot++) {
    const u32 body = wires[slot * sizes.wire_length() + sizes.mask_length()];
    const u32 start = (products[sizes.lwe_dimension + slot] + body + correction) / UNIT;
    const u32 *table = tables + (pack * sizes.slots + slot) * 4;
    for (u32 at = threadIdx.x; at < SIZE; at += THREADS) {
      const u32 eighth = (start + at) / (SIZE / 4) % 8;
      const u32 value = table[eighth % 4];
      accumulators[sizes.mask_length() + slot * SIZE + at] = eighth < 4 ? value : -value;
    }
  }
}

// One coefficient of one GLWE ciphertext.
struct Tap {
  u32 glwe, coefficient;
};

// A block for each tap and each THREADS of its words.
KERNEL extract(Sizes sizes, const u32 *glwes, const Tap *taps, u32 *wires) {
  const u32 at = blockIdx.y * THREADS + threadIdx.x;
  if (at >= sizes.wire_length()) return;
  const Tap tap = taps[blockIdx.x];
  const u32 *glwe = glwes + u64(tap.glwe) * (sizes.mask_length() + SIZE);
  u32 word = glwe[sizes.mask_length() + tap.coefficient];
  if (at < sizes.mask_length()) {
    const u32 k = ROWS - sizes.slots;
    const u32 polynomial = sizes.is_folded ? at % k : at / SIZE;
    const u32 power = sizes.is_folded ? at / k : at % SIZE;
    word = glwe[polynomial * SIZE + (tap.coefficient - power) % SIZE];
    if (power > tap.coefficient) word = -word;
  }
  wires[u64(blockIdx.x) * sizes.wire_length() + at] = word;
}
