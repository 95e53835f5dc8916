#ifndef KARUSH_LS_DIRECT_H
#define KARUSH_LS_DIRECT_H

#include "ls-factor.h"
#include "ls-triangle.h"
#include "path.h"

/* In the order of `lm_methods` in R/fit-lm.R. */
typedef enum { LS_AUTO, LS_NORMAL, LS_QR, LS_SVD, LS_GD, LS_SGD, LS_CG, LS_DUAL } ls_method;

typedef struct {
  ls_method method;
  double *coefficients;
  ls_frame frame;
  ls_evaluation evaluation; /* of the coefficients */
  double iterations;
  ending ended;
  solver_path *path; /* iteration, objective, gradient norm, and perhaps the coefficients */
  ls_layout layout;  /* the scaling that `factor` belongs to */
  ls_factor factor;  /* its `order` is NULL where the method has none */
} ls_solution;

/* The caller provides the method wanted, and room for the coefficients (zero), the frame and the
 * evaluation. On return `method` is the one used. */
status ls_solve_direct(const ls_problem *problem, const solver_control *control,
                       ls_solution *solution, arena *memory);

#endif
