#include "base/llvm/attributes.h"
#include "base/llvm/dispose.h"
#include "base/text.h"
#include "jit/llvm/host.h"

#include <llvm-c/Target.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

const char jit_host_triple[] = "x86_64-unknown-linux-gnu";

static struct {
  char cpu[64], features[4096];
  LLVMTargetRef target;
} host;

static void keep(char *to, size_t size, char *message) {
  (void)snprintf(to, size, "%s", message);
  LLVMDisposeMessage(message);
}

static void initialise(void) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeX86AsmParser(); // without it, inline assembly aborts
  host.target = LLVMGetTargetFromName("x86-64");
  keep(host.cpu, sizeof host.cpu, LLVMGetHostCPUName());
  keep(host.features, sizeof host.features, LLVMGetHostCPUFeatures());
}

void jit_host_initialise(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, initialise);
}

static LLVMTargetMachineRef make_machine(pool *p, LLVMCodeGenOptLevel level) {
  LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
      host.target, jit_host_triple, host.cpu, host.features, level, LLVMRelocPIC, LLVMCodeModelSmall);
  pool_defer(p, dispose_machine, machine);
  return machine;
}

LLVMTargetMachineRef jit_host_machine(pool *p) { return make_machine(p, LLVMCodeGenLevelAggressive); }

LLVMTargetMachineRef jit_host_quick_machine(pool *p) { return make_machine(p, LLVMCodeGenLevelNone); }

LLVMTargetMachineRef jit_host_plain_machine(void) {
  return LLVMCreateTargetMachine(host.target, jit_host_triple, "", "", LLVMCodeGenLevelNone, LLVMRelocPIC,
                                 LLVMCodeModelSmall);
}

const char *jit_host_cpu(void) { return host.cpu; }

const char *jit_host_features(void) { return host.features; }

static bool is_host_triple(pool *p, const char *given) {
  if (!*given) return true;
  const char *triple = jit_own_message(p, LLVMNormalizeTargetTriple(given));
  if (!text_starts_with(triple, "x86_64") && !text_starts_with(triple, "amd64")) return false;
  if (strstr(triple, "x32")) return false;
  return strstr(triple, "-linux") || strstr(triple, "-unknown-unknown") || !strchr(triple, '-');
}

bool jit_host_adopt(pool *p, LLVMModuleRef module) {
  LLVMTargetDataRef given = LLVMGetModuleDataLayout(module);
  if (!is_host_triple(p, LLVMGetTarget(module)) || LLVMPointerSize(given) != sizeof(void *) ||
      LLVMByteOrder(given) != LLVMLittleEndian)
    return false;
  LLVMTargetMachineRef machine = jit_host_plain_machine();
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
  LLVMDisposeTargetMachine(machine);
  LLVMSetModuleDataLayout(module, layout);
  LLVMDisposeTargetData(layout);
  LLVMSetTarget(module, jit_host_triple);
  return true;
}

unsigned jit_host_register_bits(const char *features) {
  if (text_list_has(features, ',', "+avx512f")) return 512;
  if (text_list_has(features, ',', "+avx")) return 256;
  return text_list_has(features, ',', "+sse2") ? 128 : 0;
}

bool jit_host_has_convention(unsigned calling_convention) {
  enum { LAST_PORTABLE = 21 }; // preserve_none
  switch (calling_convention) {
  case LLVMX8664SysVCallConv:
  case LLVMWin64CallConv:
  case LLVMX86VectorCallCallConv:
  case LLVMX86RegCallCallConv: return true;
  default: return calling_convention <= LAST_PORTABLE;
  }
}

// `sign` is '+' for a feature that the host has, and '-' for one that it is known to lack.
static bool listed(char sign, const char *feature) {
  char item[64];
  return snprintf(item, sizeof item, "%c%s", sign, feature) > 0 && text_list_has(host.features, ',', item);
}

static const char *first_part(pool *p, const char *text, const char *separators) {
  return pool_format(p, "%.*s", (int)strcspn(text, separators), text);
}

// Most families of intrinsics are named after their feature.
static const char *feature_of(const char *family) {
  static const char *const renamed[][2] = {
      {"sse41", "sse4.1"},    {"sse42", "sse4.2"},       {"aesni", "aes"},     {"pclmulqdq", "pclmul"},
      {"vcvtps2ph", "f16c"},  {"avx512", "avx512vl"},    {"avx10", "avx10.1"}, {"rdrand", "rdrnd"},
      {"vgf2p8mulb", "gfni"}, {"vgf2p8affineqb", "gfni"}};
  for (size_t i = 0; i < COUNT_OF(renamed); i++)
    if (strcmp(family, renamed[i][0]) == 0) return renamed[i][1];
  return family;
}

