#include "svm-predict.h"

#include "svm-task.h"

#include <string.h>

status svm_scores(const support_set *support, const kernel_spec *kernel, const data_matrix *x,
                  int threads, monitor *watch, double *scores) {
  arena memory = {0};
  const data_matrix *vectors = &support->vectors;
  const bool sparse = !vectors->columns || !x->columns;
  const coefficient_table table = row_table_by_problem(
      support->beta, vectors->n_rows, support->n_classes, support->classes, &memory);
  const row_format format =
      row_format_for(vectors, support->centers, support->multipliers, sparse, &memory);
  const row_set sources = row_set_build(vectors, 0, vectors->n_rows, &format, threads, &memory);

  /* New rows are standardised a piece at a time, so memory does not grow with them. */
  const int piece_rows = round_up(1024 + (1 << 19) / (sources.longest_row + 1), MAX_PANEL_WIDTH);
  for (int first = 0, count = 0; first < x->n_rows && !memory.failed && !watch->interrupted;
       first += count) {
    arena piece_memory = {0};
    count = min_int(piece_rows, x->n_rows - first);
    const row_set targets = row_set_build(x, first, count, &format, threads, &piece_memory);
    const kernel_engine engine = kernel_engine_for(kernel, &targets, &sources, table.n_models,
                                                   threads, watch, &piece_memory);
    memory.failed = piece_memory.failed;
    if (!memory.failed) {
      kernel_expand(&engine, (row_list){NULL, count}, (row_list){NULL, sources.n_rows}, &table,
                    scores + first, x->n_rows);
    }
    arena_release(&piece_memory);
  }
  const status outcome = memory.failed ? STATUS_NO_MEMORY : STATUS_OK;
  arena_release(&memory);
  return monitor_status(watch, outcome);
}

status svm_vote(const double *scores, int n_rows, int n_classes, int *winners) {
  enum { ROWS = 64 };
  arena memory = {0};
  double(*votes)[ROWS] = arena_take(&memory, n_classes, sizeof *votes);
  double(*totals)[ROWS] = arena_take(&memory, n_classes, sizeof *totals);
  const status outcome = memory.failed ? STATUS_NO_MEMORY : STATUS_OK;
  for (int first = 0, count = 0; first < n_rows && !memory.failed; first += count) {
    count = min_int(ROWS, n_rows - first);
    memset(votes, 0, n_classes * sizeof *votes);
    memset(totals, 0, n_classes * sizeof *totals);
    const double *pair = scores + first;
    for (int negative = 0; negative < n_classes; negative++) {
      for (int positive = negative + 1; positive < n_classes; positive++, pair += n_rows) {
        for (int i = 0; i < count; i++) votes[pair[i] > 0 ? positive : negative][i]++;
        simd()->axpy(1, pair, totals[positive], count);
        simd()->axpy(-1, pair, totals[negative], count);
      }
    }
    for (int i = 0; i < count; i++) {
      int best = 0;
      for (int c = 1; c < n_classes; c++) {
        const double lead = votes[c][i] - votes[best][i];
        if (lead > 0 || (lead == 0 && totals[c][i] > totals[best][i])) best = c;
      }
      winners[first + i] = isnan(totals[best][i]) ? -1 : best;
    }
  }
  arena_release(&memory);
  return outcome;
}
