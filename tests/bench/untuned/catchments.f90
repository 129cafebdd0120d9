! A bucket model of rainfall and runoff, fitted to many catchments.
! sizes: 96 365 0
! x: 288 0.3 0.9
! data: 70080 0 1
function f(sites, days, unused, x, records) bind(c)
  use iso_c_binding
  implicit none
  integer(c_long), value :: sites, days, unused
  real(c_double), intent(in) :: x(3, sites), records(2, days, sites)
  real(c_double) :: f, soil, store, runoff, misfit
  integer :: s, d
  f = 0
  do s = 1, sites
    soil = 0.2d0
    store = 0
    misfit = 0
    do d = 1, days
      runoff = records(1, d, s) * soil**2 / (soil**2 + x(1, s))
      soil = soil + records(1, d, s) - runoff - 0.3d0 * x(2, s) * soil
      store = (1 - x(3, s)) * store + runoff
      misfit = misfit + (x(3, s) * store - records(2, d, s))**2
    end do
    f = f + log(misfit)
  end do
end function
