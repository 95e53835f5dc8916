/* Solves every problem of a support vector task. */
#ifndef KARUSH_SVM_FIT_H
#define KARUSH_SVM_FIT_H

#include "kernel.h"
#include "path.h"
#include "svm-task.h"

typedef struct {
  double *beta, *scores; /* row tables; beta holds a feasible start on entry */
  double *intercepts, *iterations;
  int *endings;
  double *w;         /* for the linear kernel, a column for each problem; otherwise NULL */
  solver_path *path; /* of the first problem */
} svm_result;

status svm_fit(const svm_task *task, const kernel_spec *kernel, const row_set *rows,
               const solver_control *control, svm_result *result);

#endif
