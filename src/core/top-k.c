#include "top-k.h"

#include "common.h"

#include <stdlib.h>

static int by_falling_key(const void *a, const void *b) {
  const keyed_item *first = a, *second = b;
  return first->key != second->key ? (first->key < second->key ? 1 : -1)
                                   : first->item - second->item;
}

void sort_by_falling_key(keyed_item *items, int count) {
  qsort(items, count, sizeof *items, by_falling_key);
}

/* Moves the items above `pivot` (or at least equal to it) to the front, without branching on the
 * keys. Returns where the rest begin. */
static int partition(keyed_item *items, int from, int to, double pivot, bool or_equal) {
  int boundary = from;
  for (int i = from; i < to; i++) {
    const keyed_item item = items[i];
    items[i] = items[boundary];
    items[boundary] = item;
    boundary += or_equal ? item.key >= pivot : item.key > pivot;
  }
  return boundary;
}

void top_k_trim(top_k *best) {
  if (best->count <= best->wanted) return;
  keyed_item *items = best->items;
  for (int from = 0, to = best->count;;) {
    const double a = items[from].key, b = items[(from + to) / 2].key, c = items[to - 1].key;
    const double pivot = larger(smaller(a, b), smaller(larger(a, b), c));
    const int above = partition(items, from, to, pivot, false);
    if (above >= best->wanted) {
      to = above;
      continue;
    }
    from = partition(items, above, to, pivot, true);
    if (from >= best->wanted) {
      best->threshold = pivot;
      best->count = best->wanted;
      return;
    }
  }
}
