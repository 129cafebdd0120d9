#include "jit/code/runtime_symbols.h"

#include "base/abi/blas.h"
#include "base/abi/checkpoints.h"
#include "base/abi/exceptions.h"
#include "base/abi/mpi.h"
#include "base/abi/overlaps.h"
#include "base/abi/overwrites.h"
#include "base/abi/runtime.h"
#include "base/abi/taint.h"
#include "base/abi/team.h"
#include "jit/code/code.h"
#include "jit/code/dispatcher.h"
#include "jit/llvm/symbols.h"
#include "jit/passes/adapters.h"
#include "jit/runtime/tape/tape.h"
#include "jit/runtime/thread_storage.h"

#include <string.h>

// Rules in IR don't test what they get.
static void *allocate_for_ir(size_t bytes) {
  void *block = tape_allocate(bytes);
  if (!block && tape_is_current()) adjit_rt_check_rule();
  return block;
}

#define OWN(function) {#function, (adjit_fn)(function)}
// clang-format off
static const struct {
  const char *name;
  adjit_fn address;
} provided[] = {
  {"adjit_rt_enter", (adjit_fn)jit_tape_enter}, // which also keeps the code that records a tape alive
  {JIT_CHOOSE_REPLAY, (adjit_fn)jit_dispatcher_choose_replay},
  {JIT_THREAD_ADDRESS, (adjit_fn)jit_storage_address_or_fail},
  {JIT_HOST_THREAD_ADDRESS, (adjit_fn)jit_process_symbol},
  {"__cxa_thread_atexit", (adjit_fn)jit_storage_at_exit},
  {"adjit_rule_allocate", (adjit_fn)allocate_for_ir},
  OWN(adjit_rt_leave), OWN(adjit_rt_tape), OWN(adjit_rt_fail), OWN(adjit_rt_grow), OWN(adjit_rt_rewind),
  OWN(adjit_rt_free_later), OWN(adjit_rt_block_size), OWN(adjit_rt_is_lent), OWN(adjit_rt_note_pointers),
  OWN(adjit_rt_wipe_pointers), OWN(adjit_rt_note_shadow), OWN(adjit_rt_find_shadow), OWN(adjit_rt_limit),
  OWN(adjit_rt_hold), OWN(adjit_rt_let_go), OWN(adjit_rt_unless_in_shadow_map), OWN(adjit_rt_note_undone),
  OWN(adjit_rt_are_addresses), OWN(adjit_rt_note_kind), OWN(adjit_rt_undo_copy),
  OWN(adjit_rt_reject), OWN(adjit_rt_inspect_read),
  OWN(adjit_rt_inspect_write), OWN(adjit_rt_polygamma), OWN(adjit_rt_check_rule), OWN(adjit_rt_team_run),
  OWN(adjit_rt_team_number), OWN(adjit_rt_team_size), OWN(adjit_rt_team_check),
  OWN(adjit_rt_team_barrier), OWN(adjit_rt_team_single), OWN(adjit_rt_team_share),
  OWN(adjit_rt_team_next), OWN(adjit_rt_team_tick), OWN(adjit_rt_team_await), OWN(adjit_rt_team_ticks),
  OWN(adjit_rt_team_wind), OWN(adjit_rt_team_enter), OWN(adjit_rt_team_leave), OWN(adjit_rt_team_lock),
  OWN(adjit_rt_team_unlock), OWN(adjit_rt_team_lock_one), OWN(adjit_rt_team_unlock_one),
  OWN(adjit_rt_team_has_company), OWN(adjit_rt_team_hold), OWN(adjit_rt_team_let_go),
  OWN(adjit_rt_mpi_open), OWN(adjit_rt_mpi_close), OWN(adjit_rt_mpi_settle), OWN(adjit_rt_mpi_join),
  OWN(adjit_rt_mpi_replay), OWN(adjit_rt_mpi_collective), OWN(adjit_rt_mpi_send), OWN(adjit_rt_mpi_wait),
  OWN(adjit_rt_mpi_expect), OWN(adjit_rt_mpi_posted), OWN(adjit_rt_mpi_received),
  OWN(adjit_rt_mpi_status), OWN(adjit_rt_mpi_bytes_written),
  OWN(adjit_rt_escalate), OWN(adjit_rt_split_open), OWN(adjit_rt_split_enter),
  OWN(adjit_rt_split_replay), OWN(adjit_rt_split_close), OWN(adjit_rt_callback),
  OWN(adjit_rt_taint_open), OWN(adjit_rt_taint_of), OWN(adjit_rt_taint_set), OWN(adjit_rt_taint_link),
  OWN(adjit_rt_taint_use), OWN(adjit_rt_taint_check), OWN(adjit_rt_reject_overlaps),
  OWN(adjit_rt_copy_take), OWN(adjit_rt_copy_find), OWN(adjit_rt_copy_drop),
  OWN(adjit_rt_blas_before), OWN(adjit_rt_blas_after), OWN(adjit_rt_blas_replay), OWN(adjit_rt_blas_save),
  OWN(adjit_rt_loop_run), OWN(adjit_rt_loop_replay), OWN(adjit_rt_loops_open), OWN(adjit_rt_loops_close),
  OWN(adjit_rt_save), OWN(adjit_rt_save_nest), OWN(adjit_rt_save_near), OWN(adjit_rt_new_local),
  OWN(adjit_rt_block_recall), OWN(adjit_rt_block_made), OWN(adjit_rt_block_shadow), OWN(adjit_rt_block_free),
  OWN(adjit_rt_block_resize), OWN(adjit_rt_step_repeats), OWN(adjit_rt_step_result), OWN(adjit_rt_step_watch),
  OWN(adjit_rt_step_changes), OWN(adjit_rt_step_obstacle), OWN(adjit_rt_string_lend),
  OWN(adjit_rt_string_return), OWN(adjit_rt_string_buffer), OWN(adjit_rt_input_near),
  OWN(adjit_exception_keep), OWN(adjit_exception_take), OWN(adjit_exception_match), OWN(adjit_exception_rethrow),
  OWN(adjit_exception_peek), OWN(adjit_exception_panic),
  OWN(adjit_rt_check_room), OWN(adjit_rt_push), OWN(adjit_rt_pop), OWN(adjit_rt_probe),
  OWN(adjit_stop_gradient), OWN(adjit_stop_gradientf), OWN(adjit_stop_gradientl),
  OWN(adjit_root), OWN(adjit_extremum), OWN(adjit_solve), OWN(adjit_fixed_point), OWN(adjit_solve_with),
};
// clang-format on

void *jit_runtime_symbol(const char *name) {
  for (size_t i = 0; i < COUNT_OF(provided); i++)
    if (strcmp(provided[i].name, name) == 0) return (void *)provided[i].address;
  return NULL;
}
