/* Minimises the sum over pairs of (r[j, i] p[i] - r[i, j] p[j])^2 with sum(p) = 1, where r[i, j] is
 * the probability of i given i or j: the second method of Wu, Lin and Weng (2004), "Probability
 * estimates for multi-class classification by pairwise coupling", JMLR 5. With Q its matrix, the
 * solution is proportional to (Q + 11')^-1 1, so it is found exactly. */
#include "coupling.h"

#include "lapack.h"
#include "triangle.h"

#include <math.h>

status couple_pairs(const double *pairs, int n_rows, int n_classes, monitor *watch,
                    double *classes) {
  arena memory = {0};
  const triangle matrix = triangle_new(n_classes, &memory);
  double *shares = TAKE(&memory, double, n_classes);
  const status outcome = memory.failed ? STATUS_NO_MEMORY : STATUS_OK;
  for (ptrdiff_t row = 0; row < n_rows && outcome == STATUS_OK && !monitor_interrupted(watch);
       row++) {
    const double *pair = pairs + row;
    for (int i = 0; i < n_classes; i++) shares[i] = triangle_row(&matrix, i)[i] = 1;
    for (int i = 0; i < n_classes; i++) {
      for (int j = i + 1; j < n_classes; j++, pair += n_rows) {
        /* Certainty in a pair could make a class impossible. A NaN passes through. */
        const double later = larger(1e-7, smaller(1 - 1e-7, *pair)), earlier = 1 - later;
        triangle_row(&matrix, i)[i] += later * later;
        triangle_row(&matrix, j)[j] += earlier * earlier;
        triangle_row(&matrix, i)[j] = 1 - later * earlier;
      }
    }
    double total = lapack_cholesky(n_classes, matrix.values, (int)matrix.stride) ? 0 : NAN;
    triangle_solve_both(&matrix, shares);
    for (int i = 0; i < n_classes; i++) total += shares[i] = larger(0, shares[i]);
    for (ptrdiff_t i = 0; i < n_classes; i++) classes[row + i * n_rows] = shares[i] / total;
  }
  arena_release(&memory);
  return monitor_status(watch, outcome);
}
