// Many of LLVM's passes take quadratic time in a function's size, so a huge function is cut into pieces that
// it calls. A piece is a region with one way in and one way out.
#include "jit/passes/partition.h"

#include "base/llvm/attributes.h"
#include "base/llvm/cfg.h"
#include "jit/passes/passes.h"

#include <llvm-c/Transforms/PassBuilder.h>

// In instructions. A loop of up to LARGEST stays in one piece, where it can still be vectorised.
enum { LONGEST_BLOCK = 100, SMALLEST = 300, USUAL = 800, LARGEST = 5000, WORTH_CUTTING = 6000 };

typedef struct node {
  LLVMBasicBlockRef block;
  size_t size;
  size_t forward_edges, back_edges; // that come in
  size_t closed_loops;              // back edges that go out
  bool taken;                       // by a piece, or for the function itself
  bool turns_back;                  // it leads to a back edge, and nowhere else
  // Of the latest region that has reached it:
  const struct node *start;
  size_t arrived;
  bool member;
} node;
typedef VEC(node *) nodes;

static LLVMValueRef terminator(const node *n) { return LLVMGetBasicBlockTerminator(n->block); }

static node *successor(const cutter *c, const node *n, size_t i) {
  return map_get(&c->nodes, LLVMGetSuccessor(terminator(n), (unsigned)i));
}

// Whether it means something else in another function, so that pieces must be cut around it.
static bool is_tied(LLVMValueRef i) {
  static const char *const tied[] = {"llvm.stack", "llvm.va_", "llvm.frameaddress", "llvm.returnaddress"};
  for (size_t k = 0; k < COUNT_OF(tied); k++)
    if (partition_calls(i, tied[k])) return true;
  return LLVMIsAAllocaInst(i) && !jit_is_fixed_alloca(i);
}

static bool forbids_cuts(LLVMValueRef i) {
  if (LLVMIsACallInst(i))
    return LLVMGetTailCallKind(i) == LLVMTailCallKindMustTail ||
           attribute_find(i, LLVMAttributeFunctionIndex, "returns_twice") ||
           LLVMGetTypeKind(LLVMTypeOf(i)) == LLVMTokenTypeKind;
  return LLVMIsAInvokeInst(i) || LLVMIsAIndirectBrInst(i) || LLVMIsACallBrInst(i);
}

static bool should_cut(pool *p, LLVMValueRef function) {
  value_list body = value_instructions(p, function);
  if (body.count < WORTH_CUTTING || jit_is_unoptimised(function) ||
      LLVMGetLinkage(function) == LLVMAvailableExternallyLinkage)
    return false;
  VEC_EACH (instruction, body)
    if (forbids_cuts(instruction)) return false;
  return true;
}

static void move_here(const cutter *c, LLVMValueRef instruction) {
  LLVMInstructionRemoveFromParent(instruction);
  LLVMInsertIntoBuilder(c->builder, instruction);
}

// Gives regions places to end: within long blocks, and before each branch. The allocas get their own block.
static void chop_blocks(cutter *c) {
  value_list body = value_instructions(c->pool, c->function);
  LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(c->function);
  value_list fixed = {0};
  VEC_EACH (i, body)
    if (jit_is_fixed_alloca(i)) VEC_PUSH(c->pool, fixed, i);
  LLVMPositionBuilderAtEnd(c->builder, LLVMInsertBasicBlockInContext(c->context, entry, ""));
  VEC_EACH (i, fixed) move_here(c, i);
  LLVMTypeRef size_type = LLVMInt64TypeInContext(c->context);
  c->frame =
      LLVMBuildArrayAlloca(c->builder, LLVMInt8TypeInContext(c->context), LLVMConstNull(size_type), "");
  LLVMBuildBr(c->builder, entry);
  size_t length = 0;
  VEC_EACH (i, body) {
    if (jit_is_fixed_alloca(i) || LLVMIsAPHINode(i)) continue;
    if (partition_calls(i, "llvm.lifetime.")) { // which must name the alloca itself
      LLVMInstructionEraseFromParent(i);
      continue;
    }
    if (!LLVMIsATerminatorInst(i) && ++length < LONGEST_BLOCK) continue;
    length = 0;
    value_split_before(c->pool, c->builder, i);
    LLVMBuildBr(c->builder, LLVMGetInstructionParent(i));
  }
}

