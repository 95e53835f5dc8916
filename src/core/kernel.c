#include "kernel.h"

#include "row-products.h"
#include "threads.h"

#include <math.h>
#include <string.h>

/* Sources are taken a batch at a time, so that their values stay in the first-level cache. */
enum { BATCH = 8 * TILE_ROWS };

static const double LOG2_E = 1.44269504088896340736;

struct panel_workspace {
  void *panel, *values;
  int *slots; /* sparse: where each column is in the panel; slot 0 holds zeros */
  double *sums;
  int count, rows[MAX_PANEL_WIDTH];
  double offsets[MAX_PANEL_WIDTH]; /* in the engine's precision */
};

static bool is_float(const row_set *rows) {
  return rows->element_size == sizeof(float);
}

static void choose_formula(kernel_engine *engine, const kernel_spec *kernel) {
  if (kernel->kind == KERNEL_SQUARED_DISTANCE) {
    engine->mode = TILE_SQUARED_DISTANCE;
    engine->link = (kernel_link){LINK_POWER, 1, 1};
    return;
  }
  const bool laplace = kernel->kind == KERNEL_LAPLACE;
  if (kernel->kind == KERNEL_RADIAL || laplace) {
    const double rate = laplace ? pow(kernel->gamma * LOG2_E, 2) : kernel->gamma * LOG2_E;
    /* |x|^2 + |z|^2 - 2 x'z is quicker than taking differences, but cancels between long rows,
     * and Laplace's square root would magnify even a small error. */
    const double longest_safe = is_float(engine->sources) ? 256 : 4096;
    engine->uses_norms = !laplace && !engine->sources->products &&
                         rate * engine->sources->largest_norm <= longest_safe;
    engine->mode = engine->uses_norms ? TILE_DOT : TILE_SQUARED_DISTANCE;
    engine->link.kind = laplace ? LINK_DECAY_OF_ROOT : LINK_DECAY;
    engine->link.scale = laplace ? rate : engine->uses_norms ? 2 * rate : -rate;
    engine->offset_scale = -rate;
    return;
  }
  const bool linear = kernel->kind == KERNEL_LINEAR || kernel->kind == KERNEL_PRECOMPUTED;
  engine->mode = TILE_DOT;
  engine->link.kind = kernel->kind == KERNEL_SIGMOID ? LINK_TANH : LINK_POWER;
  engine->link.degree = linear ? 1 : kernel->degree;
  engine->link.scale = engine->offset_scale = linear ? 1 : kernel->gamma;
  engine->offset_constant = linear ? 0 : kernel->coef0 / 2;
}

kernel_engine kernel_engine_for(const kernel_spec *kernel, const row_set *targets,
                                const row_set *sources, int max_models, int threads, monitor *watch,
                                arena *memory) {
  kernel_engine engine = {.targets = targets,
                          .sources = sources,
                          .ops = is_float(sources) ? simd()->f32 : simd()->f64,
                          .threads = threads,
                          .watch = watch,
                          .workspaces = TAKE(memory, panel_workspace, threads)};
  choose_formula(&engine, kernel);
  if (kernel->kind == KERNEL_LINEAR && !is_float(sources) && !sources->products)
    engine.w = TAKE_RAW(memory, double, sources->n_columns);
  const size_t most_sources = 2 * (size_t)sources->n_rows + LINK_ROWS;
  engine.source_values = TAKE_RAW(memory, const void *, most_sources);
  engine.source_offsets = arena_take_raw(memory, most_sources, sources->element_size);
  engine.source_weights = arena_take_raw(memory, most_sources, sources->element_size);
  const int width = engine.ops->width;
  const double depth = smaller(targets->n_columns, (double)width * targets->longest_row);
  for (int thread = 0; thread < threads && !memory->failed; thread++) {
    panel_workspace *space = &engine.workspaces[thread];
    space->panel = arena_take_raw(memory, ((size_t)depth + 1) * width, sources->element_size);
    space->values = arena_take(memory, BATCH, MAX_PANEL_BYTES);
    space->sums = TAKE_RAW(memory, double, (size_t)max_models *width);
    if (targets->starts) space->slots = TAKE(memory, int, targets->n_columns);
  }
  return engine;
}

