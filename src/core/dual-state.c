#include "dual-state.h"

#include <string.h>

/* Variables set aside together, and the values that those which stayed had at the time. */
struct shrink_event {
  shrink_event *earlier;
  int n_removed, n_kept;
  int *removed, *removed_rows, *kept;
  double *kept_beta;
};

void dual_state_activate_all(dual_state *state) {
  const dual_problem *whole = state->whole;
  dual_problem *active = &state->active;
  const size_t n = whole->size;
  active->size = whole->size;
  active->second_group = whole->second_group;
  memcpy(active->sums, whole->sums, sizeof whole->sums);
  memcpy(active->rows, whole->rows, sizeof(int) * n);
  memcpy(active->target, whole->target, sizeof(double) * n);
  memcpy(active->lower, whole->lower, sizeof(double) * n);
  memcpy(active->upper, whole->upper, sizeof(double) * n);
  memcpy(state->beta, state->whole_beta, sizeof(double) * n);
  memcpy(state->residual, state->whole_residual, sizeof(double) * n);
  for (int i = 0; i < whole->size; i++) {
    state->origin[i] = i;
    state->entered[i] = 0;
  }
  state->latest_shrink = NULL;
  arena_release(&state->shrink_memory);
}

dual_state dual_state_start(const dual_problem *problem, double *beta, double *residual,
                            arena *memory) {
  dual_state state = {.whole = problem, .active = *problem};
  state.whole_beta = beta;
  state.whole_residual = residual;
  double **reals[] = {&state.active.target, &state.active.lower, &state.active.upper,
                      &state.beta,          &state.residual,     &state.moves,
                      &state.change,        &state.gains,        &state.losses};
  int **integers[] = {&state.active.rows, &state.origin, &state.entered, &state.moved_rows};
  for (int k = 0; k < 9; k++) *reals[k] = TAKE_RAW(memory, double, problem->size);
  for (int k = 0; k < 4; k++) *integers[k] = TAKE_RAW(memory, int, problem->size);
  if (!memory->failed) dual_state_activate_all(&state);
  return state;
}

void dual_state_survey(dual_state *state) {
  const dual_problem *active = &state->active;
  state->violation = 0;
  state->n_free = 0;
  for (int group = 0; group < max_int(active->n_groups, 1); group++) {
    const int first = group ? active->second_group : 0;
    const int count = (group ? active->size : active->second_group) - first;
    const variable_range range = {count,
                                  state->beta + first,
                                  active->lower + first,
                                  active->upper + first,
                                  state->residual + first,
                                  active->epsilon};
    double *highest = &state->highest_gain[group], *lowest = &state->lowest_loss[group];
    state->n_free +=
        simd()->rate_moves(&range, state->gains + first, state->losses + first, highest, lowest);
    /* With no intercept, moves are measured against a level of zero. */
    if (active->n_groups == 0) {
      *highest = larger(*highest, 0);
      *lowest = smaller(*lowest, 0);
    }
    state->violation = larger(*highest - *lowest, state->violation);
    if (count > 0) state->levels[group] = middle_of(*highest, *lowest); /* all may be set aside */
  }
  state->unit = violation_unit(active, state->levels);
}

static bool is_settled(const dual_state *state, int i) {
  const int group = group_of(&state->active, i);
  return (state->gains[i] < state->lowest_loss[group]) &
         (state->losses[i] > state->highest_gain[group]);
}

