; A loop whose trips can be counted gets a count and an index, and a phi that remains becomes a variable.
; RUN: adjit explain %s f 'Forward, Dual, Const, Dual'
define double @f(ptr %x, i64 %n) {
entry:
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %product = phi double [ 1.0, %entry ], [ %longer, %body ]
  %address = getelementptr inbounds double, ptr %x, i64 %i
  %factor = load double, ptr %address
  %longer = fmul double %product, %factor
  %next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %body
exit:
  ret double %longer
}

; CHECK: = SET [[PRODUCT:\$[0-9]+]], double 1.0
; CHECK: = LOOP %
; CHECK-NEXT: [[I:%[0-9]+]]: i64 = INDEX
; CHECK-DAG: = GET [[PRODUCT]]
; CHECK-DAG: = OFFSET scale=8 %{{[0-9]+}}, [[I]]
; CHECK: [[LONGER:%[0-9]+]]: double = MATH mul
; CHECK: = SET [[PRODUCT]], [[LONGER]]
; CHECK-NOT: CONTINUE