static double largest_centred_norm(const row_set *rows) {
  double largest = rows->largest_norm;
  for (int i = 0; rows->starts && i < rows->n_rows; i++) {
    largest = larger(centred_norm(rows, i), largest);
  }
  return largest;
}

double kernel_bound(const kernel_spec *kernel, const row_set *rows) {
  if (kernel->kind == KERNEL_RADIAL || kernel->kind == KERNEL_LAPLACE) return 1;
  if (kernel->kind == KERNEL_LINEAR || kernel->kind == KERNEL_PRECOMPUTED)
    return largest_centred_norm(rows);
  const double argument = kernel->gamma * largest_centred_norm(rows) + fabs(kernel->coef0);
  if (kernel->kind == KERNEL_POLYNOMIAL) return pow(argument, kernel->degree);
  return isfinite(argument) ? 1 : INFINITY;
}

bool kernel_suits_float(const kernel_spec *kernel, const row_set *rows) {
  const double bound = kernel_bound(kernel, rows), norm = rows->largest_norm;
  const double rate = kernel->kind == KERNEL_LAPLACE ? pow(kernel->gamma, 2) : kernel->gamma;
  const bool in_range = bound > 1e-8 && bound < 1e10 && norm > 1e-20 && norm < 1e20;
  const bool has_rate = kernel->kind != KERNEL_LINEAR && kernel->kind != KERNEL_PRECOMPUTED;
  return in_range && (!has_rate || (rate * norm < 1e7 && rate * norm > 1e-4));
}

double kernel_entry_cost(const kernel_engine *engine) {
  const row_set *rows = engine->sources;
  if (rows->products) return KEPT_KERNEL_COST; /* a scattered read of main memory */
  const double mean_length = (double)row_start(rows, rows->n_rows) / max_int(rows->n_rows, 1);
  return (rows->starts ? 2 * mean_length + 30 : mean_length + 16) * (is_float(rows) ? 1 : 2);
}

static double row_offset(const kernel_engine *engine, const row_set *rows, int row) {
  if (engine->mode == TILE_SQUARED_DISTANCE) return 0;
  return engine->offset_scale * (engine->uses_norms ? rows->norms[row] : row_centring(rows, row)) +
         engine->offset_constant;
}

static void pack_sparse_panel(const kernel_engine *engine, panel_workspace *space) {
  const row_set *rows = engine->targets;
  const ptrdiff_t width = engine->ops->width;
  const size_t size = rows->element_size;
  int used = 1;
  memset(space->panel, 0, width * size);
  for (int lane = 0; lane < space->count; lane++) {
    const int row = space->rows[lane];
    for (ptrdiff_t k = rows->starts[row]; k < rows->starts[row + 1]; k++) {
      int *slot = &space->slots[rows->columns[k]];
      if (*slot == 0) {
        *slot = used++;
        memset((char *)space->panel + *slot * width * size, 0, width * size);
      }
      set_real(space->panel, size, *slot * width + lane, get_real(rows->values, size, k));
    }
  }
}

static void free_slots(const row_set *rows, panel_workspace *space) {
  for (int lane = 0; lane < space->count; lane++) {
    const int row = space->rows[lane];
    for (ptrdiff_t k = rows->starts[row]; k < rows->starts[row + 1]; k++) {
      space->slots[rows->columns[k]] = 0;
    }
  }
}

