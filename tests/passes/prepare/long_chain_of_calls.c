// A chain that is too long for one round of inlining still ends as one function.
// RUN: adjit explain %s f 'Reverse, Active, Active'
// NEEDS: inline
#define LINK(name, next)                                                                                     \
  __attribute__((noinline)) static double name(double x) { return (next(x) * x) + 1; }
#define THREE(name, next) LINK(name##1, next) LINK(name##2, name##1) LINK(name, name##2)
#define NINE(name, next) THREE(name##a, next) THREE(name##b, name##a) THREE(name, name##b)
#define MANY(name, next) NINE(name##p, next) NINE(name##q, name##p) NINE(name, name##q)
MANY(inner, -)
MANY(middle, inner)
MANY(outer, middle)
double f(double x) { return outer(x); }

// CHECK-LABEL: define {{.*}} @f.root(
// CHECK-NOT: call {{.*}} @{{f|inner|middle|outer}}
// CHECK: ret double
