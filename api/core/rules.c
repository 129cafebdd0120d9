// Registration. Each job checks all that it is given before it changes the program.
#include "api/core/rules.h"

#include "api/core/extras.h"
#include "api/spec/rule_spec.h"
#include "base/llvm/attributes.h"
#include "base/llvm/names.h"
#include "base/text.h"
#include "jit/passes/host_marks.h"
#include "jit/runtime/tape/tape.h"

#include <string.h>

void rules_attach(ad_request *request, const jit_frozen_program *frozen) {
  const program_extras *table = (const program_extras *)jit_frozen_extras(frozen);
  request->rules = table ? table->rules : NULL;
  request->rule_count = table ? table->rule_count : 0;
}

// Copies the rule into the table, `ahead` places past its end, where it doesn't count yet.
static owned_resource *stage(pool *p, program_extras *table, size_t ahead, ad_rule rule,
                             LLVMValueRef function) {
  const char **texts[] = {&rule.function, &rule.type,     &rule.context,
                          &rule.parts[0], &rule.parts[1], &rule.parts[2]};
  const size_t bytes = rule.parameters ? (LLVMCountParams(function) + 1) * sizeof *rule.parameters : 0;
  size_t size = bytes;
  for (size_t i = 0; i < COUNT_OF(texts); i++) size += *texts[i] ? strlen(*texts[i]) + 1 : 0;
  owned_resource *kept = extras_keep(p, table, size);
  if (bytes) rule.parameters = memcpy(kept->storage, rule.parameters, bytes);
  char *next = kept->storage + bytes;
  for (size_t i = 0; i < COUNT_OF(texts); i++) {
    const char *text = *texts[i];
    if (text) *texts[i] = next;
    if (text) next = stpcpy(next, text) + 1;
  }
  table->rules[table->rule_count + ahead] = rule;
  return kept;
}

void rules_add(pool *p, adjit_program *program, ad_rule rule, LLVMValueRef function) {
  program_extras *table = extras_of(p, program);
  stage(p, table, 0, rule, function);
  table->rule_count++;
}

// Where two modules use one name, the linker adds a number to that of the private function.
static bool was_named(LLVMValueRef function, const char *name) {
  if (!text_starts_with(value_name(function), name)) return false;
  const char *rest = value_name(function) + strlen(name);
  return !*rest || (value_is_static(function) && *rest == '.' && !rest[1 + strspn(rest + 1, "0123456789")]);
}

static LLVMValueRef declare_for_intrinsic(pool *p, LLVMModuleRef module, const char *name) {
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    LLVMTypeRef type = NULL;
    const char *libm = ad_libm_name(p, f, &type);
    if (libm && strcmp(libm, name) == 0 && !jit_find_global(module, name))
      return LLVMAddFunction(module, name, type);
  }
  return NULL;
}

// A refusal spells a name as the source does, so its remedy may too.
static LLVMValueRef find_by_source_name(pool *p, LLVMModuleRef module, const char *name) {
  LLVMValueRef found = NULL;
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    if (strcmp(name_in_source(p, value_name(f)), name) != 0) continue;
    if (found)
      pool_fail(p, ADJIT_INVALID_ARGUMENT,
                "'%s' names several functions; give the symbol of each, such as %s and %s", name,
                value_name(found), value_name(f));
    found = f;
  }
  return found;
}

// The function of this name that was added last.
static LLVMValueRef find(pool *p, LLVMModuleRef module, const char *name) {
  if (!module) pool_fail(p, ADJIT_NOT_FOUND, "the program is empty; add its IR first");
  LLVMValueRef found = LLVMGetLastFunction(module);
  while (found && !was_named(found, name)) found = LLVMGetPreviousFunction(found);
  LLVMValueRef alias = LLVMGetNamedGlobalAlias(module, name, strlen(name));
  if (!found && alias) found = LLVMIsAFunction(LLVMAliasGetAliasee(alias));
  if (!found) found = declare_for_intrinsic(p, module, name);
  if (!found) found = find_by_source_name(p, module, name);
  if (!found)
    pool_fail(
        p, ADJIT_NOT_FOUND,
        "the program neither defines nor declares a function '%s'; the compiler drops a `static` one that "
        "is unused or inlined, unless it has __attribute__((used))",
        name);
  if (LLVMGetIntrinsicID(found))
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "'%s' is an intrinsic; name the C function that it stands for",
              name);
  return found;
}

static const char *key_of(pool *p, program_extras *table, LLVMValueRef function) {
  if (value_is_static(function) && strcmp(ad_key_of(function), value_name(function)) == 0)
    ad_set_key(function, pool_format(p, "%s#%u", value_name(function), table->serial++));
  return pool_format(p, "%s", ad_key_of(function));
}

