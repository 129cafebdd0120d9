// The processor that adjit runs on. All that is specific to it is behind this header.
#ifndef JIT_LLVM_HOST_H
#define JIT_LLVM_HOST_H

#include "base/abi/exceptions.h"
#include "jit/llvm/llvm.h"

extern const char jit_host_triple[];

// A machine for the host's own CPU, which the pool disposes of.
LLVMTargetMachineRef jit_host_machine(pool *);
// The same, with a code generator that spends as little time as it can.
LLVMTargetMachineRef jit_host_quick_machine(pool *);
// For no CPU in particular, and far quicker to make. It is the caller's.
LLVMTargetMachineRef jit_host_plain_machine(void);
// The CPU and its features, as LLVM spells them.
const char *jit_host_cpu(void);
const char *jit_host_features(void);
// Registers the code generator with LLVM, the first time.
void jit_host_initialise(void);
// Gives a module the host's triple and data layout, unless it was made for another target.
bool jit_host_adopt(pool *, LLVMModuleRef);
// The size of the widest registers that vectors are passed in. 0 if the list of features doesn't say.
unsigned jit_host_register_bits(const char *features);

bool jit_host_has_convention(unsigned calling_convention);
// Null if `caller` can use the intrinsic here, and otherwise what it would need.
const char *jit_host_lacks(pool *, const char *intrinsic, LLVMValueRef caller);
// The letter by which the vector function ABI names registers of that size, or 0 if the host has none.
char jit_host_vector_isa(unsigned bits);

enum { JIT_HOST_PAGE_BYTES = 4096, JIT_HOST_STUB_BYTES = 16 };
enum { JIT_HOST_WIDEST_REGISTER_BYTES = 64 };
// Writes code that jumps through the pointer `distance` bytes after it, and passes that pointer's address
// as the `nest` parameter.
void jit_host_write_stub(unsigned char *code, int32_t distance);
// The pointer that an entry of a PLT jumps through, or null if these bytes are no such jump.
void *const *jit_host_jump_slot(const unsigned char *code, size_t size);

// C can't catch, so this frame is written in assembly. It calls `work`, and returns null or the exception
// that its personality, in jit/llvm/catch.c, stopped with `jit_host_land`.
real_exception *jit_host_call_catching(void (*work)(void *), void *context);
void jit_host_land(struct _Unwind_Context *frame, real_exception *);
_Unwind_Reason_Code jit_catch_personality(int version, _Unwind_Action, _Unwind_Exception_Class,
                                          real_exception *, struct _Unwind_Context *frame)
    __attribute__((used));

#endif
