// Kinks in different functions meet if their expressions are the same, given the arguments of some call.
// Their groups then become one. A function has the same code for all its calls, so each call may join more.
#include "ad/points/kinks.h"
#include "ad/points/samples.h"

enum { BUDGET = 30000 }; // instructions to evaluate

typedef struct {
  pool *pool;
  const map *groups;
  map by_zeros; // the meetings that one function and its calls have shown
  pt_meetings all;
} finder;

static void meet(finder *f, pt_group *group, ad_sample sample) {
  pt_meeting *meeting = map_get(&f->by_zeros, pt_zero_set(sample));
  if (!meeting) map_put(f->pool, &f->by_zeros, pt_zero_set(sample), meeting = POOL_NEW(f->pool, pt_meeting));
  VEC_EACH (known, *meeting)
    if (known.group == group) return;
  VEC_PUSH(f->pool, *meeting, ((pt_side){group, (sample.real < 0) != group->is_negated}));
  if (meeting->count == 2) VEC_PUSH(f->pool, f->all, meeting);
  meeting->at[0].group->candidates += meeting->count == 2;
  group->candidates += meeting->count > 1;
}

static void visit(void *context, const ir_function *function, const map *samples) {
  finder *f = context;
  const pt_groups *groups = map_get(f->groups, function);
  if (!groups) return;
  VEC_EACH (group, *groups) meet(f, group, pt_sample_difference(samples, group->a, group->b));
}

static bool calls_any(const ir_function *function, const map *callees) {
  IR_WALK (inst, &function->body)
    if (ir_calls(inst, AD_CALLS_DEFINED) && map_get(callees, inst->callee)) return true;
  return false;
}

pt_meetings pt_find_meetings(ad_context *ad, const map *groups) {
  if (groups->count < 2) return (pt_meetings){0};
  finder f = {.pool = ad->pool, .groups = groups};
  pt_descent descent = {.budget = BUDGET, .visit = visit, .context = &f};
  for (size_t i = ad->functions.count; i-- > 0;) { // callees first
    ir_function *function = ad->functions.at[i];
    const bool calls = calls_any(function, &descent.callees);
    if (calls || map_get(groups, function)) map_put(ad->pool, &descent.callees, function, function);
    f.by_zeros = (map){0};
    if (calls) pt_sample_calls(ad, function, &descent);
  }
  return f.all;
}

pt_side pt_whole_group(pt_group *group) {
  pt_side side = {group, false};
  for (; side.group->joined; side.group = side.group->joined) side.is_flipped ^= side.group->is_flipped;
  return side;
}

// Two branches that take opposite sides keep them, and their followers.
static void join(pt_side one, pt_side other) {
  const pt_side first = pt_whole_group(one.group), second = pt_whole_group(other.group);
  const bool flips = first.is_flipped ^ one.is_flipped ^ second.is_flipped ^ other.is_flipped;
  const bool second_leads =
      second.group->leader && (!first.group->leader || second.group->rank > first.group->rank);
  pt_group *whole = second_leads ? second.group : first.group,
           *part = second_leads ? first.group : second.group;
  if (whole == part || (part->rank >= PT_BRANCH && (part->falls != whole->falls) != flips)) return;
  part->joined = whole, part->is_flipped = flips;
  whole->members += part->members;
  whole->has_more_than_fabs |= part->has_more_than_fabs;
}

void pt_join_groups(pt_meetings meetings) {
  VEC_EACH (meeting, meetings) {
    pt_side first = {0};
    VEC_EACH (side, *meeting) {
      if (!side.group->members) continue;
      if (!first.group) first = side;
      join(first, side);
    }
  }
}
