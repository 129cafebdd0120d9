! Reading the environment, the command line or the clock calls nothing back, though a module holds an active value.
! x: 1.3 0.7
! outputs: 1
module model
  real(8) :: rate
  procedure(flow), pointer :: law => null()
contains
  real(8) function flow(u)
    real(8) :: u
    flow = rate*u
  end function flow
end module model

subroutine f(x, y) bind(c)
  use model
  real(8) :: x(2), y(1)
  character(20) :: text
  integer :: length, moment(8)

  rate = x(1)
  law => flow
  call get_command(text, length)
  call get_command_argument(0, text, length)
  call date_and_time(values=moment)
  call get_environment_variable('NO_SUCH_VARIABLE', text, length)
  y(1) = law(x(2))*(1 + length)
end subroutine f