static panel_workspace *load_panel(const kernel_engine *engine, row_list targets, int panel,
                                   int thread) {
  panel_workspace *space = &engine->workspaces[thread];
  const int width = engine->ops->width, first = panel * width;
  const size_t size = engine->ops->element_size;
  if (space->slots) free_slots(engine->targets, space);
  space->count = min_int(width, targets.count - first);
  const void *rows[MAX_PANEL_WIDTH];
  for (int lane = 0; lane < space->count; lane++) {
    space->rows[lane] = listed_row(targets, first + lane);
    set_real(space->offsets, size, lane, row_offset(engine, engine->targets, space->rows[lane]));
    rows[lane] = row_values(engine->targets, space->rows[lane]);
  }
  for (int lane = space->count; lane < width; lane++) {
    space->rows[lane] = 0;
    set_real(space->offsets, size, lane, 0);
  }
  if (space->slots) {
    pack_sparse_panel(engine, space);
  } else {
    engine->ops->pack_panel(rows, space->count, engine->targets->n_columns, space->panel);
  }
  return space;
}

static double sparse_squared_distance(const row_set *a, int row_a, const row_set *b, int row_b) {
  ptrdiff_t i = a->starts[row_a], j = b->starts[row_b];
  const ptrdiff_t end_a = a->starts[row_a + 1], end_b = b->starts[row_b + 1];
  double sum = 0;
  while (i < end_a || j < end_b) {
    const int column_a = i < end_a ? a->columns[i] : a->n_columns;
    const int column_b = j < end_b ? b->columns[j] : b->n_columns;
    double difference = column_a <= column_b ? get_real(a->values, a->element_size, i++) : 0;
    if (column_b <= column_a) difference -= get_real(b->values, b->element_size, j++);
    sum += difference * difference;
  }
  return sum;
}

/* Sparse rows get their distances from their products, except where too many digits cancel. */
static void products_to_distances(const kernel_engine *engine, const panel_workspace *space,
                                  int source, void *values) {
  const size_t size = engine->sources->element_size;
  for (int lane = 0; lane < space->count; lane++) {
    const double norms = engine->sources->norms[source] + engine->targets->norms[space->rows[lane]];
    double distance = norms - 2 * get_real(values, size, lane);
    if (!(distance > 4e-3 * norms)) {
      distance =
          sparse_squared_distance(engine->sources, source, engine->targets, space->rows[lane]);
    }
    set_real(values, size, lane, distance);
  }
}

/* Returns the batch with its products and offsets, for the caller to say what becomes of it. */
static link_batch multiply_batch(const kernel_engine *engine, const panel_workspace *space,
                                 row_list sources, int first, int count) {
  const row_set *set = engine->sources;
  const size_t size = set->element_size;
  const void *const *rows = engine->source_values + first;
  if (!set->starts && !set->products) {
    engine->ops->tile_product(engine->mode, rows, 1, count, space->panel, set->n_columns,
                              space->values);
  }
  for (int s = 0; (set->starts || set->products) && s < round_up(count, LINK_ROWS); s++) {
    const int row = listed_row(sources, first + min_int(s, count - 1));
    void *values = (char *)space->values + (size_t)s * engine->ops->width * size;
    if (set->products) {
      engine->ops->gather(set->products[row], space->rows, values);
      continue;
    }
    engine->ops->sparse_product(rows[s], set->columns + set->starts[row], row_length(set, row),
                                space->slots, space->panel, values);
    if (engine->mode == TILE_SQUARED_DISTANCE) products_to_distances(engine, space, row, values);
  }
  return (link_batch){.link = &engine->link,
                      .count = count,
                      .products = space->values,
                      .row_offsets = (const char *)engine->source_offsets + first * size,
                      .lane_offsets = space->offsets,
                      .row_weights = (const char *)engine->source_weights + first * size,
                      .lane_sums = space->sums};
}

static void store_batch(const kernel_engine *engine, const panel_workspace *space, row_list sources,
                        int first, int count, void *out, ptrdiff_t stride) {
  link_batch batch = multiply_batch(engine, space, sources, first, count);
  batch.out = out;
  batch.stride = stride;
  engine->ops->apply_link(&batch);
}

