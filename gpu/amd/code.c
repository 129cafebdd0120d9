// A kernel as a code object. comgr brings an older LLVM, which can't read our bitcode, so ours emits a
// relocatable and comgr only links it.
#include "base/llvm/attributes.h"
#include "gpu/amd/amd.h"

#include <llvm-c/Target.h>
#include <stdlib.h>
#include <string.h>

static const gpu_chip chips[] = {
    {"gfx90a", 19, AMD_GFX9},   {"gfx942", 19, AMD_GFX9},   {"gfx950", 22, AMD_GFX9},
    {"gfx1030", 19, AMD_GFX10}, {"gfx1031", 19, AMD_GFX10}, {"gfx1032", 19, AMD_GFX10},
    {"gfx1100", 19, AMD_GFX10}, {"gfx1101", 19, AMD_GFX10}, {"gfx1102", 19, AMD_GFX10},
    {"gfx1200", 19, AMD_GFX12}, {"gfx1201", 19, AMD_GFX12}, {"gfx1250", 22, AMD_GFX1250}};

const gpu_chip *amd_chip(pool *p, const char *name) { return gpu_find_chip(p, chips, COUNT_OF(chips), name); }

#define REGISTER(function, name)                                                                             \
  "define i32 @" function "() {\n"                                                                           \
  "  %value = call i32 @llvm.amdgcn." name "()\n"                                                            \
  "  ret i32 %value\n"                                                                                       \
  "}\n"
#define ADD(type, promises)                                                                                  \
  "define void @device_add." type "(ptr addrspace(1) %address, " type " %value) {\n"                         \
  "  atomicrmw fadd ptr addrspace(1) %address, " type " %value syncscope(\"agent\") monotonic" promises "\n" \
  "  ret void\n"                                                                                             \
  "}\n"
// Without these two promises, most chips loop over a compare-and-swap, which is right on any memory.
#define PROMISES ", !amdgpu.no.fine.grained.memory !{}, !amdgpu.ignore.denormal.mode !{}"
static const char quick_additions[] = ADD("double", PROMISES) ADD("float", PROMISES);
static const char additions_anywhere[] = ADD("double", "") ADD("float", "");

// clang-format off
static const char primitives[] =
    REGISTER("device_block", "workgroup.id.x")
    REGISTER("device_thread_in_block", "workitem.id.x")
    // The dispatch packet has the number of threads at byte 12.
    "define i32 @device_blocks() {\n"
    "  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()\n"
    "  %field = getelementptr i8, ptr addrspace(4) %packet, i64 12\n"
    "  %threads = load i32, ptr addrspace(4) %field, !invariant.load !{}\n"
    "  %blocks = udiv i32 %threads, $B\n"
    "  ret i32 %blocks\n"
    "}\n"
    "define void @adjit_device_exit() convergent {\n"
    "  call void @llvm.amdgcn.endpgm()\n"
    "  unreachable\n"
    "}\n"
    "define i64 @wave_active() convergent {\n"
    "  %mask = call i64 @llvm.amdgcn.ballot.i64(i1 true)\n"
    "  ret i64 %mask\n"
    "}\n"
    "define i1 @wave_all(i64 %mask, i1 %holds) convergent {\n"
    "  %fails = xor i1 %holds, true\n"
    "  %lanes = call $M @llvm.amdgcn.ballot.$M(i1 %fails)\n"
    "  %all = icmp eq $M %lanes, 0\n"
    "  ret i1 %all\n"
    "}\n"
    "define i32 @wave_read(i64 %mask, i32 %value, i32 %lane) convergent {\n"
    "  %byte = shl i32 %lane, 2\n"
    "  %got = call i32 @llvm.amdgcn.ds.bpermute(i32 %byte, i32 %value)\n"
    "  ret i32 %got\n"
    "}\n";
// clang-format on

static pthread_once_t initialised = PTHREAD_ONCE_INIT;

static void initialise(void) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
  LLVMInitializeAMDGPUAsmParser();
  LLVMInitializeAMDGPUDisassembler();
}

static const char *maths_name(pool *p, const char *name, bool single) {
  return pool_format(p, "__ocml_%s_f%d", strcmp(name, "powi") == 0 ? "pown" : name, single ? 32 : 64);
}

