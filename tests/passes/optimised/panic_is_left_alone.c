// A `cold noreturn` function isn't worth optimising.
// RUN: adjit eval %s f 3
__attribute__((cold, noreturn, noinline)) void panic(void) { __builtin_abort(); }

double f(double x) {
  if (x < 0) panic();
  return x * x;
}

// CHECK: Function Attrs: {{.*}} optnone
// CHECK-NEXT: define {{.*}} @panic(