static ad_rule start_rule(pool *p, program_extras *table, LLVMValueRef function, ad_external_kind kind) {
  return (ad_rule){.kind = kind,
                   .function = key_of(p, table, function),
                   .type = value_type_text(p, LLVMGlobalGetValueType(function))};
}

// Returns whether the table has this deallocator already, as several allocators may share one.
static bool check_conflicts(pool *p, const program_extras *table, const ad_rule *rule, const char *name) {
  for (size_t i = 0; i < table->rule_count; i++) {
    const ad_rule *old = &table->rules[i];
    if (strcmp(old->function, rule->function) != 0) continue;
    if (old->kind == AD_RELEASE && rule->kind == AD_RELEASE) return true;
    if (old->kind != AD_RULED)
      pool_fail(p, ADJIT_INVALID_ARGUMENT, "'%s' is already declared %s", name,
                old->kind == AD_TRUSTED    ? "inactive"
                : old->kind == AD_ALLOCATE ? "an allocator"
                                           : "a deallocator");
    if (rule->kind != AD_RULED || (old->mode == rule->mode && old->width == rule->width))
      pool_fail(p, ADJIT_INVALID_ARGUMENT, "'%s' already has a rule%s", name,
                rule->kind == AD_RULED ? " of this mode and width" : "");
  }
  return false;
}

typedef struct {
  adjit_program *program;
  const char *function, *spec;
  const char *names[2]; // the rule and its replay; or the deallocator
  adjit_fn natives[2];
  void *context;
  void (*finalise)(void *);
  size_t size_parameter;
} registration;

static const char *signature_text(pool *p, LLVMTypeRef type, const char *name) {
  prototype made = {.name = name, .result = LLVMGetReturnType(type)};
  LLVMTypeRef *types = POOL_ARRAY(p, LLVMTypeRef, LLVMCountParamTypes(type));
  LLVMGetParamTypes(type, types);
  for (unsigned i = 0; i < LLVMCountParamTypes(type); i++)
    VEC_PUSH(p, made.parameters, (prototype_parameter){.type = types[i]});
  return prototype_text(p, made);
}

static LLVMValueRef find_part(pool *p, const ad_rule *rule, LLVMValueRef function, adjit_part part,
                              const char *name) {
  LLVMValueRef found = find(p, LLVMGetGlobalParent(function), name);
  LLVMTypeRef type = LLVMGlobalGetValueType(found);
  if (found == function) pool_fail(p, ADJIT_INVALID_ARGUMENT, "'%s' cannot be its own rule", name);
  if (ad_rule_fits(p, rule, function, part, type, &(ad_rule_operands){0})) return found;
  LLVMTypeRef expected = ad_rule_type(p, function, part, ad_rule_convention(p, rule, function, part));
  pool_fail(p, ADJIT_INVALID_ARGUMENT, "the rule %s doesn't fit '%s' and its spec; expected %s",
            signature_text(p, type, name), value_name(function), signature_text(p, expected, name));
}

// Host addresses stay out of the IR: they are symbols like any other.
static const char *bind(pool *p, const registration *r, const char *what, void *address) {
  const char *name =
      pool_format(p, "%s.native_%s.%u", r->function, what, ((program_extras *)r->program->extras)->serial++);
  pool_check(p, jit_symbols_add(&r->program->symbols, name, address));
  return name;
}

static LLVMValueRef declare_part(pool *p, const ad_rule *rule, LLVMValueRef function, adjit_part part,
                                 const char *name) {
  static const char *const extensions[] = {"signext", "zeroext"};
  LLVMModuleRef module = LLVMGetGlobalParent(function);
  const ad_rule_operands operands = ad_rule_convention(p, rule, function, part);
  LLVMValueRef declared = LLVMAddFunction(module, name, ad_rule_type(p, function, part, operands));
  for (unsigned i = 0; i < operands.count; i++)
    for (size_t k = 0; k < COUNT_OF(extensions) && operands.at[i].kind == AD_ARGUMENT; k++)
      if (attribute_find(function, operands.at[i].of + 1, extensions[k]))
        attribute_add(declared, i + 1, extensions[k], 0);
  return declared;
}

static void check_shape(pool *p, const registration *r, LLVMValueRef function, bool split) {
  if (LLVMIsFunctionVarArg(LLVMGlobalGetValueType(function)))
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "'%s' is variadic, so it cannot have a rule", r->function);
  if (split != (r->names[1] || r->natives[1]))
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "the rule of '%s' %s", r->function,
              split ? "is split, so it needs a replay"
                    : "has a replay, so its mode must be ForwardSplit or ReverseSplit");
}

