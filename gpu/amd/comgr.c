// Linking and metadata through ROCm's code object manager. Its handles belong to the pool.
#include "base/text.h"
#include "gpu/amd/amd.h"
#include "gpu/amd/comgr_api.h"

#include <stdlib.h>

enum { COMGR_CONSTANTS(GPU_CONSTANT) };

static struct {
  COMGR_FUNCTIONS(GPU_MEMBER)
} comgr;

static gpu_library library = {.need = {"ROCm's libamd_comgr.so", "ADJIT_COMGR_LIBRARY",
                                       (const char *const[]){"libamd_comgr.so.3", "libamd_comgr.so.2",
                                                             AMD_PLACES("lib/libamd_comgr.so.[23]"), NULL}},
                              .symbols = COMGR_FUNCTIONS(GPU_SYMBOL),
                              .functions = &comgr};

static void check(pool *p, const char *function, amd_comgr_status_t status, const char *detail) {
  if (!status) return;
  const char *name = NULL;
  if (comgr.amd_comgr_status_string(status, &name)) name = "unknown";
  pool_fail(p, status == AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES ? ADJIT_OUT_OF_MEMORY : ADJIT_DEVICE_ERROR,
            "%s failed with status %u, %s%s", function, status, name, detail);
}

#define CALL(p, function, ...) check(p, #function, comgr.function(__VA_ARGS__), "")

