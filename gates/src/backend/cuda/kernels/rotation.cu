// Blind rotations, in place on `words`, which is [pack][polynomial][coefficient]. Their exponents,
// `masks`, are [step][pack], so one index finds a block's. They mirror cpu/rotation.rs.

// All blocks read the same step at about the same time. Between them they fetch the next one early.
// A thread's line changes with the step, so that the compiler sets no register aside for it.
DEVICE void prefetch_step(const double2 *key, u32 step) {
  constexpr u32 LINE = 128 / sizeof(double2);
  prefetch(key + (blockIdx.x * THREADS + threadIdx.x + step) * LINE % STEP_LENGTH);
}

template <u32 PACKS>
DEVICE void rotate(Twiddles twiddles, const double2 *key, u32 steps, const u32 *masks, u32 packs,
                   u32 *words) {
  // A last block that is not full fills up with copies of its last pack, and drops them.
  const u32 first = blockIdx.x * PACKS, count = min(PACKS, packs - first);
  words += u64(first) * ROWS * SIZE;

  Accumulators<PACKS> accumulators(twiddles);
  accumulators.start([&](u32 polynomial, u32 at) {
    return words[(min(polynomial / ROWS, count - 1) * ROWS + polynomial % ROWS) * SIZE + at];
  });
  for (u32 step = 0;; key += STEP_LENGTH) {
    u32 exponents[PACKS];
#pragma unroll
    for (u32 pack = 0; pack < PACKS; pack++) {
      exponents[pack] = masks[min(step * packs + first + pack, steps * packs - 1)];
    }
    accumulators.multiply(key, exponents);
    if (++step == steps) break;
    prefetch_step(key + STEP_LENGTH, step);
    accumulators.round();
  }
  accumulators.finish([&](u32 polynomial, u32 at, u32 word) {
    if (polynomial < count * ROWS) words[polynomial * SIZE + at] = word;
  });
}

// One pack in each block, which is the fastest while there is a multiprocessor for every pack.
KERNEL __launch_bounds__(THREADS, 1) rotate_narrow(Twiddles twiddles, const double2 *key, u32 steps,
                                                   const u32 *masks, u32 packs, u32 *words) {
  rotate<1>(twiddles, key, steps, masks, packs, words);
}

// As many packs as a block has threads for, while there is a multiprocessor for every block. Alone
// there, a block has the registers to keep its twiddles and to load the key early.
KERNEL __launch_bounds__(THREADS, 1) rotate_wide(Twiddles twiddles, const double2 *key, u32 steps,
                                                 const u32 *masks, u32 packs, u32 *words) {
  rotate<WIDE>(twiddles, key, steps, masks, packs, words);
}

// For more packs than that. Two blocks share a multiprocessor, so that one can compute while the
// other waits for the key.
KERNEL __launch_bounds__(THREADS, 2) rotate_dense(Twiddles twiddles, const double2 *key, u32 steps,
                                                  const u32 *masks, u32 packs, u32 *words) {
  rotate<DENSE>(twiddles, key, steps, masks, packs, words);
}

// The textbook step, x ← x + key ⊡ round(X^a·x − x). A pack a block.
KERNEL __launch_bounds__(THREADS, 1)
    rotate_low_noise(Twiddles twiddles, const double2 *key, u32 steps, const u32 *masks, u32 packs,
                     u32 *words) {
  words += u64(blockIdx.x) * ROWS * SIZE;
  Accumulators<1> accumulator(twiddles);
  for (u32 step = 0; step < steps; step++, key += STEP_LENGTH) {
    prefetch_step(key, step);
    accumulator.start([&, a = masks[step * packs + blockIdx.x]](u32 polynomial, u32 at) {
      const u32 *x = words + polynomial * SIZE;
      const u32 moved = x[(at - a) % SIZE];
      return ((at - a) % (2 * SIZE) < SIZE ? moved : -moved) - x[at];
    });
    accumulator.multiply(key, nullptr);
    accumulator.finish(
        [&](u32 polynomial, u32 at, u32 word) { words[polynomial * SIZE + at] += word; });
    __syncthreads();
  }
}

// Each slot of each accumulator, under the first slot's key. A block for each pack and slot.
KERNEL __launch_bounds__(THREADS, 1)
    merge(Twiddles twiddles, const double2 *key, const u32 *words, u32 *glwes) {
  const u32 slot = blockIdx.y, slots = gridDim.y, k = ROWS - slots;
  words += u64(blockIdx.x) * ROWS * SIZE;
  u32 *glwe = glwes + (u64(blockIdx.x) * slots + slot) * (k + 1) * SIZE;
  if (slot == 0) {
    for (u32 at = threadIdx.x; at < (k + 1) * SIZE; at += THREADS) glwe[at] = words[at];
    return;
  }
  Accumulators<1> accumulator(twiddles);
  accumulator.start([&](u32 polynomial, u32 at) { return -words[polynomial * SIZE + at]; });
  accumulator.multiply(key + (slot - 1) * STEP_LENGTH, nullptr);
  accumulator.finish([&](u32 polynomial, u32 at, u32 word) {
    if (polynomial < k) glwe[polynomial * SIZE + at] = word;
    if (polynomial == k) glwe[k * SIZE + at] = word + words[(k + slot) * SIZE + at];
  });
}
