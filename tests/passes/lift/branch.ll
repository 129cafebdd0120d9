; Two blocks that meet again become the two regions of an IF, which set one variable in place of the phi.
; RUN: adjit explain %s f 'Forward, Dual, Const, Dual'
define double @f(double %x, i1 %which) {
  br i1 %which, label %left, label %right
left:
  %sine = call double @sin(double %x)
  br label %join
right:
  %cosine = call double @cos(double %x)
  br label %join
join:
  %y = phi double [ %sine, %left ], [ %cosine, %right ]
  ret double %y
}
declare double @sin(double)
declare double @cos(double)

; CHECK: = IF
; CHECK: [[SINE:%[0-9]+]]: double = MATH sin
; CHECK: = SET [[Y:\$[0-9]+]], [[SINE]]
; CHECK: ELSE
; CHECK: [[COSINE:%[0-9]+]]: double = MATH cos
; CHECK: = SET [[Y]], [[COSINE]]