static void add_rule(pool *p, void *context) {
  const registration *r = context;
  LLVMValueRef function = find(p, r->program->module, r->function);
  program_extras *table = extras_of(p, r->program);
  ad_rule rule = start_rule(p, table, function, AD_RULED);
  rule.native = r->natives[0] != NULL;
  rule_spec_parse(p, r->spec, prototype_of(p, function, r->function), &rule);
  const bool split = ad_mode_is_split(rule.mode);
  check_shape(p, r, function, split);
  check_conflicts(p, table, &rule, r->function);
  for (int i = 0; i <= split; i++) {
    const adjit_part part = (adjit_part)(i + split);
    LLVMValueRef made =
        rule.native ? declare_part(p, &rule, function, part, bind(p, r, "rule", (void *)r->natives[i]))
                    : find_part(p, &rule, function, part, r->names[i]);
    rule.parts[part] = key_of(p, table, made);
  }
  if (r->context) rule.context = bind(p, r, "context", r->context);
  owned_resource *kept = stage(p, table, 0, rule, function);
  kept->release = r->finalise;
  kept->resource = r->context;
  table->rule_count++;
  attribute_set_text(function, JIT_HAS_DERIVATIVE, "");
}

adjit_status adjit_program_add_rule(adjit_program *program, const char *function, const char *spec,
                                    const char *rule, const char *replay) {
  REQUIRE(program);
  REQUIRE(function);
  REQUIRE(spec);
  REQUIRE(rule);
  return program_change(program, add_rule, &(registration){program, function, spec, .names = {rule, replay}});
}

adjit_status adjit_program_add_native_rule(adjit_program *program, const char *function, const char *spec,
                                           adjit_fn rule, adjit_fn replay, void *context,
                                           void (*finalise)(void *)) {
  REQUIRE(program);
  REQUIRE(function);
  REQUIRE(spec);
  REQUIRE(rule);
  registration r = {
      program, function, spec, .natives = {rule, replay}, .context = context, .finalise = finalise};
  return program_change(program, add_rule, &r);
}

static void add_inactive(pool *p, void *context) {
  const registration *r = context;
  LLVMValueRef function = find(p, r->program->module, r->function);
  program_extras *table = extras_of(p, r->program);
  ad_rule rule = start_rule(p, table, function, AD_TRUSTED);
  check_conflicts(p, table, &rule, r->function);
  stage(p, table, 0, rule, function);
  table->rule_count++;
}

adjit_status adjit_program_add_inactive(adjit_program *program, const char *function) {
  REQUIRE(program);
  REQUIRE(function);
  return program_change(program, add_inactive, &(registration){.program = program, .function = function});
}

static void check_allocator(pool *p, LLVMValueRef function, size_t size) {
  if (!ad_can_allocate(function, size))
    pool_fail(p, ADJIT_INVALID_ARGUMENT,
              "%s is no allocator; expected a ptr result, no struct or vector by value, and an integer as "
              "parameter %zu, counting from 0",
              signature_text(p, LLVMGlobalGetValueType(function), value_name(function)), size);
}

static void check_deallocator(pool *p, LLVMValueRef function) {
  if (!ad_can_deallocate(function))
    pool_fail(p, ADJIT_INVALID_ARGUMENT,
              "%s is no deallocator; expected a ptr among a fixed number of parameters, and no struct or "
              "vector by value",
              signature_text(p, LLVMGlobalGetValueType(function), value_name(function)));
}

static void add_allocator(pool *p, void *context) {
  const registration *r = context;
  LLVMValueRef function = find(p, r->program->module, r->function);
  LLVMValueRef release = r->names[0] ? find(p, r->program->module, r->names[0]) : NULL;
  program_extras *table = extras_of(p, r->program);
  ad_rule rule = start_rule(p, table, function, AD_ALLOCATE), partner = {0};
  check_allocator(p, function, r->size_parameter);
  rule.size_parameter = (unsigned)r->size_parameter;
  check_conflicts(p, table, &rule, r->function);
  if (release) {
    partner = start_rule(p, table, release, AD_RELEASE);
    check_deallocator(p, release);
  }
  const bool both = release && !check_conflicts(p, table, &partner, r->names[0]);
  stage(p, table, 0, rule, function);
  if (both) stage(p, table, 1, partner, release);
  table->rule_count += 1 + both;
}

adjit_status adjit_program_add_allocator(adjit_program *program, const char *function, size_t size_parameter,
                                         const char *deallocator) {
  REQUIRE(program);
  REQUIRE(function);
  registration r = {program, function, .names = {deallocator}, .size_parameter = size_parameter};
  return program_change(program, add_allocator, &r);
}

void *adjit_rule_allocate(size_t bytes) { return tape_allocate(bytes); }