// Returns the blocks in postorder.
static nodes read_graph(cutter *c) {
  for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(c->function); b; b = LLVMGetNextBasicBlock(b)) {
    node *n = POOL_NEW(c->pool, node);
    n->block = b;
    for (LLVMValueRef i = LLVMGetFirstInstruction(b); i; i = LLVMGetNextInstruction(i)) {
      n->size++;
      n->taken |= is_tied(i);
    }
    map_put(c->pool, &c->nodes, b, n);
  }
  const cfg_blocks blocks = cfg_read(c->pool, c->function).blocks;
  nodes order = {0};
  for (size_t i = blocks.count; i-- > 0;) {
    const cfg_block *b = blocks.at[i];
    node *n = map_get(&c->nodes, b->llvm);
    n->forward_edges = b->entries;
    n->back_edges = b->predecessors.count - b->entries;
    for (unsigned k = 0; k < b->successor_count; k++) n->closed_loops += b->successors[k]->order <= b->order;
    n->turns_back = b->successor_count == 1 && (n->closed_loops || successor(c, n, 0)->turns_back);
    VEC_PUSH(c->pool, order, n);
  }
  return order;
}

typedef struct {
  nodes members;   // each after all that have forward edges to it
  size_t leaving;  // edges from the blocks so far to others, or back to the first
  size_t entering; // back edges from others
} region;

static void follow_edges(cutter *c, region *r, const node *n) {
  for (size_t i = 0; i < LLVMGetNumSuccessors(terminator(n)); i++) {
    node *next = successor(c, n, i), *start = r->members.at[0];
    bool closes_loop = next->start == start && next->member;
    r->entering -= closes_loop;
    r->leaving += !closes_loop;
    if (closes_loop || next == start || next->taken) continue;
    if (next->start != start) next->arrived = next->member = 0;
    next->start = start;
    if (++next->arrived == next->forward_edges && !LLVMIsAReturnInst(terminator(next)))
      VEC_PUSH(c->pool, r->members, next);
  }
}

// A loop is closed before what follows it is entered, so that a region can end between the two.
static node *choose_member(region *r, size_t place) {
  for (size_t i = place + 1; i < r->members.count && !r->members.at[place]->turns_back; i++) {
    node *other = r->members.at[i];
    if (!other->turns_back) continue;
    r->members.at[i] = r->members.at[place];
    r->members.at[place] = other;
  }
  return r->members.at[place];
}

// Empty if no region that is worth a call starts there. It ends with the block whose branch leaves it.
static nodes find_region(cutter *c, node *start) {
  region r = {0};
  size_t size = 0, best_size = 0, best_count = 0;
  start->member = false;
  VEC_PUSH(c->pool, r.members, start);
  for (size_t i = 0; i < r.members.count && best_size < USUAL && size < LARGEST; i++) {
    node *n = choose_member(&r, i);
    n->member = n != start;
    r.leaving -= n->member ? n->forward_edges : 0;
    r.entering += n->member ? n->back_edges : 0;
    size += n->size;
    follow_edges(c, &r, n);
    if (r.leaving != 1 || r.entering || LLVMGetNumSuccessors(terminator(n)) != 1) continue;
    if (successor(c, n, 0)->back_edges) continue; // the next region would start inside that loop
    best_size = size;
    best_count = i + 1;
  }
  r.members.count = best_size < SMALLEST ? 0 : best_count;
  return r.members;
}

