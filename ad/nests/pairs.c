// A loop whose replay comes later can have lanes only if that has the same ones, since their inner loops
// share an interleaved tape. So the loop is split before it is transposed, and its first part, which the
// run's tests have then passed for both, is given its lanes here.
#include "ad/loops/invariance.h"
#include "ad/nests/nest.h"

// The record's own places on the tape stay one for each iteration, even if all its lanes store the same.
static void describe_tape(const ad_nest *record, ad_pair *pair) {
  pool *p = record->ad->pool;
  IR_WALK (store, record->loop->regions[0]) {
    if (!(store->flags & IR_TO_TAPE)) continue;
    const void *owner = store->space.owner;
    const bool varies = ad_varies(&record->simd.divergence, owner);
    map_put(p, varies ? &pair->varying : &pair->uniform, owner, store);
    if (ad_is_in_loop(ir_base(store->operands[0]), record->loop))
      map_put(p, &pair->interleaved, owner, store);
  }
}

static void mark_uniform_loads(const ir_inst *replay, const ad_pair *pair, bool mark) {
  IR_WALK (load, replay->regions[0])
    if (load->op == IR_LOAD && load->space.owner && map_get(&pair->uniform, load->space.owner))
      load->is_uniform = mark;
}

bool ad_give_pair_lanes(ad_nest *record, const map *record_uses, ad_nest *replay, const map *replay_uses) {
  ad_pair *pair = record->pair = replay->pair = POOL_NEW(record->ad->pool, ad_pair);
  ad_examine(record, record_uses, NULL);
  if (record->simd.obstacle || record->last_dead_end) return false;
  describe_tape(record, pair);
  mark_uniform_loads(replay->loop, pair, true);
  ad_examine(replay, replay_uses, NULL);
  if (replay->simd.obstacle || replay->last_dead_end) {
    mark_uniform_loads(replay->loop, pair, false);
    return false;
  }
  record->chosen = &record->simd;
  replay->chosen = &replay->simd;
  ad_transform(record);
  ad_transform(replay);
  return true;
}
