// What libc++ compiles into its library of sorting and of shared pointers.
#include "ad/models/model.h"

// Heapsort. Like the library's, it leaves numbers that compare equal in no particular order.
#define SORT(letter, type, name)                                                                             \
  static void sift_##name(type *heap, size_t parent, size_t count) {                                         \
    const type sinking = heap[parent];                                                                       \
    for (size_t child; (child = (2 * parent) + 1) < count; parent = child) {                                 \
      child += child + 1 < count && heap[child] < heap[child + 1];                                           \
      if (!(sinking < heap[child])) break;                                                                   \
      heap[parent] = heap[child];                                                                            \
    }                                                                                                        \
    heap[parent] = sinking;                                                                                  \
  }                                                                                                          \
  MODEL_OF("_ZNSt3__16__sortIRNS_6__lessI" letter letter "EEP" letter "EEvT0_S5_T_", void, sort_##name,      \
           type *first, const type *last, const void *order __attribute__((unused))) {                       \
    size_t count = (size_t)(last - first);                                                                   \
    for (size_t i = count / 2; i-- > 0;) sift_##name(first, i, count);                                       \
    while (count-- > 1) {                                                                                    \
      const type greatest = first[0];                                                                        \
      first[0] = first[count];                                                                               \
      first[count] = greatest;                                                                               \
      sift_##name(first, 0, count);                                                                          \
    }                                                                                                        \
  }
// clang-format off
SORT("f", float, floats) SORT("d", double, doubles) SORT("e", long double, long_doubles)
    // clang-format on

    // The counts are one less than the numbers of owners.
    typedef struct counts {
  const struct {
    void *others[4];
    void (*release)(struct counts *);
  } *table;
  long shared, weak;
} counts;

MODEL_OF("_ZNSt3__119__shared_weak_count14__release_weakEv", void, release_weak, counts *c) {
  if (__atomic_fetch_add(&c->weak, -1, __ATOMIC_ACQ_REL) == 0) c->table->release(c);
}
