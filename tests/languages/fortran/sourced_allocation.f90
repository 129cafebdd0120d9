! ALLOCATE takes its shape, its type and its values from another variable; a type holds itself.
! x: 0.9 0.55 0.3
! x: 1.6 0.8 -0.7
! outputs: 4
subroutine f(x, y) bind(c)
  implicit none
  type :: link
    complex(8) :: z = (1, 2)
    character(3) :: name = 'one'
    real(4), allocatable :: weights(:)
    type(link), allocatable :: next
  end type
  real(8), intent(in) :: x(3)
  real(8), intent(out) :: y(4)
  real(8), allocatable :: p(:), q(:)
  real(8), pointer :: r(:)
  class(*), allocatable :: anything(:)
  type(link), allocatable :: first, copy

  p = x**2
  allocate (q, source=p)
  allocate (r, source=q*x)
  y(1) = q(1)*q(size(q)) + r(2)
  deallocate (r)

  allocate (real(8) :: anything(2))
  select type (anything)
  type is (real(8))
    anything = x(1:2)
    y(2) = anything(1)*nearest(anything(2), 1d0)
  class default
    y(2) = 0
  end select

  allocate (first)
  allocate (first%next)
  first%next%z = cmplx(x(1), x(2)*x(3), 8)
  first%weights = [2.0, 3.0]
  allocate (copy, source=first)
  first%next%z = 0
  y(3) = aimag(copy%next%z*copy%z)*copy%weights(2)
  first = copy
  y(4) = real(first%next%z)*len_trim(first%next%name)
end subroutine
