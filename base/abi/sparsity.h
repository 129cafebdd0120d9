// What code that traces dependence and its caller agree on. In such code a tangent is no number, but a label:
// that of a set of inputs. A label is the bits of a positive, normal `float`, which survive every move and
// every conversion of a tangent, and never look like a pointer.
#ifndef BASE_ABI_SPARSITY_H
#define BASE_ABI_SPARSITY_H

// The empty set's label is 0.
enum { DEPENDENCE_FIRST_LABEL = 0x00800000, DEPENDENCE_END_OF_LABELS = 0x7f800000 };

// The caller binds both symbols. `uint32_t join(void *graph, uint32_t, uint32_t)` labels the union of two
// sets, on any thread.
#define SPARSITY_JOIN "adjit.dependence.join"
#define SPARSITY_GRAPH "adjit.dependence.graph"

#endif
