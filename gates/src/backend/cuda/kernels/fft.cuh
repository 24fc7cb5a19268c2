// The arithmetic of cpu/fft.rs and cpu/accumulator.rs, operation for operation. Only what is
// written as `fma` fuses, so a GPU gives the bytes that a CPU gives.

DEVICE double2 add(double2 x, double2 y) { return {x.x + y.x, x.y + y.y}; }
DEVICE double2 subtract(double2 x, double2 y) { return {x.x - y.x, x.y - y.y}; }

// x + iy and x − iy
DEVICE double2 add_turned(double2 x, double2 y) { return {x.x - y.y, x.y + y.x}; }
DEVICE double2 subtract_turned(double2 x, double2 y) { return {x.x + y.y, x.y - y.x}; }

// 2x − y
DEVICE double2 twice_less(double2 x, double2 y) {
  return {fma(2.0, x.x, -y.x), fma(2.0, x.y, -y.y)};
}

// w·x
DEVICE double2 multiply(double2 w, double2 x) {
  return {fma(-x.y, w.y, w.x * x.x), fma(w.y, x.x, w.x * x.y)};
}

// w·x + y
DEVICE double2 multiply_add(double2 w, double2 x, double2 y) {
  return {fma(-x.y, w.y, fma(w.x, x.x, y.x)), fma(w.y, x.x, fma(w.x, x.y, y.y))};
}

// w̄·x
DEVICE double2 multiply_conjugate(double2 w, double2 x) {
  return {fma(w.y, x.y, w.x * x.x), fma(-x.x, w.y, w.x * x.y)};
}

// Splits four points, STRIDE apart, into a block's quarters. `w` holds w, w² and w³.
template <int STRIDE>
DEVICE void split(double2 *x, const double2 *w) {
  const double2 wb = multiply(w[0], x[STRIDE]), even = multiply_add(w[1], x[2 * STRIDE], x[0]);
  const double2 odd = multiply_add(w[2], x[3 * STRIDE], wb);
  const double2 even_turned = twice_less(x[0], even), odd_turned = twice_less(wb, odd);
  x[0] = add(even, odd);
  x[STRIDE] = subtract(even, odd);
  x[2 * STRIDE] = add_turned(even_turned, odd_turned);
  x[3 * STRIDE] = subtract_turned(even_turned, odd_turned);
}

// Undoes that, times four.
template <int STRIDE>
DEVICE void join(double2 *x, const double2 *w) {
  const double2 even = add(x[0], x[STRIDE]), even_turned = add(x[2 * STRIDE], x[3 * STRIDE]);
  const double2 odd = subtract(x[0], x[STRIDE]),
                odd_turned = subtract(x[2 * STRIDE], x[3 * STRIDE]);
  x[0] = add(even, even_turned);
  x[STRIDE] = multiply_conjugate(w[0], subtract_turned(odd, odd_turned));
  x[2 * STRIDE] = multiply_conjugate(w[1], subtract(even, even_turned));
  x[3 * STRIDE] = multiply_conjugate(w[2], add_turned(odd, odd_turned));
}

// Joining multiplies by M, so coefficients are in units of 1/M.
constexpr double GAIN = POINTS;

// The number which, added to a small one, rounds it to a multiple of 2^−BITS.
template <int BITS>
constexpr double ROUNDER = 1.5 * double(1ull << (52 - BITS));

// A coefficient modulo 1, plus a rounder, which leaves BITS of it in the low bits.
template <int BITS>
DEVICE double fraction(double x) {
  return x - ((x + GAIN * ROUNDER<0>)-GAIN * (ROUNDER<0> + ROUNDER<BITS>));
}

DEVICE double to_digit(double x) { return fma(fraction<23>(x), 1 / GAIN, -ROUNDER<23>); }
DEVICE u32 to_word(double x) { return u32(__double2loint(fraction<32>(x))); }
DEVICE double from_word(u32 word) { return double(int(word)) * (GAIN / double(1ull << 32)); }
