// A kernel as PTX, which the driver compiles when it loads it.
#include "base/llvm/attributes.h"
#include "base/text.h"
#include "gpu/nvidia/nvidia.h"
#include "gpu/target/target.h"

#include <ctype.h>
#include <llvm-c/Target.h>
#include <stdlib.h>
#include <string.h>

// A chip's family is its compute capability.
static const gpu_chip chips[] = {
    {"sm_70", 19, 70},   {"sm_72", 19, 72},   {"sm_75", 19, 75},   {"sm_80", 19, 80},  {"sm_86", 19, 86},
    {"sm_87", 19, 87},   {"sm_88", 22, 88},   {"sm_89", 19, 89},   {"sm_90", 19, 90},  {"sm_100", 22, 100},
    {"sm_103", 22, 103}, {"sm_110", 22, 110}, {"sm_120", 22, 120}, {"sm_121", 22, 121}};

const char *nvidia_chip(int capability) {
  for (size_t i = COUNT_OF(chips); i--;)
    if ((int)chips[i].family <= capability && gpu_can_compile_for(&chips[i])) return chips[i].name;
  return NULL;
}

#define REGISTER(function, name)                                                                             \
  "define i32 @" function "() {\n"                                                                           \
  "  %value = call i32 @llvm.nvvm.read.ptx.sreg." name "()\n"                                                \
  "  ret i32 %value\n"                                                                                       \
  "}\n"
#define ADD(type)                                                                                            \
  "define void @device_add." type "(ptr addrspace(1) %address, " type " %value) {\n"                         \
  "  atomicrmw fadd ptr addrspace(1) %address, " type " %value syncscope(\"device\") monotonic\n"            \
  "  ret void\n"                                                                                             \
  "}\n"

// clang-format off
static const char primitives[] =
    REGISTER("device_block", "ctaid.x")
    REGISTER("device_blocks", "nctaid.x")
    REGISTER("device_thread_in_block", "tid.x")
    ADD("double")
    ADD("float")
    "define void @adjit_device_exit() convergent {\n"
    "  call void @llvm.nvvm.exit()\n"
    "  unreachable\n"
    "}\n"
    "define i64 @wave_active() convergent {\n"
    "  %lanes = call i32 @llvm.nvvm.activemask()\n"
    "  %mask = zext i32 %lanes to i64\n"
    "  ret i64 %mask\n"
    "}\n"
    "define i1 @wave_all(i64 %mask, i1 %holds) convergent {\n"
    "  %lanes = trunc i64 %mask to i32\n"
    "  %all = call i1 @llvm.nvvm.vote.all.sync(i32 %lanes, i1 %holds)\n"
    "  ret i1 %all\n"
    "}\n"
    "define i32 @wave_read(i64 %mask, i32 %value, i32 %lane) convergent {\n"
    "  %lanes = trunc i64 %mask to i32\n"
    "  %got = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 %lanes, i32 %value, i32 %lane, i32 31)\n"
    "  ret i32 %got\n"
    "}\n";
// clang-format on

static pthread_once_t initialised = PTHREAD_ONCE_INIT;

static void initialise(void) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

static const char *maths_name(pool *p, const char *name, bool single) {
  return pool_format(p, "__nv_%s%s", name, single ? "f" : "");
}

// libdevice asks whether to divide and take roots exactly. LLVM would say no, where nvcc says yes.
static void ask_for_precision(const gpu_job *job) {
  LLVMValueRef reflect = LLVMGetNamedFunction(job->module, "__nvvm_reflect");
  value_list calls = reflect ? value_users(job->pool, reflect) : (value_list){0};
  VEC_EACH (call, calls) {
    LLVMValueRef question = LLVMGetOperand(call, 0);
    while (LLVMIsAConstantExpr(question) || LLVMIsAGlobalVariable(question))
      question = LLVMGetOperand(question, 0);
    size_t length = 0;
    if (!LLVMIsAConstantDataArray(question) ||
        !text_starts_with(LLVMGetAsString(question, &length), "__CUDA_PREC_"))
      continue;
    LLVMReplaceAllUsesWith(call, LLVMConstInt(LLVMTypeOf(call), 1, false));
    LLVMInstructionEraseFromParent(call);
  }
}