/* The list is padded with its last row, at no weight. */
static void describe_sources(const kernel_engine *engine, row_list sources, const double *weights) {
  const row_set *set = engine->sources;
  for (int s = 0; s < round_up(sources.count, LINK_ROWS); s++) {
    const int row = listed_row(sources, min_int(s, sources.count - 1));
    engine->source_values[s] = row_values(set, row);
    set_real(engine->source_offsets, set->element_size, s, row_offset(engine, set, row));
    set_real(engine->source_weights, set->element_size, s,
             weights && s < sources.count ? weights[s] : 0);
  }
}

typedef struct {
  const kernel_engine *engine;
  row_list targets, sources;
  const coefficient_table *coefficients;
  void *out;
  ptrdiff_t stride;
  bool mirrored;
} panel_job;

static void block_panel(void *context, int panel, int thread) {
  const panel_job *job = context;
  const kernel_engine *engine = job->engine;
  if (monitor_interrupted(engine->watch)) return;
  const panel_workspace *space = load_panel(engine, job->targets, panel, thread);
  const int width = engine->ops->width, own = panel * width;
  const ptrdiff_t size = (ptrdiff_t)engine->ops->element_size, stride = job->stride;
  for (int first = job->mirrored ? own : 0; first < job->sources.count; first += BATCH) {
    const int count = min_int(BATCH, job->sources.count - first);
    char *batch = (char *)job->out + (first * stride + own) * size;
    store_batch(engine, space, job->sources, first, count, batch, stride);
    const int skipped = max_int(own + width - first, 0);
    if (!job->mirrored || skipped >= count) continue;
    engine->ops->transpose(batch + skipped * stride * size, stride, count - skipped, width,
                           (char *)job->out + (own * stride + first + skipped) * size, stride);
  }
}

static void add_to_models(const coefficient_table *table, int first, int count, int width,
                          const double *values, double *sums) {
  for (int s = 0; s < count; s++, values += width) {
    for (ptrdiff_t k = table->starts[first + s]; k < table->starts[first + s + 1]; k++) {
      simd()->axpy(table->values[k], values, sums + (ptrdiff_t)table->models[k] * width, width);
    }
  }
}

static void expand_panel(void *context, int panel, int thread) {
  const panel_job *job = context;
  const kernel_engine *engine = job->engine;
  const coefficient_table *table = job->coefficients;
  const ptrdiff_t width = engine->ops->width;
  if (monitor_interrupted(engine->watch)) return;
  const panel_workspace *space = load_panel(engine, job->targets, panel, thread);
  memset(space->sums, 0, sizeof(double) * table->n_models * width);
  for (int first = 0; first < job->sources.count; first += BATCH) {
    const int count = min_int(BATCH, job->sources.count - first);
    if (table->starts) {
      store_batch(engine, space, job->sources, first, count, space->values, width);
      add_to_models(table, first, count, (int)width, space->values, space->sums);
    } else {
      const link_batch batch = multiply_batch(engine, space, job->sources, first, count);
      engine->ops->apply_link(&batch);
    }
  }
  double *out = (double *)job->out + panel * width;
  for (int m = 0; m < table->n_models; m++) {
    memcpy(out + m * job->stride, space->sums + m * width, sizeof(double) * space->count);
  }
}

static void run_panels(panel_job *job, piece_function *run) {
  const kernel_engine *engine = job->engine;
  const coefficient_table *table = job->coefficients;
  describe_sources(engine, job->sources, table && !table->starts ? table->values : NULL);
  const double operations = kernel_entry_cost(engine) * job->targets.count * job->sources.count;
  threads_run(engine->threads, ceil_div(job->targets.count, engine->ops->width), operations, run,
              job);
}

void kernel_block(const kernel_engine *engine, row_list targets, row_list sources, void *out,
                  ptrdiff_t stride) {
  panel_job job = {engine, targets, sources, NULL, out, stride, false};
  run_panels(&job, block_panel);
}

