#include "svm-fit.h"

#include "dual-solver.h"
#include "row-products.h"

typedef struct {
  const svm_task *task;
  dual_solver *solvers; /* one for each thread that takes whole problems */
  svm_result *result;
} fit_job;

static status solve_problem(void *context, int index, int thread) {
  const fit_job *job = context;
  svm_result *result = job->result;
  arena memory = {0};
  const task_problem problem = svm_task_problem(job->task, index, &memory);
  dual_solution solution = {
      .beta = problem.beta, .residual = problem.residual, .path = index == 0 ? result->path : NULL};
  status outcome = STATUS_NO_MEMORY;
  if (!memory.failed) {
    for (int i = 0; i < problem.dual.size; i++) problem.beta[i] = result->beta[problem.cells[i]];
    outcome = dual_solve(&job->solvers[thread], &problem.dual, &solution);
  }
  for (int i = 0; outcome == STATUS_OK && i < problem.dual.size; i++) {
    result->beta[problem.cells[i]] = problem.beta[i];
    result->scores[problem.cells[i]] =
        problem.dual.target[i] - problem.residual[i] + solution.levels[0];
  }
  if (result->w && outcome == STATUS_OK) {
    const row_set *rows = job->solvers[thread].exact.sources;
    double *w =
        memset(result->w + (ptrdiff_t)index * rows->n_columns, 0, sizeof(double) * rows->n_columns);
    rows_add(rows, (row_list){problem.dual.rows, problem.dual.size}, 0, problem.dual.size,
             problem.beta, w);
  }
  result->intercepts[index] = solution.levels[0];
  result->iterations[index] = solution.iterations;
  result->endings[index] = (int)solution.ended;
  arena_release(&memory);
  return outcome;
}

status svm_fit(const svm_task *task, const kernel_spec *kernel, const row_set *rows,
               const solver_control *control, svm_result *result) {
  if (!isfinite(kernel_bound(kernel, rows))) return STATUS_OVERFLOW;
  arena memory = {0};
  const bool has_float = kernel_suits_float(kernel, rows);
  const row_set float_rows = has_float ? row_set_as_float(rows, &memory) : *rows;

  /* Many problems keep the threads busier side by side than one at a time. */
  const int n_problems = count_pairs(task->n_classes);
  const bool side_by_side =
      n_problems >= 3 * control->threads || (n_problems > 1 && task->n_rows < 5000);
  const int n_solvers = side_by_side ? control->threads : 1;
  solver_control each = *control;
  each.threads = side_by_side ? 1 : control->threads;

  fit_job job = {task, TAKE(&memory, dual_solver, n_solvers), result};
  for (int k = 0; k < n_solvers && !memory.failed; k++) {
    job.solvers[k] = dual_solver_for(kernel, rows, has_float ? &float_rows : NULL, each, &memory);
  }
  const status outcome =
      memory.failed ? STATUS_NO_MEMORY
                    : monitor_run_jobs(control->watch, n_solvers, n_problems, solve_problem, &job);
  for (int k = 0; job.solvers && k < n_solvers; k++) working_set_release(&job.solvers[k].set);
  arena_release(&memory);
  return outcome;
}
