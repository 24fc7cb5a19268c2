// PACKS accumulators in a block's shared memory, and the passes of cpu/accumulator.rs over them.
//
// A thread holds sixteen points through two levels of the FFT: a column for the outer levels, and
// part of a segment for the next two. In the product it holds TAIL frequencies of every
// polynomial, so each entry of the key is loaded once for the whole block. Polynomials of 1,024
// points have a fifth level, which is done there.

constexpr u32 LENGTH = POINTS / 16, TAIL = POINTS / THREADS;

// The points set aside for a segment. The spare point spreads a warp's segments over the banks.
constexpr u32 PITCH = LENGTH + 1;

// The entries of one step of a key, which is [step][row][column][tail][thread].
constexpr u32 STEP_LENGTH = ROWS * ROWS * POINTS;

// The blocks of the outer two levels, which are the same in every thread.
constexpr u32 OUTER_BLOCKS = 1 + 4;

// The tables of `Twiddles` in cpu/fft.rs. It mirrors `TwiddleArgument` in key.rs.
struct Twiddles {
  // A kernel's arguments are in constant memory, which arithmetic reads without a load.
  double2 outer_blocks[3 * OUTER_BLOCKS];
  const double2 *roots, *blocks;
  const u32 *frequencies;
};

template <u32 PACKS>
class Accumulators {
  static_assert(PACKS * ROWS * LENGTH <= THREADS, "a thread takes one column at most");

  // The blocks of the first four levels, and where a block's twiddles are in shared memory.
  static constexpr u32 BLOCKS = OUTER_BLOCKS + 16 + 64;
  static constexpr u32 TWIDDLES_ROOM = 3 * BLOCKS + BLOCKS / 4;
  static DEVICE u32 place(u32 block) { return 3 * block + block / 4; }

  const Twiddles twiddles;
  double2 *const points = dynamic_shared_memory();
  double2 *shared_twiddles;

  // This thread's share of the FFT. Polynomials are numbered through the packs.
  const u32 polynomial = threadIdx.x / LENGTH, column = threadIdx.x % LENGTH;
  const bool has_column = polynomial < PACKS * ROWS;
  const u32 segment = threadIdx.x % 16;

 public:
  DEVICE explicit Accumulators(Twiddles twiddles) : twiddles(twiddles) {
    __shared__ double2 room[TWIDDLES_ROOM];
    shared_twiddles = room;
    if (threadIdx.x < 3 * BLOCKS) {
      room[place(threadIdx.x / 3) + threadIdx.x % 3] = twiddles.blocks[threadIdx.x];
    }
    __syncthreads();
  }

  // Takes in the digits of `word(polynomial, coefficient)`.
  template <class Word>
  DEVICE void start(Word word) {
    if (!has_column) return;
    double2 x[16];
#pragma unroll
    for (u32 run = 0; run < 16; run++) {
      const u32 at = run * LENGTH + column;
      x[run] = {from_word(word(polynomial, at)), from_word(word(polynomial, at + POINTS))};
    }
    split_digits(x);
  }

  // From a product to its digits.
  DEVICE void round() {
    if (!has_column) return;
    double2 x[16];
    load_joined<PITCH>(x, own_column(), 0, outer_twiddles());
    split_digits(x);
  }

  // Hands a product to `take(polynomial, coefficient, word)`.
  template <class Take>
  DEVICE void finish(Take take) {
    if (!has_column) return;
    double2 x[16];
    load_joined<PITCH>(x, own_column(), 0, outer_twiddles());
#pragma unroll
    for (u32 run = 0; run < 16; run++) {
      take(polynomial, run * LENGTH + column, to_word(x[run].x));
      take(polynomial, run * LENGTH + column + POINTS, to_word(x[run].y));
    }
  }

  // From digits d to d + (X^a − 1)·(key ⊡ d), with an `a` for each pack, or without them to key ⊡
  // d.
  DEVICE void multiply(const double2 *key, const u32 *exponents) {
    double2 *const part = points + (polynomial * 16 + segment) * PITCH + column / 16;
    const u32 block = OUTER_BLOCKS + segment;
    sync_polynomial();
    if (has_column) {
      double2 x[16];
#pragma unroll
      for (u32 at = 0; at < 16; at++) x[at] = part[at * TAIL];
      store_split<TAIL>(x, part, block, inner_twiddles());
    }
    __syncthreads();
    product(key, exponents);
    __syncthreads();
    if (has_column) {
      double2 x[16];
      load_joined<TAIL>(x, part, block, inner_twiddles());
#pragma unroll
      for (u32 at = 0; at < 16; at++) part[at * TAIL] = x[at];
    }
    sync_polynomial();
  }

