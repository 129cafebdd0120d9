// Puts all of a compilation's refusals into one message of bounded size. Each cause has a line, with its
// other places and the chain of its activity below. Those details go only where the lines themselves leave
// room.
#include "ad/explain/refusals.h"

#include <string.h>

enum { MOST_PLACES = 6, SPARE_BYTES = 512 }; // for the last line, and for what callers put in front

typedef struct {
  ad_refusal first;
  VEC(const char *) places; // of the others
} group;
typedef VEC(group *) group_list;

// A message is as from ad_message.
static const char *cause_of(const char *message) {
  const char *cause = strstr(message, ": ");
  return cause ? cause : message;
}

static void add_place(ad_context *ad, group *g, ad_refusal refusal) {
  const char *place = ad_place_in_message(ad, refusal.where);
  bool is_new = strcmp(refusal.message, g->first.message) != 0;
  VEC_EACH (known, g->places) is_new &= strcmp(known, place) != 0;
  if (is_new && *place) VEC_PUSH(ad->pool, g->places, place);
}

static group_list group_by_cause(ad_context *ad) {
  group_list groups = {0};
  VEC_EACH (refusal, ad->refusals) {
    group *own = NULL;
    VEC_EACH (g, groups)
      if (strcmp(cause_of(g->first.message), cause_of(refusal.message)) == 0) own = g;
    if (own) {
      add_place(ad, own, refusal);
      continue;
    }
    *(own = POOL_NEW(ad->pool, group)) = (group){.first = refusal};
    VEC_PUSH(ad->pool, groups, own);
  }
  return groups;
}

static const char *details_of(ad_context *ad, const group *g) {
  const char *text = ad_trace_activity(ad, g->first.where, strstr(cause_of(g->first.message), "variable"));
  for (size_t i = 0; i < g->places.count && i < MOST_PLACES; i++)
    text = pool_format(ad->pool, "%s%s%s", text, i ? "," : "\n  likewise", g->places.at[i]);
  if (g->places.count <= MOST_PLACES) return text;
  return pool_format(ad->pool, "%s and at %zu more places", text, g->places.count - MOST_PLACES);
}

static bool take_room(size_t *room, const char *text) {
  const bool fits = strlen(text) < *room;
  if (fits) *room -= strlen(text) + 1;
  return fits;
}

void ad_report_refusals(ad_context *ad) {
  if (!ad->refusals.count) return;
  const group_list groups = group_by_cause(ad);
  const char *text = pool_format(ad->pool, "%s%s", groups.at[0]->first.message, details_of(ad, groups.at[0]));
  size_t room = ERROR_BYTES - SPARE_BYTES, shown = 1;
  if (!take_room(&room, text)) room = 0;
  while (shown < groups.count && take_room(&room, groups.at[shown]->first.message)) shown++;
  for (size_t i = 1; i < shown; i++) {
    const char *details = details_of(ad, groups.at[i]);
    text = pool_format(ad->pool, "%s\n%s%s", text, groups.at[i]->first.message,
                       take_room(&room, details) ? details : "");
  }
  if (shown < groups.count)
    text = pool_format(ad->pool, "%s\nand %zu more refusals", text, groups.count - shown);
  ad->refusals.count = 0;
  pool_fail(ad->pool, ADJIT_NOT_DIFFERENTIABLE, "%s", text);
}