// Defines `name(pool, handle)`, which hands a handle to the pool and returns it.
#define OWNER(name, type, release)                                                                           \
  static void name##_release(void *handle) { comgr.release((type){(uintptr_t)handle}); }                     \
  static type name(pool *p, type owned) {                                                                    \
    pool_defer(p, name##_release, (void *)(uintptr_t)owned.handle);                                          \
    return owned;                                                                                            \
  }
// NOLINTBEGIN(performance-no-int-to-ptr): the pool keeps a handle in the place of a pointer
OWNER(own_data, amd_comgr_data_t, amd_comgr_release_data)
OWNER(own_set, amd_comgr_data_set_t, amd_comgr_destroy_data_set)
OWNER(own_action, amd_comgr_action_info_t, amd_comgr_destroy_action_info)
OWNER(own_node, amd_comgr_metadata_node_t, amd_comgr_destroy_metadata)
// NOLINTEND(performance-no-int-to-ptr)

static amd_comgr_data_t new_data(pool *p, amd_comgr_data_kind_t kind, gpu_bytes bytes, const char *name) {
  amd_comgr_data_t data = {0};
  CALL(p, amd_comgr_create_data, kind, &data);
  CALL(p, amd_comgr_set_data, own_data(p, data), bytes.size, bytes.start);
  CALL(p, amd_comgr_set_data_name, data, name);
  return data;
}

static amd_comgr_data_set_t new_set(pool *p) {
  amd_comgr_data_set_t set = {0};
  CALL(p, amd_comgr_create_data_set, &set);
  return own_set(p, set);
}

static gpu_bytes contents(pool *p, amd_comgr_data_t data) {
  size_t size = 0;
  CALL(p, amd_comgr_get_data, data, &size, NULL);
  char *bytes = pool_alloc(p, size + 1, 1);
  if (size) CALL(p, amd_comgr_get_data, data, &size, bytes);
  return (gpu_bytes){bytes, size};
}

static const char *explanation(pool *p, amd_comgr_data_set_t results) {
  amd_comgr_data_t log = {0};
  const char *text = "";
  if (!comgr.amd_comgr_action_data_get_data(results, AMD_COMGR_DATA_KIND_LOG, 0, &log))
    text = contents(p, own_data(p, log)).start;
  return *text ? pool_format(p, ": %s", text) : "; comgr needs a writable TMPDIR";
}

gpu_bytes amd_link(pool *p, const gpu_bytes *relocatables, size_t count) {
  pool_check(p, gpu_load_library(&library));
  amd_comgr_data_set_t inputs = new_set(p), results = new_set(p);
  for (size_t i = 0; i < count; i++)
    CALL(p, amd_comgr_data_set_add, inputs,
         new_data(p, AMD_COMGR_DATA_KIND_RELOCATABLE, relocatables[i], pool_format(p, "%zu.o", i)));
  amd_comgr_action_info_t action = {0};
  CALL(p, amd_comgr_create_action_info, &action);
  // The linker takes the chip from the objects. This is one that every comgr has heard of.
  CALL(p, amd_comgr_action_info_set_isa_name, own_action(p, action), AMD_TRIPLE "--gfx90a");
  CALL(p, amd_comgr_action_info_set_logging, action, true);
  size_t major = 0, minor = 0;
  comgr.amd_comgr_get_version(&major, &minor);
  amd_comgr_status_t status = comgr.amd_comgr_do_action(COMGR_LINK(major), action, inputs, results);
  if (status) check(p, "amd_comgr_do_action", status, explanation(p, results));
  amd_comgr_data_t code = {0};
  CALL(p, amd_comgr_action_data_get_data, results, AMD_COMGR_DATA_KIND_EXECUTABLE, 0, &code);
  return contents(p, own_data(p, code));
}

static amd_comgr_metadata_node_t member(pool *p, amd_comgr_metadata_node_t parent, const char *key) {
  amd_comgr_metadata_node_t node = {0};
  check(p, "amd_comgr_metadata_lookup", comgr.amd_comgr_metadata_lookup(parent, key, &node),
        pool_format(p, ", for %s", key));
  return own_node(p, node);
}

static amd_comgr_metadata_node_t element(pool *p, amd_comgr_metadata_node_t list, size_t index) {
  amd_comgr_metadata_node_t node = {0};
  CALL(p, amd_comgr_index_list_metadata, list, index, &node);
  return own_node(p, node);
}

static const char *text_at(pool *p, amd_comgr_metadata_node_t parent, const char *key) {
  amd_comgr_metadata_node_t node = member(p, parent, key);
  size_t size = 0;
  CALL(p, amd_comgr_get_metadata_string, node, &size, NULL);
  char *text = pool_alloc(p, size + 1, 1);
  CALL(p, amd_comgr_get_metadata_string, node, &size, text);
  return text;
}

static size_t number_at(pool *p, amd_comgr_metadata_node_t parent, const char *key) {
  return strtoull(text_at(p, parent, key), NULL, 10);
}

static void read_arguments(pool *p, amd_comgr_metadata_node_t list, amd_kernel *kernel) {
  size_t count = 0;
  CALL(p, amd_comgr_get_metadata_list_size, list, &count);
  for (size_t i = 0; i < count; i++) {
    amd_comgr_metadata_node_t argument = element(p, list, i);
    if (text_starts_with(text_at(p, argument, ".value_kind"), "hidden_")) continue;
    VEC_PUSH(p, kernel->arguments,
             ((amd_argument){number_at(p, argument, ".offset"), number_at(p, argument, ".size")}));
  }
}

amd_kernel amd_read_kernel(pool *p, gpu_bytes code) {
  pool_check(p, gpu_load_library(&library));
  amd_comgr_metadata_node_t root = {0};
  CALL(p, amd_comgr_get_data_metadata, new_data(p, AMD_COMGR_DATA_KIND_EXECUTABLE, code, "code"), &root);
  amd_comgr_metadata_node_t node = element(p, member(p, own_node(p, root), "amdhsa.kernels"), 0);
  amd_kernel kernel = {.argument_bytes = number_at(p, node, ".kernarg_segment_size"),
                       .scalar_registers = number_at(p, node, ".sgpr_count"),
                       .vector_registers = number_at(p, node, ".vgpr_count"),
                       .spilled = number_at(p, node, ".vgpr_spill_count"),
                       .scratch = number_at(p, node, ".private_segment_fixed_size"),
                       .local = number_at(p, node, ".group_segment_fixed_size")};
  if (kernel.argument_bytes) read_arguments(p, member(p, node, ".args"), &kernel);
  return kernel;
}
