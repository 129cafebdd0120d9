; A loop that ends on a floating-point test has no count, and its body ends by saying whether to go on.
; RUN: adjit explain %s f 'Forward, Dual, Dual'
define double @f(double %x) {
entry:
  br label %body
body:
  %value = phi double [ %x, %entry ], [ %half, %body ]
  %half = fmul double %value, 0.5
  %again = fcmp ogt double %half, 1.0
  br i1 %again, label %body, label %exit
exit:
  ret double %half
}

; CHECK: = LOOP{{$}}
; CHECK: = COMPARE ogt
; CHECK: = CONTINUE
