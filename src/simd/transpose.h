/* Template: turning rows into columns. */

/* Lanes of `a` and `b` by turns, from the low half of each or from the high half. */
INLINE vec NAME(interleave)(vec a, vec b, int half) {
#ifdef __clang__
  vec mixed;
  UNROLLED for (int lane = 0; lane < LANES; lane++) {
    mixed[lane] = (lane % 2 ? b : a)[lane / 2 + half * LANES / 2];
  }
  return mixed;
#else
  bit_vec order = {0};
  UNROLLED for (int lane = 0; lane < LANES; lane++) {
    order[lane] = (bits)(lane / 2 + half * LANES / 2 + lane % 2 * LANES);
  }
  return __builtin_shuffle(a, b, order);
#endif
}

/* Interleaving row i with row i + LANES / 2, log2(LANES) times over, transposes a square. */
INLINE void NAME(transpose_square)(vec square[LANES]) {
  UNROLLED for (int pass = 1; pass < LANES; pass *= 2) {
    vec mixed[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) {
      mixed[i] = NAME(interleave)(square[i / 2], square[i / 2 + LANES / 2], i % 2);
    }
    UNROLLED for (int i = 0; i < LANES; i++) square[i] = mixed[i];
  }
}

/* to[k * stride + i] = rows[i][k], for i < count <= LANES and k < depth. */
INLINE void NAME(transpose_strip)(const real *const *rows, int count, int depth, real *to,
                                  ptrdiff_t stride) {
  if (count < LANES || depth < LANES) {
    for (int i = 0; i < count; i++) {
      for (int k = 0; k < depth; k++) to[k * stride + i] = rows[i][k];
    }
    return;
  }
  for (int next = 0; next < depth; next += LANES) {
    const int first = next + LANES <= depth ? next : depth - LANES; /* the last square overlaps */
    vec square[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) square[i] = NAME(load)(rows[i] + first);
    NAME(transpose_square)(square);
    UNROLLED for (int k = 0; k < LANES; k++) NAME(store)(to + (first + k) * stride, square[k]);
  }
}

static TARGET void NAME(transpose_rows)(const void *const *rows, int count, int depth, void *to,
                                        ptrdiff_t stride) {
  for (int first = 0; first < count; first += LANES) {
    const real *strip[LANES];
    const int height = count - first < LANES ? count - first : LANES;
    for (int i = 0; i < height; i++) strip[i] = rows[first + i];
    NAME(transpose_strip)(strip, height, depth, (real *)to + first, stride);
  }
}

static TARGET void NAME(pack_panel)(const void *const *rows, int count, int depth, void *panel) {
  if (count < WIDTH) memset(panel, 0, sizeof(real) * WIDTH * depth);
  NAME(transpose_rows)(rows, count, depth, panel, WIDTH);
}

static TARGET void NAME(transpose)(const void *from, ptrdiff_t from_stride, int n_rows,
                                   int n_columns, void *to, ptrdiff_t to_stride) {
  for (int first = 0; first < n_rows; first += LANES) {
    const real *strip[LANES];
    const int height = n_rows - first < LANES ? n_rows - first : LANES;
    for (int i = 0; i < height; i++) strip[i] = (const real *)from + (first + i) * from_stride;
    NAME(transpose_strip)(strip, height, n_columns, (real *)to + first, to_stride);
  }
}
