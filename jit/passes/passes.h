// What jit/ does to modules, in the order in which it does it. Each is in the file of its name.
#ifndef JIT_PASSES_PASSES_H
#define JIT_PASSES_PASSES_H

#include "jit/llvm/llvm.h"
#include "jit/llvm/symbols.h"
#include "jit/passes/extras.h"

// The function that runs the constructors and registers the destructors, if the program has any.
#define JIT_CONSTRUCT "adjit.construct"
enum { JIT_DEFAULT_PRIORITY = 65535 }; // that of a constructor which asks for none
// Ends the name of a local thing that would otherwise be taken for a library's.
#define JIT_LOCAL_SUFFIX ".local"

// structors.c: defines JIT_CONSTRUCT from the module's lists of constructors and destructors.
void jit_gather_structors(pool *, LLVMModuleRef);
// For an object that a system's linker takes: replaces those lists with entries of `.init_array` and
// `.fini_array`. It comes after the optimiser, as nothing refers to the entries.
void jit_place_structors(pool *, LLVMModuleRef);

// panics.c: makes a Rust panic that would abort leave the function as an exception does.
void jit_raise_panics(pool *, LLVMModuleRef program);

// share.c: makes what the program's derivatives share `available_externally`, and all else that it defines
// internal. Returns the former.
value_list jit_share(pool *, LLVMModuleRef program);
bool jit_is_shared(LLVMValueRef definition);

// extract.c: copies, into a new context, what the named things reach in the shared program's bitcode.
// The extras, if there are any, complete them.
LLVMModuleRef jit_extract(pool *, LLVMMemoryBufferRef program, jit_names roots, const jit_extras *);
// The same for a function, with the callbacks that its indirect calls may reach and what the extras, if
// there are any, add. Returns the function.
LLVMValueRef jit_extract_function(pool *, LLVMMemoryBufferRef program, const char *name, const jit_extras *);
// The array that keeps those callbacks alive until the function has been differentiated.
#define JIT_CALLBACKS "adjit.callbacks"

// validate.c: refuses what would make the code generator abort.
void jit_validate_for_target(pool *, LLVMModuleRef);

// retarget.c: gives every function the host's CPU and features, and nothing else of its producer's target.
void jit_retarget(pool *, LLVMModuleRef);
// Instead leaves each function for its own processor, and chooses one for those that adjit has made.
void jit_follow_target(pool *, LLVMModuleRef);

// cold.c: exempts from optimisation what `roots` reach only on the way to a panic, or not at all. Returns the
// names of the rest. Roots that the module lacks are ignored.
jit_names jit_skip_cold_code(pool *, LLVMModuleRef, jit_names roots);
jit_names jit_reached_from(pool *, LLVMModuleRef, jit_names roots); // by any way
void jit_leave_unoptimised(LLVMValueRef function);
bool jit_is_unoptimised(LLVMValueRef function);

// relocate.c: replaces the uses of a variable with an instruction that `locate` builds in each function.
typedef LLVMValueRef (*jit_locator)(pool *, LLVMBuilderRef, LLVMValueRef variable, void *context);
void jit_relocate(pool *, LLVMValueRef variable, jit_locator locate, void *context);

// thread_locals.c: leaves each thread-local variable as an ordinary one that holds its initial value.
void jit_lower_thread_locals(pool *, LLVMModuleRef);

// partition.c: cuts huge functions into pieces, so that optimising them takes linear time.
void jit_partition(pool *, LLVMModuleRef);

// guards.c: makes the guarded calls of a derivative catch their exceptions.
void jit_guard_calls(pool *, LLVMModuleRef);

// budget.c: in a large module, tidies all but the hottest functions, and exempts them from optimisation.
void jit_apply_budget(pool *, LLVMModuleRef);
void jit_lift_budget(LLVMModuleRef); // marks the module, so that the above leaves it alone

// vector_maths.c: marks every call that libmvec could serve as approximate. A derivative must know which of
// its values are, so this comes before differentiation.
void jit_allow_vector_maths(pool *, LLVMModuleRef);
// Before optimising, offers libmvec to the vectorisers; afterwards, applies it to the rest.
void jit_offer_vector_maths(pool *, LLVMModuleRef);
void jit_finish_vector_maths(pool *, LLVMModuleRef);

// optimiser.c: LLVM's passes, from inlining to vectorising.
void jit_run_optimiser(pool *, LLVMModuleRef, LLVMTargetMachineRef);

// align_stack.c: aligns each alloca of a run-time size for the stack arguments of its function's calls.
void jit_align_stack(pool *, LLVMModuleRef);

// fma_workaround.c: keeps LLVM's code generator from adding a term twice. It comes after the optimiser, on
// any target.
void jit_work_around_fma(pool *, LLVMModuleRef);
// address_workaround.c: keeps it from using a vector register as an address. It too comes after the
// optimiser.
void jit_work_around_addresses(pool *, LLVMModuleRef);

// position_independence.c: makes the module's object independent of where others lie, and of how long they
// live.
void jit_make_position_independent(pool *, LLVMModuleRef);

#endif
