; A zero is symbolic: a load from inactive memory gets no tangent, and its product no second term.
; RUN: adjit explain %s f 'Forward, Dual, Const, Dual'
define double @f(ptr %x, ptr %weight) {
  %value = load double, ptr %x
  %factor = load double, ptr %weight
  %product = fmul double %value, %factor
  ret double %product
}

; CHECK: = LOAD {{.*}} space=[[X:[0-9]+]]
; CHECK-NEXT: [[DX:%[0-9]+]]: linear double = T_LOAD {{.*}} shadow_of=[[X]]
; CHECK-NEXT: [[WEIGHT:%[0-9]+]]: double = LOAD
; CHECK-NEXT: = MATH mul
; CHECK-NEXT: = T_SCALE [[DX]], [[WEIGHT]]
; CHECK-NOT: = T_SCALE
; CHECK-NOT: = T_ADD %
