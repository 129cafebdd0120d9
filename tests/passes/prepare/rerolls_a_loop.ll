; A loop that was unrolled twice goes back to one element in each iteration.
; RUN: adjit explain %s f 'Reverse, Duplicated, Active'
; NEEDS: reroll
define double @f(ptr %x) {
entry:
  br label %body
body:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %product = phi double [ 1.0, %entry ], [ %second, %body ]
  %even = getelementptr inbounds double, ptr %x, i64 %i
  %a = load double, ptr %even
  %first = fmul double %product, %a
  %j = or disjoint i64 %i, 1
  %odd = getelementptr inbounds double, ptr %x, i64 %j
  %b = load double, ptr %odd
  %second = fmul double %first, %b
  %next = add nuw nsw i64 %i, 2
  %done = icmp eq i64 %next, 1000
  br i1 %done, label %exit, label %body
exit:
  ret double %second
}

; CHECK-LABEL: define {{.*}} @f.root(
; CHECK: fmul double
; CHECK-NOT: fmul double
; CHECK: ret double
