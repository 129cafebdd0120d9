#include "ad/ad.h"
#include "api/core/handles.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NAMES = AD_MOST_OPTIONS + 3 };

static size_t list_optimisations(ad_option all[MOST_NAMES]) {
  size_t count = ad_list_options(all);
  all[count++] = (ad_option){"ration", OPTION_BUDGET};
  all[count++] = (ad_option){"llvm", OPTION_LLVM};
  all[count++] = (ad_option){"all", ~(unsigned)OPTION_LLVM};
  return count;
}

static unsigned bits_of(const char *name, size_t length) {
  ad_option all[MOST_NAMES];
  for (size_t i = list_optimisations(all); i-- > 0;)
    if (strlen(all[i].name) == length && strncasecmp(all[i].name, name, length) == 0) return all[i].bit;
  return 0;
}

static adjit_status reject_name(const char *source, const char *name, size_t length) {
  ad_option all[MOST_NAMES];
  char names[512] = "";
  for (size_t i = 0, count = list_optimisations(all); i + 1 < count; i++)
    (void)snprintf(names + strlen(names), sizeof names - strlen(names), "%s, ", all[i].name);
  return error_set(ADJIT_INVALID_ARGUMENT, "%s: '%.*s' is no optimisation; the names are %sand all", source,
                   (int)length, name, names);
}

static adjit_status add_bits(const char *names, const char *source, unsigned *bits) {
  static const char separators[] = ", \t";
  unsigned found = 0;
  for (size_t length = 0; *(names += strspn(names, separators)); names += length) {
    length = strcspn(names, separators);
    if (!bits_of(names, length)) return reject_name(source, names, length);
    found |= bits_of(names, length);
  }
  *bits |= found;
  return ADJIT_OK;
}

adjit_status options_disabled(const adjit_options *options, unsigned *bits) {
  const char *names = secure_getenv("ADJIT_DISABLE");
  *bits = options->disabled;
  return names ? add_bits(names, "$ADJIT_DISABLE", bits) : ADJIT_OK;
}

static adjit_status bind(adjit_options *options, ad_binding binding) {
  size_t place = 0;
  while (place < options->binding_count && options->bindings[place].parameter != binding.parameter) place++;
  if (place == options->binding_count) {
    ad_binding *more = realloc(options->bindings, (place + 1) * sizeof *more);
    if (!more) return error_out_of_memory();
    options->bindings = more;
    options->binding_count++;
  }
  options->bindings[place] = binding;
  return ADJIT_OK;
}

adjit_status options_copy(adjit_options *to, const adjit_options *from) {
  *to = *from;
  to->active_globals = (jit_symbols){0};
  to->bindings = NULL;
  to->binding_count = 0;
  TRY(jit_disk_copy(&to->cache, &from->cache));
  for (size_t i = 0; i < from->binding_count; i++) TRY(bind(to, from->bindings[i]));
  return jit_symbols_add_all(&to->active_globals, &from->active_globals);
}

void options_clear(adjit_options *options) {
  jit_symbols_clear(&options->active_globals);
  free(options->bindings);
  jit_disk_close(&options->cache);
}

adjit_status adjit_options_create(adjit_options **options) {
  REQUIRE_OUTPUT(options);
  *options = calloc(1, sizeof **options);
  return *options ? ADJIT_OK : error_out_of_memory();
}

void adjit_options_destroy(adjit_options *options) {
  if (options) options_clear(options);
  free(options);
}

adjit_status adjit_options_add_active_global(adjit_options *options, const char *name, void *shadow) {
  REQUIRE(options);
  REQUIRE(name);
  REQUIRE(shadow);
  if (jit_symbols_find(&options->active_globals, name))
    return error_set(ADJIT_INVALID_ARGUMENT, "these options already give '%s' a shadow", name);
  return jit_symbols_add(&options->active_globals, name, shadow);
}

adjit_status adjit_options_set_inputs_unchanged(adjit_options *options, bool unchanged) {
  REQUIRE(options);
  options->inputs_unchanged = unchanged;
  return ADJIT_OK;
}

adjit_status adjit_options_set_tape_limit(adjit_options *options, size_t bytes) {
  REQUIRE(options);
  options->tape_limit = bytes;
  return ADJIT_OK;
}

adjit_status adjit_options_bind_integer(adjit_options *options, size_t parameter, int64_t value) {
  REQUIRE(options);
  return bind(options, (ad_binding){.parameter = parameter, .integer = value});
}

adjit_status adjit_options_bind_float(adjit_options *options, size_t parameter, double value) {
  REQUIRE(options);
  return bind(options, (ad_binding){.parameter = parameter, .is_float = true, .real = value});
}

adjit_status adjit_options_set_vector_maths(adjit_options *options, bool allowed) {
  REQUIRE(options);
  options->vector_maths = allowed;
  return ADJIT_OK;
}

adjit_status adjit_options_set_check_finite(adjit_options *options, bool checked) {
  REQUIRE(options);
  options->checks_finite = checked;
  return ADJIT_OK;
}

adjit_status adjit_options_set_read_in_helper(adjit_options *options, bool in_helper) {
  REQUIRE(options);
  options->helper = in_helper ? HELPER_ALWAYS : HELPER_NEVER;
  return ADJIT_OK;
}

adjit_status adjit_options_disable(adjit_options *options, const char *names) {
  REQUIRE(options);
  REQUIRE(names);
  return add_bits(names, __func__, &options->disabled);
}

adjit_status adjit_options_set_tiered(adjit_options *options, bool tiered) {
  REQUIRE(options);
  options->tiered = tiered;
  return ADJIT_OK;
}

adjit_status adjit_options_set_cache(adjit_options *options, const char *directory, size_t max_bytes) {
  REQUIRE(options);
  jit_disk cache = {0};
  if (directory) TRY(jit_disk_open(&cache, directory, max_bytes));
  jit_disk_close(&options->cache);
  options->cache = cache;
  return ADJIT_OK;
}
