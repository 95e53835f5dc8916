/* Template: turns products of rows into kernel values. */

/* 2 ^ -t for t >= 0, to rounding error. It levels off far above the subnormal numbers, which are
 * slow to multiply. */
INLINE vec NAME(decay)(vec t) {
  /* The Taylor series of 2 ^ x: log(2) ^ k / k!. */
  static const double series[] = {1.0,
                                  6.93147180559945309417e-1,
                                  2.40226506959100712334e-1,
                                  5.55041086648215799531e-2,
                                  9.61812910762847716198e-3,
                                  1.33335581464284434234e-3,
                                  1.54035303933816099544e-4,
                                  1.52527338040598402800e-5,
                                  1.32154867901443094884e-6,
                                  1.01780860092396997275e-7,
                                  7.05491162080112332988e-9,
                                  4.44553827187081149760e-10,
                                  2.56784359934882051420e-11};
  enum { DEGREE = BY_PRECISION(6, 12), MANTISSA_BITS = BY_PRECISION(23, 52) };
  /* Adding this rounds to a whole number, which is left in the low bits. */
  const real rounder = (real)BY_PRECISION(0x1.8p23, 0x1.8p52);
  const vec exponent = NAME(max)(-t, NAME(splat)(BY_PRECISION(-60, -700)));
  const vec whole = exponent + rounder;
  const vec fraction = exponent - (whole - rounder);
  vec power = NAME(splat)((real)series[DEGREE]);
  UNROLLED for (int k = DEGREE - 1; k >= 0; k--) power = power * fraction + (real)series[k];
  return (vec)((bit_vec)power + ((bit_vec)whole << MANTISSA_BITS));
}

INLINE vec NAME(link_value)(link_kind kind, int degree, vec t) {
  switch (kind) {
  case LINK_DECAY:
    return NAME(decay)(t);
  case LINK_DECAY_OF_ROOT:
    return NAME(decay)(NAME(sqrt)(NAME(max)(t, (vec){0})));
  case LINK_TANH: {
    const bit_vec sign = (bit_vec)t & (bit_vec)NAME(splat)((real)-0.0);
    const real two_over_log2 = (real)2.88539008177792681472;
    const vec size = (vec)((bit_vec)t ^ sign), square = t * t;
    const vec small = NAME(decay)(size * two_over_log2);
    /* Near zero 1 - small cancels, and the series keeps every digit. */
    const vec series = t + t * square * ((real)(2.0 / 15) * square - (real)(1.0 / 3));
    return NAME(choose)((bit_vec)(size < (real)BY_PRECISION(0.1, 0.003)), series,
                        (vec)((bit_vec)((1 - small) / (1 + small)) | sign));
  }
  default: {
    vec power = t;
    for (int k = 1; k < degree; k++) power *= t;
    return power;
  }
  }
}

INLINE void NAME(link_rows)(link_kind kind, const kernel_link *link, const real *products,
                            const double *row_offsets, const real *lane_offsets, int count,
                            real *out, ptrdiff_t out_stride) {
  const real scale = (real)link->scale;
  const int degree = link->degree;
  for (int i = 0; i < count; i++) {
    const real row_offset = (real)row_offsets[i];
    vec values[PANEL_VECTORS];
    UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
      const vec offset = NAME(load)(lane_offsets + v * LANES) + row_offset;
      const vec t = NAME(load)(products + i * WIDTH + v * LANES) * scale + offset;
      values[v] = NAME(link_value)(kind, degree, t);
    }
    UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
      NAME(store)(out + i * out_stride + v * LANES, values[v]);
    }
  }
}

static TARGET void NAME(apply_link)(const kernel_link *link, const void *products,
                                    const double *row_offsets, const double *lane_offsets,
                                    int count, void *out, ptrdiff_t out_stride) {
  real offsets[WIDTH];
  for (int lane = 0; lane < WIDTH; lane++) offsets[lane] = (real)lane_offsets[lane];
    /* Each case is compiled apart, with no branch left in its loop. */
#define LINK_CASE(kind)                                                                            \
  case kind:                                                                                       \
    NAME(link_rows)(kind, link, products, row_offsets, offsets, count, out, out_stride);           \
    break
  switch (link->kind) {
    LINK_CASE(LINK_POWER);
    LINK_CASE(LINK_TANH);
    LINK_CASE(LINK_DECAY);
    LINK_CASE(LINK_DECAY_OF_ROOT);
  }
#undef LINK_CASE
}
