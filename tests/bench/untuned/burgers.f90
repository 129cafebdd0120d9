! Viscous Burgers' equation with upwind fluxes, in array syntax.
! sizes: 800 150 0
! x: 800 0.5 1.5
! data: 800 0.5 1.5
function f(n, steps, unused, x, target) bind(c)
  use iso_c_binding
  implicit none
  integer(c_long), value :: n, steps, unused
  real(c_double), intent(in) :: x(n), target(n)
  real(c_double) :: f
  real(c_double), allocatable :: u(:), flux(:)
  integer :: t
  allocate(u(n), flux(n - 1))
  u = x
  do t = 1, steps
    flux = 0.5d0 * u(1:n - 1)**2 - 0.4d0 * (u(2:n) - u(1:n - 1))
    u(2:n - 1) = u(2:n - 1) - 0.2d0 * (flux(2:n - 1) - flux(1:n - 2))
  end do
  f = sum((u - target)**2)
end function
