! The slope of erfc_scaled is 2 x erfc_scaled(x) - 2 / sqrt(pi), whose terms cancel as x grows. The rows are from
! mpmath, with a gain that keeps them from being small.
! x: -3
! row: -972370.61503164615
! x: 0.99
! row: -0.54714789548895087
! x: 1.01
! row: -0.54572638323773366
! x: 4.9
! row: -0.55432363104301809
! x: 100
! row: -0.56416138675755784
! outputs: 1
! tolerance: 4e-15
subroutine f(x, y) bind(c)
  implicit none
  real(8), intent(in) :: x(1)
  real(8), intent(inout) :: y(1)
  y(1) = erfc_scaled(x(1))*(1 + anint(1d4*x(1)**2)/1d4)
end subroutine
