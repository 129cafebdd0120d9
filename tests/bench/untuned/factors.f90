! The misfit of a factorisation of low rank, with the product written as loops over columns.
! sizes: 120 100 24
! x: 5280 -0.3 0.3
! data: 12000 -1 1
module factorisation
  use iso_c_binding
  implicit none
contains
  real(c_double) function misfit(m, n, rank, w, h, a)
    integer, intent(in) :: m, n, rank
    real(c_double), intent(in) :: w(m, rank), h(rank, n), a(m, n)
    real(c_double), allocatable :: product(:, :)
    integer :: i, j, k
    allocate(product(m, n))
    product = 0
    do j = 1, n
      do k = 1, rank
        do i = 1, m
          product(i, j) = product(i, j) + w(i, k) * h(k, j)
        end do
      end do
    end do
    misfit = sum((product - a)**2)
  end function

  real(c_double) function f(m, n, rank, x, a) bind(c)
    integer(c_long), value :: m, n, rank
    real(c_double), intent(in) :: x(*), a(*)
    f = misfit(int(m), int(n), int(rank), x, x(m * rank + 1), a)
  end function
end module
