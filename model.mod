!mod$ v1 sum:f13070d45182f992
module model
real(8)::rate
procedure(flow),pointer::law
intrinsic::null
contains
function flow(u)
real(8)::u
real(8)::flow
end
end
