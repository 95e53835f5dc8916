/* All thread policy. Work is always cut into pieces that do not depend on the number of threads,
 * so that number never changes a result. */
#ifndef KARUSH_THREADS_H
#define KARUSH_THREADS_H

#include <stdbool.h>

typedef void piece_function(void *context, int piece, int thread);

void threads_note_process(void);

/* How many of the threads asked for may run: one without OpenMP, and one in a forked child,
 * where libgomp can hang. */
int threads_allowed(int wanted);

/* Runs every piece. `operations` estimates the arithmetic in all of them, since small jobs are
 * quicker on one thread. `thread` is below `threads`. */
void threads_run(int threads, int n_pieces, double operations, piece_function *run, void *context);

/* Whether this is the thread that called into the package. */
bool threads_on_caller(void);

#endif