 private:
  // Waits for the threads that share this thread's polynomial.
  static DEVICE void sync_polynomial() {
    if constexpr (LENGTH <= WARP) {
      __syncwarp();
    } else {
      __syncthreads();
    }
  }

  DEVICE double2 *own_column() const { return points + polynomial * 16 * PITCH + column; }

  // Each of these gives a function from a block to its twiddles.
  DEVICE auto outer_twiddles() const {
    return [this](u32 block) { return twiddles.outer_blocks + 3 * block; };
  }
  DEVICE auto inner_twiddles() const {
    return [this](u32 block) { return shared_twiddles + place(block); };
  }

  DEVICE void split_digits(double2 (&x)[16]) {
#pragma unroll
    for (u32 at = 0; at < 16; at++) x[at] = {to_digit(x[at].x), to_digit(x[at].y)};
    store_split<PITCH>(x, own_column(), 0, outer_twiddles());
  }

  // Splits a block, then its quarters.
  template <u32 STRIDE, class Of>
  static DEVICE void store_split(double2 (&x)[16], double2 *first, u32 block, Of of) {
#pragma unroll
    for (u32 run = 0; run < 4; run++) split<4>(x + run, of(block));
#pragma unroll
    for (u32 quarter = 0; quarter < 4; quarter++) {
      split<1>(x + 4 * quarter, of(4 * block + 1 + quarter));
    }
#pragma unroll
    for (u32 at = 0; at < 16; at++) first[at * STRIDE] = x[at];
  }

  template <u32 STRIDE, class Of>
  static DEVICE void load_joined(double2 (&x)[16], const double2 *first, u32 block, Of of) {
#pragma unroll
    for (u32 at = 0; at < 16; at++) x[at] = first[at * STRIDE];
#pragma unroll
    for (u32 quarter = 0; quarter < 4; quarter++) {
      join<1>(x + 4 * quarter, of(4 * block + 1 + quarter));
    }
#pragma unroll
    for (u32 run = 0; run < 4; run++) join<4>(x + run, of(block));
  }

  // X^a − 1 at one of this thread's frequencies, as in cpu/monomials.rs.
  DEVICE double2 monomial_less_one(u32 a, u32 at) const {
    const auto root = [&](u32 frequency) {
      return __ldg(twiddles.roots + a * frequency % (4 * POINTS));
    };
    const auto frequency = [&](u32 point) { return __ldg(twiddles.frequencies + point); };
    return multiply_add(root(frequency(segment * LENGTH)), root(frequency(at) - frequency(0)),
                        {-1.0, 0.0});
  }

  DEVICE void product(const double2 *key, const u32 *exponents) {
    const u32 first = threadIdx.x / 16 * TAIL;
    const auto own = [&](u32 pack, u32 row) {
      return points + ((pack * ROWS + row) * 16 + segment) * PITCH + first;
    };
    const auto tail_twiddles = [&] {
      return twiddles.blocks + 3 * (BLOCKS + 16 * segment + first / TAIL);
    };

    double2 digits[PACKS][ROWS][TAIL], factors[PACKS][TAIL];
#pragma unroll
    for (u32 pack = 0; pack < PACKS; pack++) {
#pragma unroll
      for (u32 at = 0; at < TAIL; at++) {
        if (exponents) factors[pack][at] = monomial_less_one(exponents[pack], first + at);
      }
#pragma unroll
      for (u32 row = 0; row < ROWS; row++) {
#pragma unroll
        for (u32 at = 0; at < TAIL; at++) digits[pack][row][at] = own(pack, row)[at];
        if constexpr (TAIL == 4) split<1>(digits[pack][row], tail_twiddles());
      }
    }

#pragma unroll
    for (u32 output = 0; output < ROWS; output++) {
      double2 sums[PACKS][TAIL] = {};
#pragma unroll
      for (u32 index = 0; index < ROWS * TAIL; index++) {
        const u32 row = index / TAIL, at = index % TAIL;
        const double2 entry =
            __ldg(key + ((row * ROWS + output) * TAIL + at) * THREADS + threadIdx.x);
#pragma unroll
        for (u32 pack = 0; pack < PACKS; pack++) {
          sums[pack][at] = multiply_add(entry, digits[pack][row][at], sums[pack][at]);
        }
      }
#pragma unroll
      for (u32 pack = 0; pack < PACKS; pack++) {
#pragma unroll
        for (u32 at = 0; at < TAIL; at++) {
          double2 &sum = sums[pack][at];
          if (exponents) sum = multiply_add(factors[pack][at], sum, digits[pack][output][at]);
        }
        if constexpr (TAIL == 4) join<1>(sums[pack], tail_twiddles());
#pragma unroll
        for (u32 at = 0; at < TAIL; at++) own(pack, output)[at] = sums[pack][at];
      }
    }
  }
};
