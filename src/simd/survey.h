/* Template, double only: how much each variable of the dual problem wants to move. */

static TARGET int rate_moves(const variable_range *range, double *gains, double *losses,
                             double *highest, double *lowest) {
  const vec infinity = splat_pd(INFINITY), epsilon = splat_pd(range->epsilon), zero = {0};
  vec top_gain = -infinity, top_negated_loss = -infinity, n_free = zero;
  /* Lanes past the end load as a variable with no room, which changes nothing. */
  for (int k = 0; k < range->count; k += LANES) {
    const int left = range->count - k;
    const vec beta = load_up_to_pd(range->beta + k, left);
    const vec residual = load_up_to_pd(range->residual + k, left);
    const vec gain = choose_pd((bit_vec)(beta >= load_up_to_pd(range->upper + k, left)), -infinity,
                               residual - choose_pd((bit_vec)(beta >= zero), epsilon, -epsilon));
    const vec loss = choose_pd((bit_vec)(beta <= load_up_to_pd(range->lower + k, left)), infinity,
                               residual + choose_pd((bit_vec)(beta <= zero), epsilon, -epsilon));
    if (gains) store_up_to_pd(gains + k, gain, left);
    if (losses) store_up_to_pd(losses + k, loss, left);
    top_gain = max_pd(gain, top_gain);
    top_negated_loss = max_pd(-loss, top_negated_loss);
    n_free += choose_pd((bit_vec)(gain == loss), splat_pd(1), zero);
  }
  *highest = largest_lane_pd(top_gain);
  *lowest = -largest_lane_pd(top_negated_loss);
  return (int)lane_sum_pd(n_free);
}
