; The primal keeps no linear operation. The replay scales by the outer function's partial first.
; RUN: adjit explain %s f 'ReverseSplit, Active, Active'
define double @f(double %x) {
  %inner = call double @exp(double %x)
  %outer = call double @sin(double %inner)
  ret double %outer
}
declare double @exp(double)
declare double @sin(double)

; CHECK: function @f.root(
; CHECK-NOT: linear
; CHECK: [[EXP:%[0-9]+]]: double = MATH exp
; CHECK-NOT: linear
; CHECK: [[COS:%[0-9]+]]: double = MATH cos
; CHECK-NOT: linear
; CHECK: function @f.root.replay(
; CHECK: [[FIRST:%[0-9]+]]: linear double = T_SCALE %{{[0-9]+}}, ^[[COS]]
; CHECK-NEXT: [[SECOND:%[0-9]+]]: linear double = T_SCALE [[FIRST]], ^[[EXP]]
; CHECK-NEXT: = T_ADD_TO ^%{{[0-9]+}}, 1, [[SECOND]]
