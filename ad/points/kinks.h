// What ties.c and meetings.c share. See the former for the words.
#ifndef AD_POINTS_KINKS_H
#define AD_POINTS_KINKS_H

#include "ad/points/nearby.h"

// What it takes to change a kink's outcome, from the least. Several results of one comparison, such as a
// maximum and its index, must all go the same way, and so can't be followed one by one.
typedef enum { PT_ABSOLUTE, PT_EXTREMUM, PT_SIGN, PT_CHOICE, PT_BRANCH, PT_FIXED } pt_rank;

typedef struct pt_group {
  ir_inst *a, *b; // its expression is their difference, or the opposite if it `is_negated`
  bool is_negated;
  size_t candidates, members;
  const struct kink *leader;
  pt_rank rank; // the leader's
  bool falls;   // the expression is negative on the leader's side
  bool has_more_than_fabs;
  bool hides_sign;         // some member can't read the sign of the zero that the leader reads
  struct pt_group *joined; // the group that it has become part of, whose members may be in other functions
  bool is_flipped;         // as compared with that one
} pt_group;
typedef VEC(pt_group *) pt_groups;

typedef struct {
  pt_group *group;
  bool is_flipped;
} pt_side;
// Groups whose expressions are the same in some call.
typedef VEC(pt_side) pt_meeting;
typedef VEC(pt_meeting *) pt_meetings;

// `groups` takes each function that has kinks to its pt_groups. Each group that meets another gains a
// candidate.
pt_meetings pt_find_meetings(ad_context *, const map *groups);
void pt_join_groups(pt_meetings); // once they have their members
pt_side pt_whole_group(pt_group *);

#endif
