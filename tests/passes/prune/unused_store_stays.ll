; A store to the caller's memory is an effect, though nothing here reads it.
; RUN: adjit explain %s f 'Forward, Dual, None'
; UNCHANGED: everything has an effect
define void @f(ptr %x) {
  store double 3.0, ptr %x
  ret void
}

; CHECK: = STORE
; CHECK: = T_STORE
