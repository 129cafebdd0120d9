; A callee that isn't inlined is lifted when the analysis meets it.
; RUN: adjit explain %s f 'Forward, Dual, Dual' --disable inline
define double @square(double %x) {
  %y = fmul double %x, %x
  ret double %y
}
define double @f(double %x) {
  %y = call double @square(double %x)
  ret double %y
}

; CHECK-LABEL: function @f.root(
; CHECK: = OPAQUE defined
; CHECK-LABEL: function @square(
; CHECK: = MATH mul