// It takes the function's parameters, then the frame. Returns the call.
static LLVMValueRef call_new_piece(cutter *c) {
  unsigned count = LLVMCountParams(c->function);
  LLVMValueRef *arguments = POOL_ARRAY(c->pool, LLVMValueRef, count + 1);
  LLVMGetParams(c->function, arguments);
  arguments[count] = c->frame;
  LLVMTypeRef *types = POOL_ARRAY(c->pool, LLVMTypeRef, count + 1);
  for (unsigned i = 0; i <= count; i++) types[i] = LLVMTypeOf(arguments[i]);
  LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(c->context), types, count + 1, false);
  LLVMValueRef piece = LLVMAddFunction(c->module, "adjit.piece", type);
  LLVMSetLinkage(piece, LLVMInternalLinkage);
  attribute_mark(piece, "noinline");
  unsigned attribute_count = LLVMGetAttributeCountAtIndex(c->function, LLVMAttributeFunctionIndex);
  LLVMAttributeRef *attributes = POOL_ARRAY(c->pool, LLVMAttributeRef, attribute_count);
  LLVMGetAttributesAtIndex(c->function, LLVMAttributeFunctionIndex, attributes);
  for (unsigned i = 0; i < attribute_count; i++) // the target and the floating-point environment
    if (LLVMIsStringAttribute(attributes[i]))
      LLVMAddAttributeAtIndex(piece, LLVMAttributeFunctionIndex, attributes[i]);
  VEC_PUSH(c->pool, c->pieces, piece);
  return LLVMBuildCall2(c->builder, type, piece, arguments, count + 1, "");
}

// The last block stays behind, since phis name it, and holds the first one's phis and the call.
static void outline(cutter *c, nodes members, bool repeated) {
  node *last = members.at[members.count - 1];
  LLVMBasicBlockRef stub = last->block;
  last->block = value_split_before(c->pool, c->builder, terminator(last));
  LLVMBuildRetVoid(c->builder);
  LLVMBasicBlockRef first = members.at[0]->block;
  value_retarget(c->pool, first, stub);
  LLVMPositionBuilderBefore(c->builder, LLVMGetBasicBlockTerminator(stub));
  while (LLVMIsAPHINode(LLVMGetFirstInstruction(first))) move_here(c, LLVMGetFirstInstruction(first));
  LLVMValueRef piece = LLVMGetCalledValue(call_new_piece(c));
  if (repeated) map_put(c->pool, &c->repeated, piece, piece);
  VEC_EACH (n, members) {
    n->taken = true;
    LLVMRemoveBasicBlockFromParent(n->block);
    LLVMAppendExistingBasicBlock(piece, n->block);
  }
}

// In reverse postorder, every block of a loop lies between the ends of some back edge.
static void outline_regions(cutter *c) {
  nodes order = read_graph(c);
  size_t open_loops = 0;
  for (size_t i = order.count; i > 1; i--) { // all but the allocas' block
    node *n = order.at[i - 2];
    open_loops += n->back_edges;
    nodes members = n->taken ? (nodes){0} : find_region(c, n);
    if (members.count) outline(c, members, open_loops > 0);
    open_loops -= n->closed_loops;
  }
}

static void cut(cutter *c) {
  value_list variables = partition_take_variables(c);
  chop_blocks(c);
  outline_regions(c);
  partition_fill_frame(c, variables);
}

void jit_partition(pool *p, LLVMModuleRef module) {
  value_list all = jit_globals(p, module);
  VEC_EACH (function, all) {
    if (!LLVMIsAFunction(function) || !should_cut(p, function)) continue;
    // Values then leave their loops through phis, and a phi has one edge from each block.
    jit_run_function_passes(p, function, "unreachableblockelim,break-crit-edges,loop-simplify,lcssa");
    cut(&(cutter){.pool = p,
                  .module = module,
                  .context = LLVMGetModuleContext(module),
                  .builder = jit_builder(p, module),
                  .function = function});
  }
}
