; A small callee is inlined, so that one plan of the tape covers it and its caller.
; RUN: adjit explain %s f 'Reverse, Active, Active'
; NEEDS: inline
define double @square(double %x) {
  %y = fmul double %x, %x
  ret double %y
}
define double @f(double %x) {
  %y = call double @square(double %x)
  ret double %y
}

; CHECK-LABEL: define {{.*}} @f.root(
; CHECK-NOT: call
; CHECK: fmul double
; CHECK-NEXT: ret double
