#ifndef KARUSH_COUPLING_H
#define KARUSH_COUPLING_H

#include "monitor.h"

/* Class probabilities from those of the later class in each pair (svm-task.h has their order).
 * Both matrices have a row for each case, and are stored column by column. */
status couple_pairs(const double *pairs, int n_rows, int n_classes, monitor *watch,
                    double *classes);

#endif
