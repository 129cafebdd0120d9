#include "gpu/amd/stub.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// A 1 in the lowest bit of each register field of a scalar instruction.
enum { DESTINATION = 1 << 16, SOURCE = 1 };
enum { ALL = (1 << AMD_FAMILIES) - 1 };

// As assembled, the pair is s[0:1]. The placeholders are too large to be inline constants, so each addition
// is followed by a literal word.
static const struct {
  const char *text;
  unsigned families, words;
  uint32_t fields; // of the first word, that name the pair
  enum { PLAIN, READS_PC, ADDS_LOW, ADDS_HIGH } role;
} instructions[] = {
    // This chip may fault unless a wave's first memory instruction is outside any clause.
    {"global_prefetch_b8 v0, s[0:1] scope:SCOPE_SE", 1 << AMD_GFX1250, 3, 0, PLAIN},
    {"v_nop", 1 << AMD_GFX1250, 1, 0, PLAIN},
    {"s_getpc_b64 s[0:1]", ALL, 1, DESTINATION, READS_PC},
    // These chips fill the PC's top 16 bits with zeros.
    {"s_sext_i32_i16 s1, s1", 1 << AMD_GFX12, 1, DESTINATION | SOURCE, PLAIN},
    {"s_add_u32 s0, s0, 0x11111111", ALL, 2, DESTINATION | SOURCE, ADDS_LOW},
    {"s_addc_u32 s1, s1, 0x22222222", ALL, 2, DESTINATION | SOURCE, ADDS_HIGH},
    {"s_setpc_b64 s[0:1]", ALL, 1, SOURCE, PLAIN}};

void amd_patch_stub(const gpu_chip *chip, amd_symbol stub, unsigned pair, uint64_t target) {
  uint32_t *first = (uint32_t *)stub.bytes, *word = first;
  uint64_t delta = 0;
  for (size_t i = 0; i < COUNT_OF(instructions); i++) {
    if (!(instructions[i].families >> chip->family & 1)) continue;
    word[0] += instructions[i].fields * pair;
    // The PC that is read is that of the next instruction.
    if (instructions[i].role == READS_PC)
      delta = target - (stub.address + (sizeof *word * (size_t)(word + 1 - first)));
    if (instructions[i].role == ADDS_LOW) word[1] = (uint32_t)delta;
    if (instructions[i].role == ADDS_HIGH) word[1] = (uint32_t)(delta >> 32);
    word += instructions[i].words;
  }
}

// The padding is s_code_end, or s_nop where there is no such instruction.
static const char *assembly(pool *p, const gpu_chip *chip) {
  const char *text = ".text\n.p2align 8\n.type " AMD_STUB ",@function\n" AMD_STUB ":\n";
  for (size_t i = 0; i < COUNT_OF(instructions); i++)
    if (instructions[i].families >> chip->family & 1)
      text = pool_format(p, "%s%s\n", text, instructions[i].text);
  return pool_format(p, "%s.size " AMD_STUB ", . - " AMD_STUB "\n.p2alignl 8, %s\n", text,
                     chip->family == AMD_GFX9 ? "0xbf800000" : "0xbf9f0000");
}

typedef struct assembled {
  struct assembled *older;
  const gpu_chip *chip;
  size_t size;
  char bytes[];
} assembled;

static assembled *stubs;

// The stub has no kernel to describe, and a second note of metadata would hide the real one.
static void assemble(pool *p, void *context) {
  const gpu_chip *chip = context;
  LLVMModuleRef module = LLVMModuleCreateWithNameInContext("stub", jit_context(p));
  const char *text = assembly(p, chip);
  LLVMSetModuleInlineAsm2(module, text, strlen(text));
  gpu_job job = {.pool = p,
                 .target = &amd_target,
                 .chip = chip->name,
                 .features = "",
                 .function = AMD_STUB,
                 .module = module};
  amd_set_version(&job);
  amd_object object = amd_open(p, gpu_emit(&job));
  amd_section(&object, ".note")->sh_size = 0;
  assembled *fresh = pool_require(p, malloc(sizeof *fresh + object.size + 1));
  *fresh = (assembled){stubs, chip, object.size};
  memcpy(fresh->bytes, object.start, object.size + 1);
  stubs = fresh;
}

gpu_bytes amd_stub(pool *p, const gpu_chip *chip) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  const assembled *stub = stubs;
  while (stub && stub->chip != chip) stub = stub->older;
  adjit_status status = stub ? ADJIT_OK : pool_run(assemble, (void *)chip);
  if (!stub) stub = stubs;
  pthread_mutex_unlock(&lock);
  pool_check(p, status);
  return (gpu_bytes){stub->bytes, stub->size};
}
