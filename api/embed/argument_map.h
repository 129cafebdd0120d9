// How a closure's parameters reach an entry's, as read from the two texts that adjit_closure_create takes.
#ifndef API_EMBED_ARGUMENT_MAP_H
#define API_EMBED_ARGUMENT_MAP_H

#include "api/spec/abi_class.h"

enum { ARGUMENT_MOST_FACTORS = 4 };

// One of the closure's parameters, what lies at an offset behind it, or a number.
typedef struct {
  enum { PLACE_PARAMETER, PLACE_MEMBER, PLACE_NUMBER } kind;
  size_t parameter, number; // a member's number is its offset
} place;

// One of the entry's arguments.
typedef struct {
  abi_class type;
  bool is_constant; // or else it comes `from` there
  place from;
  size_t element; // if not 0, the argument is an array of such elements, which starts as zeros
  place factors[ARGUMENT_MOST_FACTORS];
  size_t factor_count;
} argument_source;

typedef struct {
  abi_class result, entry_result;
  abi_classes parameters;
  VEC(argument_source) sources;
  bool stores_result; // through the closure's parameter `result_place`
  size_t result_place;
} argument_map;

// `entry` has the entry's result, and then its parameters.
argument_map argument_map_parse(pool *, const char *signature, const char *arguments, abi_classes entry);

#endif