static const char *first_missing(pool *p, const char *features) {
  for (const char *at = features; (at = strchr(at, '+')); at++) {
    const char *feature = first_part(p, at + 1, ",");
    if (listed('-', feature)) return feature;
  }
  return NULL;
}

const char *jit_host_lacks(pool *p, const char *intrinsic, LLVMValueRef caller) {
  static const char others[] =
      "aarch64 amdgcn arm bpf dx hexagon loongarch mips nvvm ppc ptrauth r600 riscv s390 spv ve wasm xcore";
  static const char baseline[] = "addcarry flags fxrstor fxsave int rdpmc rdtsc rdtscp subborrow";
  const char *rest = intrinsic + strlen("llvm.");
  const char *target = first_part(p, rest, ".");
  if (text_list_has(others, ' ', target)) return pool_format(p, "another processor (%s)", target);
  if (!text_starts_with(rest, "x86.")) return NULL;
  const char *feature = feature_of(first_part(p, rest + strlen("x86."), "."));
  if (text_list_has(baseline, ' ', feature) || (listed('+', feature) && !text_starts_with(feature, "avx512")))
    return NULL;
  // If the name doesn't settle it, the features that the front end asked for must.
  if (!listed('-', feature)) {
    const char *asked = attribute_text(caller, "target-features");
    if (!asked) asked = "";
    if (!*asked && !listed('+', feature)) return "a \"target-features\" attribute on the function";
    feature = first_missing(p, asked);
  }
  return feature ? pool_format(p, "a CPU with %s", feature) : NULL;
}

char jit_host_vector_isa(unsigned bits) {
  switch (bits) {
  case 128: return 'b';
  case 256: return listed('+', "avx2") ? 'd' : 0;
  case 512: return listed('+', "avx512f") ? 'e' : 0;
  default: return 0;
  }
}

void jit_host_write_stub(unsigned char *code, int32_t distance) {
  enum { DISPLACEMENT_AT = 3, JUMP_AT = 7 };
  static const unsigned char template[JIT_HOST_STUB_BYTES] = {0x4c, 0x8d, 0x15, 0,    0,    0,
                                                              0, // lea displacement(%rip), %r10
                                                              0x41, 0xff, 0x22, // jmp *(%r10)
                                                              0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc};
  int32_t displacement = distance - JUMP_AT;
  memcpy(code, template, sizeof template);
  memcpy(code + DISPLACEMENT_AT, &displacement, sizeof displacement);
}

void *const *jit_host_jump_slot(const unsigned char *code, size_t size) {
  static const unsigned char landing[] = {0xf3, 0x0f, 0x1e, 0xfa},
                             jump[] = {0xff, 0x25}; // endbr64; jmp *n(%rip)
  enum { BOUNDS_PREFIX = 0xf2 };
  int32_t displacement = 0;
  size_t at = size > sizeof landing && memcmp(code, landing, sizeof landing) == 0 ? sizeof landing : 0;
  at += at < size && code[at] == BOUNDS_PREFIX;
  const size_t end = at + sizeof jump + sizeof displacement;
  if (end > size || memcmp(code + at, jump, sizeof jump) != 0) return NULL;
  memcpy(&displacement, code + at + sizeof jump, sizeof displacement);
  return (void *const *)(code + end + displacement);
}

// 0x1b says that the personality's address is given in 4 bytes, relative to their own.
__asm__(".pushsection .text\n"
        ".globl jit_host_call_catching, jit_host_caught\n"
        ".hidden jit_host_call_catching, jit_host_caught, jit_catch_personality\n"
        ".type jit_host_call_catching, @function\n"
        "jit_host_call_catching:\n"
        "  .cfi_startproc\n"
        "  .cfi_personality 0x1b, jit_catch_personality\n"
        "  push %rdi\n"
        "  .cfi_adjust_cfa_offset 8\n"
        "  mov %rsi, %rdi\n"
        "  call *(%rsp)\n"
        "  xor %eax, %eax\n"
        "jit_host_caught:\n"
        "  endbr64\n"
        "  pop %rcx\n"
        "  .cfi_adjust_cfa_offset -8\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size jit_host_call_catching, . - jit_host_call_catching\n"
        ".popsection\n");

void jit_host_land(struct _Unwind_Context *frame, real_exception *exception) {
  enum { RAX = 0 }; // in DWARF's numbering
  extern const char jit_host_caught[];
  _Unwind_SetGR(frame, RAX, (uintptr_t)exception);
  _Unwind_SetIP(frame, (uintptr_t)jit_host_caught);
}
