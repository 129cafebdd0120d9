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

// A mark is a set of bits that one lane of a tangent carries beside the lanes of numbers. The empty one is 0.
// Any other is a double with a base's bits and some of those below, so that it is normal, and so is any
// union. A narrow one's start at NARROW_MARK_SHIFT, and survive a conversion to `float`.
#define WIDE_MARK_BASE 0x2000000000000000
#define NARROW_MARK_BASE 0x3c00000000000000
enum { WIDE_MARK_BITS = 61, NARROW_MARK_BITS = 29, NARROW_MARK_SHIFT = 29 };

#endif
