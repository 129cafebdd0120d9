// How an entry describes the memory that a call is going to touch, so that jit/runtime/overlaps.c can tell
// whether its arrays overlap in a way that matters. The tables are constant. What only the call knows is in
// an array of words, which they refer to by index.
#ifndef BASE_ABI_OVERLAPS_H
#define BASE_ABI_OVERLAPS_H

#include <stdbool.h>
#include <stdint.h>

enum { RT_MAX_LOOPS = 5, RT_MAX_ARRAYS = 128 };

// What an access does.
enum {
  RT_READS = 1 << 0,
  RT_WRITES = 1 << 1,
  RT_READS_USEFUL = 1 << 2,  // a number that an active output depends on
  RT_WRITES_ACTIVE = 1 << 3, // a number that depends on an active input
  RT_IN_SHADOW = 1 << 4,     // it does the same to a tangent, if there is a shadow
  RT_ANY_ORDER = 1 << 5,     // it may come before or after any other: a replay repeats it, for one
  RT_UNWANTED = 1 << 6,      // the caller has no use for what it writes
};

// At a constant distance from its sweep's address.
typedef struct {
  int32_t offset, size, flags;
  int32_t position; // in the code
} rt_access;

// An address that moves by a fixed step in each of the loops around it, from the outermost inwards.
typedef struct {
  int32_t array, parameter;
  int32_t base, shadow, start, reached; // words; `shadow` is that of `base`, or null
  int32_t depth;
  struct {
    int32_t id;
    int32_t count, step; // words
  } loops[RT_MAX_LOOPS];
  int32_t is_guess; // it only stands for the array's first element, and its one loop has the elements' step
  int32_t first_access, accesses;
  int32_t low, high, flags; // of those together
} rt_sweep;

// The sweeps come after it, then the accesses, and then the function's name.
typedef struct {
  int32_t arrays, sweeps, accesses;
  int32_t width, reverse;
} rt_footprint;

// Whether a derivative could be lost if `later` touched what `earlier` has, with another shadow or none.
static inline bool rt_order_matters(int32_t earlier, bool earlier_is_active, int32_t later,
                                    bool later_is_active) {
  if (!(earlier & RT_WRITES)) return false;
  if (earlier & RT_WRITES_ACTIVE && later & RT_READS_USEFUL) return true;
  if (later_is_active && later & RT_READS && later & RT_IN_SHADOW) return true;
  if (earlier_is_active != later_is_active && later & RT_READS && later & RT_ANY_ORDER) return true;
  return earlier_is_active && earlier & RT_IN_SHADOW && later & RT_WRITES &&
         !(later_is_active && (earlier | later) & RT_UNWANTED);
}

// Whether it would matter if the shadow of the one access were the memory of the other. A tangent that is
// only read may be any array, even the point itself.
static inline bool rt_shadow_matters(int32_t in_shadow, int32_t in_primal, bool reverse) {
  return in_shadow & RT_IN_SHADOW && (reverse || (in_shadow | in_primal) & RT_WRITES);
}

// Calls adjit_rt_reject, and returns 1, if the arrays break the calling convention.
int32_t adjit_rt_reject_overlaps(const rt_footprint *, const int64_t *words);

#endif
