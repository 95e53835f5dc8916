#include "monitor.h"

#include "threads.h"

#include <math.h>
#include <sys/time.h>
#include <unistd.h>

static const double POLL_SECONDS = 0.1;

static double now(void) {
  struct timeval time;
  gettimeofday(&time, NULL);
  return (double)time.tv_sec + 1e-6 * (double)time.tv_usec;
}

void monitor_start(monitor *watch, double max_seconds, poll_function *poll, void *context) {
  watch->poll = poll;
  watch->context = context;
  watch->deadline = now() + max_seconds;
  watch->next_poll = now() + POLL_SECONDS;
  watch->gap = NAN;
  atomic_init(&watch->interrupted, false);
}

bool monitor_interrupted(monitor *watch) {
  if (!atomic_load(&watch->interrupted) && threads_on_caller() && now() >= watch->next_poll) {
    if (watch->poll(watch->context)) atomic_store(&watch->interrupted, true);
    watch->next_poll = now() + POLL_SECONDS;
  }
  return atomic_load(&watch->interrupted);
}

bool monitor_out_of_time(const monitor *watch) {
  return now() >= watch->deadline;
}

void monitor_report_gap(monitor *watch, double gap) {
  if (threads_on_caller()) watch->gap = gap;
}

status monitor_status(const monitor *watch, status result) {
  return watch->interrupted ? STATUS_INTERRUPTED : result;
}

typedef struct {
  monitor *watch;
  job_function *run;
  void *context;
  int n_jobs;
  atomic_int started, finished, failure;
} job_queue;

static void work_through_queue(void *context, int piece, int thread) {
  (void)piece;
  job_queue *queue = context;
  for (int job = queue->started++; job < queue->n_jobs; job = queue->started++) {
    if (!queue->failure && !monitor_interrupted(queue->watch)) {
      const status result = queue->run(queue->context, job, thread);
      if (result != STATUS_OK) queue->failure = (int)result;
    }
    queue->finished++;
  }
  if (thread != 0) return;
  const double spin_until = now() + 2e-3; /* waking from sleep takes longer than a short job */
  while (queue->finished < queue->n_jobs) {
    monitor_interrupted(queue->watch);
    if (now() > spin_until) usleep(200);
  }
}

status monitor_run_jobs(monitor *watch, int threads, int n_jobs, job_function *run, void *context) {
  job_queue queue = {watch, run, context, n_jobs, 0, 0, STATUS_OK};
  threads_run(threads, min_int(threads, n_jobs), INFINITY, work_through_queue, &queue);
  return monitor_status(watch, (status)atomic_load(&queue.failure));
}
