; Each factor's tangent is scaled by the other factor, and the two are added.
; RUN: adjit explain %s f 'Forward, Dual, Dual, Dual'
define double @f(double %x, double %y) {
  %product = fmul double %x, %y
  ret double %product
}

; CHECK: function @f.root([[X:%[0-9]+]]: double{{[^,]*}}, [[Y:%[0-9]+]]: double
; CHECK-SAME: [[X_AT:%[0-9]+]]: ptr{{[^,]*}}, [[Y_AT:%[0-9]+]]: ptr
; CHECK-DAG: [[DX:%[0-9]+]]: linear double = T_LOAD [[X_AT]],
; CHECK-DAG: [[DY:%[0-9]+]]: linear double = T_LOAD [[Y_AT]],
; CHECK-DAG: [[LEFT:%[0-9]+]]: linear double = T_SCALE [[DX]], [[Y]]
; CHECK-DAG: [[RIGHT:%[0-9]+]]: linear double = T_SCALE [[DY]], [[X]]
; CHECK: = T_ADD [[LEFT]], [[RIGHT]]