// An older LLVM reads the annotation, and a later one the attribute.
static void bound_block_size(const gpu_job *job, LLVMValueRef kernel) {
  static const char key[] = "maxntidx";
  LLVMContextRef context = LLVMGetModuleContext(job->module);
  LLVMMetadataRef parts[] = {LLVMValueAsMetadata(kernel),
                             LLVMMDStringInContext2(context, key, sizeof key - 1),
                             gpu_metadata_number(job, GPU_BLOCK)};
  LLVMAddNamedMetadataOperand(
      job->module, "nvvm.annotations",
      LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, parts, COUNT_OF(parts))));
  attribute_set_text(kernel, "nvvm.maxntid", pool_format(job->pool, "%d", GPU_BLOCK));
}

static void finish(const gpu_job *job, LLVMValueRef kernel) {
  bound_block_size(job, kernel);
  ask_for_precision(job);
}

static const gpu_target nvptx = {
    .triple = "nvptx64-nvidia-cuda",
    .initialised = &initialised,
    .initialise = initialise,
    .convention = LLVMPTXKernelCallConv,
    .output = LLVMAssemblyFile,
    .primitives = primitives,
    .maths = {"CUDA's libdevice.10.bc", "ADJIT_LIBDEVICE",
              (const char *const[]){NVIDIA_PLACES("nvvm/libdevice/libdevice.10.bc"), NULL}},
    .maths_name = maths_name,
    .finish = finish};

// In `st.global.b32 [%rd1], %rd2;` the store should take the register's low bits, but NVIDIA's compiler
// converts its value if a float instruction wrote it. Returns the register's bits for such a line, and
// otherwise 0.
static unsigned truncated_by(const char *line, const char **source) {
  const char *type = strpbrk(line + 1, " \t");
  *source = strstr(line, "], %r");
  if (!text_starts_with(line, "\tst.") || !type || !*source) return 0;
  while (isdigit(type[-1])) type--;
  *source += strlen("], ");
  const unsigned bits = (*source)[2] == 'd' ? 64 : isdigit((*source)[2]) ? 32 : 0;
  return strtoul(type, NULL, 10) < bits ? bits : 0;
}

static gpu_bytes narrow_before_storing(pool *p, gpu_bytes ptx) {
  VEC(char) text = {0};
  for (const char *next = ptx.start, *source = NULL; *next;) {
    const size_t length = strcspn(next, "\n");
    const char *line = pool_format(p, "%.*s", (int)length, next);
    const unsigned bits = length ? truncated_by(line, &source) : 0;
    if (bits)
      line = pool_format(p, "\t{ .reg .b%u low; cvt.u%u.u%u low, %s %.*slow; }", bits / 2, bits / 2, bits,
                         source, (int)(source - line), line);
    while (*line) VEC_PUSH(p, text, *line++);
    VEC_PUSH(p, text, '\n');
    next += length + (next[length] != 0);
  }
  return gpu_copy_bytes(p, text.at, text.count);
}

static gpu_binary build(pool *p, LLVMModuleRef kernel, const char *chip, const char *function) {
  unsigned capability = gpu_find_chip(p, chips, COUNT_OF(chips), chip)->family;
  // LLVM writes the oldest PTX that the chip allows, and before sm_75 that has no `activemask`.
  gpu_job job = {p, &nvptx, chip, capability < 75 ? "+ptx63" : "", 32, function, kernel};
  return (gpu_binary){.code = narrow_before_storing(p, gpu_translate(&job))};
}

// PTX has no addresses to patch.
static gpu_binary redirect(pool *p, gpu_binary from, gpu_binary to, const char *chip) {
  (void)from;
  (void)chip;
  return (gpu_binary){.code = gpu_copy_bytes(p, to.code.start, to.code.size)};
}

const gpu_vendor gpu_nvidia = {"cuda",   "sm_",         build, nvidia_report, nvidia_disassemble,
                               redirect, &nvidia_driver};
