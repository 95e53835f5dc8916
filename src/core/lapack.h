/* R's LAPACK, with workspace and `info` dealt with. Matrices are stored column by column. Not every
 * BLAS is thread-safe, so only lapack_cholesky may be called from several threads. */
#ifndef KARUSH_LAPACK_H
#define KARUSH_LAPACK_H

#include "arena.h"
#include "monitor.h"

/* Overwrites the lower triangle with L, where A = L L'. False if A is not positive definite. */
bool lapack_cholesky(int size, double *matrix, int stride);

typedef struct {
  int n_rows, n_columns;
  double *matrix; /* R on and above the diagonal, and Q's reflectors below */
  double *tau;
  int *pivots; /* the original position of each column, from 0 */
} pivoted_qr;

/* Factors `matrix` in place. */
status lapack_pivoted_qr(int n_rows, int n_columns, double *matrix, pivoted_qr *qr, monitor *watch,
                         arena *memory);

/* x = Q x. */
status lapack_apply_q(const pivoted_qr *qr, double *x);

#endif
