/* Entry points of the support vector models. */
#include "ffi.h"

#include "core/svm-certify.h"
#include "core/svm-fit.h"
#include "core/svm-predict.h"

#include <limits.h>

enum { MAX_CLASSES = 1000 };

static int read_n_classes(SEXP list) {
  const int n_classes = ffi_count(list, "n_classes", MAX_CLASSES);
  ffi_require(n_classes != 1, "n_classes");
  return n_classes;
}

static int table_columns(int n_classes) {
  return max_int(n_classes - 1, 1);
}

static svm_task read_task(ffi_call *call) {
  SEXP spec = ffi_field(call->arguments, "task");
  svm_task task = {.n_rows = ffi_count(spec, "n", INT_MAX),
                   .n_classes = read_n_classes(spec),
                   .epsilon = ffi_number(spec, "epsilon"),
                   .unit = ffi_number(spec, "unit"),
                   .intercept = ffi_count(spec, "intercept", 1)};
  task.bounds = ffi_doubles(spec, "bounds", task.n_rows);
  if (task.n_classes) {
    task.classes = ffi_indices(spec, "classes", task.n_rows, task.n_classes);
  } else {
    task.response = ffi_doubles(spec, "response", task.n_rows);
  }
  svm_task_index(&task, &call->memory);
  ffi_check(call, STATUS_OK);
  return task;
}

SEXP svm_fit_body(ffi_call *call) {
  const svm_task task = read_task(call);
  const kernel_spec kernel = ffi_kernel(call->arguments);
  const row_set rows = ffi_rows(call, task.n_rows);
  const int n_problems = count_pairs(task.n_classes), n_columns = table_columns(task.n_classes);
  SEXP result = PROTECT(ffi_new_list(
      (const char *[]){"beta", "scores", "intercepts", "iterations", "endings", "w", "path", ""}));
  solver_path path = ffi_new_path(call, 3);
  const svm_method method = (svm_method)ffi_count(
      call->arguments, "method", rows.starts ? SVM_BY_COORDINATES : SVM_BY_INTERIOR_POINT);
  svm_result fit = {.path = &path,
                    .multipliers = ffi_doubles(ffi_field(call->arguments, "scaling"), "multipliers",
                                               rows.n_columns)};
  fit.beta = ffi_put_matrix(result, "beta", task.n_rows, n_columns);
  memset(fit.beta, 0, sizeof(double) * task.n_rows * n_columns);
  fit.scores = ffi_put_matrix(result, "scores", task.n_rows, n_columns);
  fit.intercepts = ffi_put_vector(result, "intercepts", n_problems);
  fit.iterations = ffi_put_vector(result, "iterations", n_problems);
  fit.endings = ffi_put_integers(result, "endings", NULL, n_problems);
  if (kernel.kind == KERNEL_LINEAR) fit.w = ffi_put_matrix(result, "w", rows.n_columns, n_problems);
  ffi_check(call, STATUS_OK);
  const status outcome = svm_fit(&task, &kernel, method, &rows, &call->control, &fit);
  ffi_check(call, outcome == STATUS_NOT_SEPARABLE ? STATUS_OK : outcome); /* R reads the endings */
  ffi_put_path(result, &path);
  UNPROTECT(1);
  return result;
}

SEXP svm_certify_body(ffi_call *call) {
  const svm_task task = read_task(call);
  const int n_problems = count_pairs(task.n_classes);
  const R_xlen_t n_cells = (R_xlen_t)task.n_rows * table_columns(task.n_classes);
  const double *beta = ffi_doubles(call->arguments, "beta", n_cells);
  const double *scores = ffi_doubles(call->arguments, "scores", n_cells);
  const double *intercepts = ffi_doubles(call->arguments, "intercepts", n_problems);
  certificate *proofs = TAKE(&call->memory, certificate, n_problems);
  ffi_check(call, STATUS_OK);
  linear_weights linear = {.w = NULL};
  if (!Rf_isNull(ffi_field(call->arguments, "w"))) {
    SEXP scaling = ffi_field(call->arguments, "scaling");
    linear.x = ffi_matrix(call, call->arguments, "x");
    ffi_require(linear.x.n_rows == task.n_rows, "x");
    linear.centers = ffi_doubles(scaling, "centers", linear.x.n_columns);
    linear.multipliers = ffi_doubles(scaling, "multipliers", linear.x.n_columns);
    linear.w = ffi_doubles(call->arguments, "w", (R_xlen_t)linear.x.n_columns * n_problems);
  }
  ffi_check(call, svm_certify(&task, beta, scores, intercepts, linear.w ? &linear : NULL,
                              call->control.threads, proofs));
  SEXP result = PROTECT(ffi_new_list((const char *[]){"certificate", ""}));
  ffi_put_certificates(result, proofs, n_problems);
  UNPROTECT(1);
  return result;
}

SEXP svm_scores_body(ffi_call *call) {
  SEXP spec = ffi_field(call->arguments, "support"),
       scaling = ffi_field(call->arguments, "scaling");
  const data_matrix x = ffi_matrix(call, call->arguments, "x");
  const kernel_spec kernel = ffi_kernel(call->arguments);
  support_set support = {.vectors = ffi_matrix(call, spec, "x"),
                         .n_classes = read_n_classes(call->arguments)};
  const R_xlen_t n_vectors = support.vectors.n_rows;
  ffi_require(support.vectors.n_columns == x.n_columns, "support");
  support.centers = ffi_doubles(scaling, "centers", x.n_columns);
  support.multipliers = ffi_doubles(scaling, "multipliers", x.n_columns);
  support.beta = ffi_doubles(spec, "beta", n_vectors * table_columns(support.n_classes));
  if (support.n_classes)
    support.classes = ffi_indices(spec, "classes", n_vectors, support.n_classes);
  SEXP scores = PROTECT(Rf_allocMatrix(REALSXP, x.n_rows, count_pairs(support.n_classes)));
  ffi_check(call,
            svm_scores(&support, &kernel, &x, call->control.threads, &call->watch, REAL(scores)));
  UNPROTECT(1);
  return scores;
}

SEXP svm_vote_body(ffi_call *call) {
  const int n_rows = ffi_count(call->arguments, "n", INT_MAX),
            n_classes = read_n_classes(call->arguments);
  ffi_require(n_classes > 0, "n_classes");
  const double *scores =
      ffi_doubles(call->arguments, "scores", (R_xlen_t)n_rows * count_pairs(n_classes));
  SEXP winners = PROTECT(Rf_allocVector(INTSXP, n_rows));
  int *classes = INTEGER(winners);
  ffi_check(call, svm_vote(scores, n_rows, n_classes, classes));
  for (int i = 0; i < n_rows; i++) classes[i] = classes[i] < 0 ? NA_INTEGER : classes[i] + 1;
  UNPROTECT(1);
  return winners;
}