void kernel_square_block(const kernel_engine *engine, row_list rows, void *out, ptrdiff_t stride) {
  const double cost_of_mirroring = 80;
  panel_job job = {
      engine, rows, rows, NULL, out, stride, kernel_entry_cost(engine) > cost_of_mirroring};
  run_panels(&job, block_panel);
}

/* The linear kernel's sum over sources can be taken first. */
static void expand_linear(const kernel_engine *engine, row_list targets, row_list sources,
                          const double *coefficients, double *out) {
  memset(engine->w, 0, sizeof(double) * engine->sources->n_columns);
  rows_add(engine->sources, sources, 0, sources.count, coefficients, engine->w);
  rows_times(engine->targets, targets, 0, targets.count, engine->w, out);
  double total = 0, shared = 0;
  for (int s = 0; s < sources.count; s++) {
    total += coefficients[s];
    shared += coefficients[s] * row_centring(engine->sources, listed_row(sources, s));
  }
  for (int t = 0; t < targets.count; t++)
    out[t] += shared + total * row_centring(engine->targets, listed_row(targets, t));
}

void kernel_expand(const kernel_engine *engine, row_list targets, row_list sources,
                   const coefficient_table *coefficients, double *out, ptrdiff_t stride) {
  if (engine->w && !coefficients->starts) {
    expand_linear(engine, targets, sources, coefficients->values, out);
    return;
  }
  panel_job job = {engine, targets, sources, coefficients, NULL, stride, false};
  job.out = out;
  run_panels(&job, expand_panel);
}

typedef struct {
  const kernel_engine *engine;
  row_list sources;
  int n_runs;
  double *run_sums; /* each run has its own, so the threads change no result */
  ptrdiff_t stride;
} symmetric_job;

/* A panel meets itself and the sources after it, and adds its values to both. */
static void expand_symmetric_run(void *context, int run, int thread) {
  const symmetric_job *job = context;
  const kernel_engine *engine = job->engine;
  const int width = engine->ops->width, n = job->sources.count;
  double *sums = job->run_sums + run * job->stride;
  for (int panel = run; panel < ceil_div(n, width); panel += job->n_runs) {
    if (monitor_interrupted(engine->watch)) return;
    const panel_workspace *space = load_panel(engine, job->sources, panel, thread);
    const int own = panel * width;
    const void *own_weights =
        (const char *)engine->source_weights + own * engine->ops->element_size;
    for (int first = own, count = 0; first < n; first += count) {
      const int left_in_panel = own + width - first;
      count = min_int(min_int(BATCH, n - first), left_in_panel > 0 ? left_in_panel : BATCH);
      link_batch batch = multiply_batch(engine, space, job->sources, first, count);
      batch.lane_sums = sums + own;
      batch.lane_weights = own_weights;
      batch.row_sums = left_in_panel > 0 ? NULL : sums + first;
      engine->ops->apply_link(&batch);
    }
  }
}

void kernel_expand_symmetric(const kernel_engine *engine, row_list sources, row_list others,
                             const double *coefficients, double *out) {
  const coefficient_table table = {1, NULL, NULL, coefficients};
  const int n = sources.count;
  kernel_expand(engine, others, sources, &table, out + n, 0);
  arena memory = {0};
  symmetric_job job = {engine, sources, min_int(1 + n / 128, 32), NULL,
                       round_up(n, MAX_PANEL_WIDTH)};
  if (!engine->w) job.run_sums = TAKE(&memory, double, job.n_runs *job.stride);
  if (job.run_sums) {
    describe_sources(engine, sources, coefficients);
    threads_run(engine->threads, job.n_runs, kernel_entry_cost(engine) * n * n / 2,
                expand_symmetric_run, &job);
    memcpy(out, job.run_sums, sizeof(double) * n);
    for (int run = 1; run < job.n_runs; run++)
      simd()->axpy(1, job.run_sums + run * job.stride, out, n);
  } else {
    kernel_expand(engine, sources, sources, &table, out, 0);
  }
  arena_release(&memory);
}
