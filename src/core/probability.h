/* From the scores of pairs of classes to the probabilities of classes. */
#ifndef KARUSH_PROBABILITY_H
#define KARUSH_PROBABILITY_H

#include "svm-task.h"

/* For each pair, the intercept and slope of the later class's log odds. `scores` is a row table,
 * and the task's bounds are taken as counts of the rows. */
status fit_curves(const svm_task *task, const double *scores, int threads, double *curves);

/* `scores` has a column for each pair, and `classes` gets one for each class. */
status class_probabilities(const double *scores, const double *curves, int n_rows, int n_classes,
                           int threads, monitor *watch, double *classes);

#endif
