; A constant that overwrites an active number overwrites its tangent with zero.
; RUN: adjit explain %s f 'Forward, Dual, None'
define void @f(ptr %x) {
  store double 3.0, ptr %x
  ret void
}

; CHECK: function @f.root([[X:%[0-9]+]]: ptr{{[^,]*}}, [[SHADOW:%[0-9]+]]: ptr
; CHECK-DAG: = STORE [[X]], double 3.0
; CHECK-DAG: [[ZERO:%[0-9]+]]: linear double = T_ZERO
; CHECK-DAG: = T_STORE [[SHADOW]], 1, [[ZERO]]
