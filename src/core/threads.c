#include "threads.h"

#include "common.h"

#include <unistd.h>

#ifdef _OPENMP
#include <omp.h>
#endif

static pid_t loading_process;

void threads_note_process(void) {
  loading_process = getpid();
}

int threads_allowed(int wanted) {
  int available = 1;
#ifdef _OPENMP
  if (getpid() == loading_process) available = min_int(omp_get_num_procs(), omp_get_thread_limit());
#endif
  return max_int(1, min_int(wanted, available));
}

void threads_run(int threads, int n_pieces, double operations, piece_function *run, void *context) {
  const double worth_sharing = 2e6;
  if (threads > 1 && n_pieces > 1 && operations > worth_sharing) {
#ifdef _OPENMP
#pragma omp parallel for num_threads(threads)                                                      \
    schedule(dynamic, min_int(8, 1 + n_pieces / (64 * threads)))
    for (int piece = 0; piece < n_pieces; piece++) run(context, piece, omp_get_thread_num());
    return;
#endif
  }
  for (int piece = 0; piece < n_pieces; piece++) run(context, piece, 0);
}

bool threads_on_caller(void) {
#ifdef _OPENMP
  return omp_get_ancestor_thread_num(1) <= 0;
#else
  return true;
#endif
}
