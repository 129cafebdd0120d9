! The shortcuts of the reference BLAS, and the kinks of SIGN, MAX, DIM, MERGE and WHERE.
! x: 0.7 -0.4 0.3 0.9 1.1 0.2
! x: 0 1 0 0 1.1 0.2
! x: 0 0 0.5 0 1.1 1.1
! outputs: 8
subroutine f(x, y) bind(c)
  use iso_c_binding
  real(c_double), intent(in) :: x(6)
  real(c_double), intent(inout) :: y(8)
  integer, volatile :: nn
  integer :: n
  nn = 2
  n = nn
  y(1:2) = x(5:6)
  call gemv(n, x(1), x(3:6), x(3:4), x(2), y(1:2))
  y(3) = sign(tanh(abs(x(1))), x(1)) * x(5)
  y(4) = max(x(5), x(6)) + log(1 + exp(-abs(x(6) - x(5))))
  y(5) = dim(x(1), x(4)) - dim(x(4), x(1))
  y(6) = merge(x(5), x(5)**x(2), x(2) == 1)
  y(7:8) = 0
  where (x(3:4) /= 0) y(7:8) = sin(x(3:4))
contains
  subroutine gemv(n, alpha, a, v, beta, w)
    integer :: n, i, j
    real(8) :: alpha, beta, a(n,*), v(*), w(*), temp
    if (n == 0 .or. (alpha == 0 .and. beta == 1)) return
    if (beta /= 1) then
      if (beta == 0) then
        do i = 1, n
          w(i) = 0
        end do
      else
        do i = 1, n
          w(i) = beta * w(i)
        end do
      end if
    end if
    if (alpha == 0) return
    do j = 1, n
      if (v(j) /= 0) then
        temp = alpha * v(j)
        do i = 1, n
          w(i) = w(i) + temp * a(i, j)
        end do
      end if
    end do
  end subroutine
end subroutine
