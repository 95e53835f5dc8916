/* Template, double only: operations on whole vectors. */

static TARGET double dot(const double *x, const double *y, int length) {
  vec sums[4] = {{0}, {0}, {0}, {0}};
  int k = 0;
  for (; k + 4 * LANES <= length; k += 4 * LANES) {
    UNROLLED for (int v = 0; v < 4; v++) {
      sums[v] += load_pd(x + k + v * LANES) * load_pd(y + k + v * LANES);
    }
  }
  for (; k + LANES <= length; k += LANES) sums[0] += load_pd(x + k) * load_pd(y + k);
  double sum = lane_sum_pd((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; k < length; k++) sum += x[k] * y[k];
  return sum;
}

static TARGET void rotate(double cosine, double sine, double *x, double *y, int length) {
  int k = 0;
  for (; k + LANES <= length; k += LANES) {
    const vec first = load_pd(x + k), second = load_pd(y + k);
    store_pd(x + k, cosine * first + sine * second);
    store_pd(y + k, cosine * second - sine * first);
  }
  for (; k < length; k++) {
    const double first = x[k], second = y[k];
    x[k] = cosine * first + sine * second;
    y[k] = cosine * second - sine * first;
  }
}

static TARGET void standardise(const double *x, double shift, double scale, const double *factors,
                               int length, double *out) {
  for (int k = 0; k < length; k += LANES) {
    vec value = (load_up_to_pd(x + k, length - k) - shift) * scale;
    if (factors) value *= load_up_to_pd(factors + k, length - k);
    store_up_to_pd(out + k, value, length - k);
  }
}

static TARGET bool all_finite(const double *x, int length) {
  bit_vec seen = {0};
  for (ptrdiff_t k = 0; k < length; k += LANES) {
    seen |= (bit_vec)(load_up_to_pd(x + k, length - k) * 0); /* a zero, or else NaN */
  }
  return lane_sum_pd((vec)seen) == 0;
}
