; LLVM's instructions and the C library's functions alike become rows of the table of maths.
; RUN: adjit explain %s f 'Forward, Dual, Dual, Dual'
define double @f(double %x, double %y) {
  %product = fmul double %x, %y
  %sine = call double @sin(double %product)
  ret double %sine
}
declare double @sin(double)

; CHECK: function @f.root(%0: double, %1: double)
; CHECK: [[PRODUCT:%[0-9]+]]: double = MATH mul %0, %1
; CHECK-NEXT: = MATH sin [[PRODUCT]]
; CHECK: = RETURN
