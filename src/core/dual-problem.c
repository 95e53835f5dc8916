#include "dual-problem.h"

bool is_separated(const dual_problem *problem, const double *beta) {
  bool separated = problem->n_groups < 2 && problem->epsilon == 0;
  for (int i = 0; i < problem->size && separated; i++) {
    const double bound = problem->target[i] > 0 ? problem->upper[i] : -problem->lower[i];
    separated = fabs(problem->target[i]) == 1 &&
                (problem->lower[i] == 0 || problem->upper[i] == 0) && 100 * fabs(beta[i]) <= bound;
  }
  return separated;
}

double grow_to_margin(const dual_problem *problem, dual_solution *solution) {
  if (!is_separated(problem, solution->beta)) return 1;
  double shortfall = 0;
  for (int i = 0; i < problem->size; i++) {
    shortfall =
        larger(problem->target[i] * (solution->residual[i] - solution->levels[0]), shortfall);
  }
  if (!(shortfall < 0.5)) return 1;
  const double room_for_rounding = 1e-12, growth = (1 + room_for_rounding) / (1 - shortfall);
  for (int i = 0; i < problem->size; i++) {
    solution->beta[i] *= growth;
    solution->residual[i] =
        problem->target[i] - growth * (problem->target[i] - solution->residual[i]);
  }
  solution->levels[0] *= growth;
  return growth;
}