// ocml takes its options from constants that it only declares. It writes the version of gfx90a as 9010.
static void set_options(const gpu_job *job) {
  const char *digits = job->chip + strlen("gfx"), *last = digits + strlen(digits) - 2;
  unsigned long major = strtoul(pool_format(job->pool, "%.*s", (int)(last - digits), digits), NULL, 10);
  unsigned long rest = strtoul(last, NULL, 16);
  const struct {
    const char *name;
    unsigned long value;
  } options[] = {{"__oclc_unsafe_math_opt", false},
                 {"__oclc_finite_only_opt", false},
                 {"__oclc_daz_opt", false},
                 {"__oclc_correctly_rounded_sqrt32", true},
                 {"__oclc_wavefrontsize64", job->lanes == 64},
                 {"__oclc_ISA_version", (1000 * major) + (100 * (rest / 16)) + (rest % 16)}};
  for (size_t i = 0; i < COUNT_OF(options); i++) {
    LLVMValueRef option = LLVMGetNamedGlobal(job->module, options[i].name);
    if (option)
      LLVMSetInitializer(option, LLVMConstInt(LLVMGlobalGetValueType(option), options[i].value, false));
  }
}

static void fix_block_size(const gpu_job *job, LLVMValueRef kernel) {
  static const char kind[] = "reqd_work_group_size";
  LLVMContextRef context = LLVMGetModuleContext(job->module);
  LLVMMetadataRef sizes[] = {gpu_metadata_number(job, GPU_BLOCK), gpu_metadata_number(job, 1),
                             gpu_metadata_number(job, 1)};
  LLVMGlobalSetMetadata(kernel, LLVMGetMDKindIDInContext(context, kind, sizeof kind - 1),
                        LLVMMDNodeInContext2(context, sizes, COUNT_OF(sizes)));
  attribute_set_text(kernel, "amdgpu-flat-work-group-size",
                     pool_format(job->pool, "%d,%d", GPU_BLOCK, GPU_BLOCK));
  attribute_set_text(kernel, "uniform-work-group-size", "true");
}

// Version 4 of the code object is the one that every ROCm from 5 on reads.
void amd_set_version(const gpu_job *job) {
  static const char flag[] = "amdhsa_code_object_version";
  LLVMAddModuleFlag(job->module, LLVMModuleFlagBehaviorError, flag, sizeof flag - 1,
                    gpu_metadata_number(job, 400));
}

static void finish(const gpu_job *job, LLVMValueRef kernel) {
  amd_set_version(job);
  LLVMSetVisibility(kernel, LLVMProtectedVisibility);
  fix_block_size(job, kernel);
  set_options(job);
  if (strstr(job->target->primitives, PROMISES)) // an older LLVM has them in another form
    attribute_set_text(kernel, "amdgpu-unsafe-fp-atomics", "true");
  // A call would need a stack, and would cost every kernel the registers of the calling convention.
  for (LLVMValueRef f = LLVMGetFirstFunction(job->module); f; f = LLVMGetNextFunction(f))
    if (f != kernel) gpu_always_inline(f);
}

const gpu_target amd_target = {
    .triple = AMD_TRIPLE,
    .initialised = &initialised,
    .initialise = initialise,
    .convention = LLVMAMDGPUKERNELCallConv,
    .output = LLVMObjectFile,
    .maths = {"ROCm's ocml.bc", "ADJIT_OCML",
              (const char *const[]){AMD_PLACES("amdgcn/bitcode/ocml.bc"),
                                    AMD_PLACES("lib/amdgcn/bitcode/ocml.bc"),
                                    "/usr/lib/*/amdgcn/bitcode/ocml.bc",
                                    "/usr/lib*/llvm*/lib/clang/*/amdgcn/bitcode/ocml.bc", NULL}},
    .maths_name = maths_name,
    .finish = finish};

static gpu_binary build(pool *p, LLVMModuleRef kernel, const char *chip, const char *function) {
  const bool anywhere = attribute_text(LLVMGetNamedFunction(kernel, GPU_KERNEL), GPU_ADDS_ANYWHERE) != NULL;
  gpu_target target = amd_target;
  target.primitives = pool_format(p, "%s%s", primitives, anywhere ? additions_anywhere : quick_additions);
  gpu_job job = {p, &target, chip, "", amd_chip(p, chip)->family == AMD_GFX9 ? 64 : 32, function, kernel};
  gpu_bytes relocatable = gpu_translate(&job);
  return (gpu_binary){amd_link(p, &relocatable, 1), relocatable};
}

const gpu_vendor gpu_amd = {"hip", "gfx", build, amd_report, amd_disassemble, amd_redirect, &amd_driver};
