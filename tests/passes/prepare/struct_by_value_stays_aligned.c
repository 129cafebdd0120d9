// The copy of a struct that is passed by value keeps its alignment, or its memory would seem to be packed.
// RUN: adjit explain %s f 'Reverse, Duplicated, Active'
typedef struct {
  double at[4];
} state;

__attribute__((noinline)) double product(state s) { return s.at[0] * s.at[3]; }
double f(const state *s) { return product(*s); }

// CHECK-LABEL: define {{.*}}@f.root
// CHECK-NOT: load double, ptr {{.*}}, align 1
// CHECK: load double, ptr {{.*}}, align 8
// CHECK-NOT: load double, ptr {{.*}}, align 1