bool dual_state_shrink(dual_state *state) {
  dual_problem *active = &state->active;
  int n_settled = 0;
  for (int i = 0; i < active->size; i++) n_settled += is_settled(state, i);
  if (n_settled < active->size / 5 + 1) return false;

  arena *memory = &state->shrink_memory;
  shrink_event *event = TAKE(memory, shrink_event, 1);
  int *lists = TAKE_RAW(memory, int, (size_t)active->size + n_settled);
  double *kept_beta = TAKE_RAW(memory, double, active->size - n_settled);
  if (memory->failed) return false;
  *event = (shrink_event){state->latest_shrink,
                          0,
                          0,
                          lists,
                          lists + n_settled,
                          lists + 2 * (ptrdiff_t)n_settled,
                          kept_beta};
  state->latest_shrink = event;

  int first_group_size = 0;
  for (int i = 0; i < active->size; i++) {
    const int origin = state->origin[i];
    if (is_settled(state, i)) {
      state->whole_beta[origin] = state->beta[i];
      state->whole_residual[origin] = state->residual[i];
      active->sums[group_of(active, i)] -= state->beta[i];
      event->removed_rows[event->n_removed] = active->rows[i];
      event->removed[event->n_removed++] = origin;
      continue;
    }
    const int to = event->n_kept++;
    first_group_size += group_of(active, i) == 0;
    event->kept[to] = state->origin[to] = origin;
    event->kept_beta[to] = state->beta[to] = state->beta[i];
    state->residual[to] = state->residual[i];
    state->entered[to] = state->entered[i];
    active->rows[to] = active->rows[i];
    active->target[to] = active->target[i];
    active->lower[to] = active->lower[i];
    active->upper[to] = active->upper[i];
  }
  active->size = event->n_kept;
  active->second_group = first_group_size;
  return true;
}

static void expand_moves(const dual_state *state, const kernel_engine *engine, int count,
                         row_list targets) {
  const coefficient_table moves = {1, NULL, NULL, state->moves};
  kernel_expand(engine, targets, (row_list){state->moved_rows, count}, &moves, state->change, 0);
}

void dual_state_apply_moves(dual_state *state, const kernel_engine *engine, int count) {
  expand_moves(state, engine, count, (row_list){state->active.rows, state->active.size});
  simd()->axpy(-1, state->change, state->residual, state->active.size);
}

static void write_back(dual_state *state) {
  for (int i = 0; i < state->active.size; i++) {
    state->whole_beta[state->origin[i]] = state->beta[i];
    state->whole_residual[state->origin[i]] = state->residual[i];
  }
}

/* Writes a move at position `count`, and returns the new count, which leaves out a zero. */
static int note_move(dual_state *state, int count, int variable, double move) {
  state->moved_rows[count] = state->whole->rows[variable];
  state->moves[count] = move;
  return count + (move != 0);
}

void dual_state_unshrink(dual_state *state, const kernel_engine *engine) {
  write_back(state);
  for (const shrink_event *event = state->latest_shrink; event; event = event->earlier) {
    int count = 0;
    for (int k = 0; k < event->n_kept; k++) {
      const int variable = event->kept[k];
      count = note_move(state, count, variable, state->whole_beta[variable] - event->kept_beta[k]);
    }
    expand_moves(state, engine, count, (row_list){event->removed_rows, event->n_removed});
    for (int k = 0; k < event->n_removed; k++) {
      state->whole_residual[event->removed[k]] -= state->change[k];
    }
  }
  dual_state_activate_all(state);
}

void dual_state_refresh(dual_state *state, const kernel_engine *engine) {
  const dual_problem *whole = state->whole;
  write_back(state);
  const int n_rows = whole->twinned ? whole->second_group : whole->size;
  const double *beta = state->whole_beta;
  /* Rows with a coefficient are listed from the front, and the others from the back. */
  int count = 0, first_other = n_rows, *variables = state->origin;
  for (int i = 0; i < n_rows; i++) {
    const double coefficient = whole->twinned ? beta[i] + beta[n_rows + i] : beta[i];
    const int position = coefficient != 0 ? count++ : --first_other;
    variables[position] = i;
    state->moved_rows[position] = whole->rows[i];
    state->moves[position] = coefficient;
  }
  memcpy(state->whole_residual, whole->target, sizeof(double) * whole->size);
  if (count > 0) {
    kernel_expand_symmetric(engine, (row_list){state->moved_rows, count},
                            (row_list){state->moved_rows + count, n_rows - count}, state->moves,
                            state->change);
  }
  for (int first = 0; count > 0 && first < whole->size; first += n_rows) {
    for (int k = 0; k < n_rows; k++) state->whole_residual[first + variables[k]] -= state->change[k];
  }
  dual_state_activate_all(state);
}
