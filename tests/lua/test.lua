-- The Lua module, as a script uses it. Expected values are closed forms.
local adjit = require "adjit"
local ffi = require "ffi"

local program = adjit.from_c([=[
  #include <math.h>
  #include <stdlib.h>
  double cube(double x) { return x * x * x; }
  double dot(int n, const double *a, const float *b, const int *index) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += a[i] * b[index[i]];
    return sum;
  }
  void polar(const double *p, double *y) { y[0] = p[0] * cos(p[1]), y[1] = p[0] * sin(p[1]); }
  void both(double x, double *a, double *b) { *a = SCALE * x, *b = x * x; }
  double through(double x, double *scratch) { scratch[0] = x * x; return scratch[(int)scratch[1]] * x; }
  long twice(long n) { return 2 * n; }
  double unknown(double);
  double refused(double x) { return unknown(x); }
  struct pair { int count; double weight; };
  double weigh(const struct pair *p, double x) { return p->count * p->weight * x; }
  double doubled(double *a, const double *b) { a[0] *= 2; return b[0] * b[0]; }
  double counted(int *a, const double *b) { return ++a[0] * b[0]; }
  double kept(double *y, const double *x) { return *y = x[0] * x[0]; }
  double worked(double *w, const double *x) { w[0] = x[0] * x[0]; return w[(int)x[1]]; }
  void fold(int n, int m, double *x, float s, double *y) {
    for (int j = 0; j < n; j++) y[j % m] += s * (x[j] *= x[j]);
  }
  static int runs;
  void drawn(int n, int m, double *x, double *y) { fold(n, m, x, ++runs, y); }
]=], {"-DSCALE=3"})

local function assert_close(got, wanted)
  if type(wanted) == "number" then
    return assert(math.abs(got - wanted) <= 1e-12, ("%s is not %s"):format(got, wanted))
  end
  assert(#got == #wanted, "the lengths differ")
  for i = 1, #wanted do assert_close(got[i], wanted[i]) end
end

local function assert_fails(status, words, f, ...)
  local worked, e = pcall(f, ...)
  assert(not worked, "no error, but wanted: " .. words)
  assert(e.status == status and tostring(e):find(words, 1, true), tostring(e))
end

local tests = {}

function tests.a_function_is_called_and_differentiated()
  assert(program.cube(2) == 8 and program.twice(-2 ^ 40) == -2 ^ 41)
  assert(adjit.grad(program.cube)(2) == 12)
  assert_close({adjit.value_and_grad(program.cube)(-1)}, {-1, 3})
  assert_close({adjit.jvp(program.cube, {2}, {0.5})}, {8, 6})
end

function tests.argnums_choose_the_gradients()
  assert_close(adjit.grad(program.dot)(2, {1, 2}, {4, 8}, {1, 0}), {8, 4})
  assert_close({adjit.grad(program.dot, {3, 2})(2, {1, 2}, {4, 8}, {1, 0})}, {{2, 1}, {8, 4}})
  assert_close({adjit.jvp(program.dot, {2, {1, 2}, {4, 8}, {1, 0}}, {[3] = {1, 0}})}, {16, 2})
end

function tests.ffi_arrays_pass_as_they_are()
  local a, b, index = ffi.new("double[?]", 2, 1, 2), ffi.new("float[2]", 4, 8), ffi.new("unsigned[2]", 1, 0)
  local gradient = adjit.grad(program.dot)(2, a, b + 0, index)
  assert(ffi.sizeof(gradient) == 16 and gradient[0] == 8 and gradient[1] == 4)
  program.polar({2, 0}, a)
  assert(a[0] == 2 and a[1] == 0)
  assert(adjit.grad(program.weigh)(ffi.new("struct { int count; double weight; }[1]", {{3, 0.5}}), 7) == 1.5)
  assert_fails("invalid_argument", "argument 2 of dot must be an array of double", program.dot, 2, b, b, index)
  assert_fails("invalid_argument", "must be an array of int32_t", program.dot, 2, a, b, ffi.new("long[2]"))
  assert_fails("invalid_argument", "argument 2 of polar is written, and overlaps", adjit.vjp, program.polar, {a, a})
  assert_fails("invalid_argument", "unknown length", adjit.grad(program.dot), 2, a + 0, b, index)
end

function tests.written_arrays_are_the_outputs()
  local y, s, c = {0, 0}, math.sin(1), math.cos(1)
  assert_close({adjit.jvp(program.polar, {{2, 1}, y}, {{0, 1}})}, {{2 * c, 2 * s}, {-2 * s, 2 * c}})
  assert_close(y, {2 * c, 2 * s})
  local outputs, pullback = adjit.vjp(program.both, {2, {0}, {0}}, 1)
  assert_close(outputs, {{6}, {4}})
  assert_close(pullback({{1}, {10}}), 43)
  assert_close(adjit.grad(program.through)(2, {0, 0}), 12)
end

function tests.a_table_that_is_passed_twice_is_one_array()
  local x = {1}
  assert(program.doubled(x, x) == 4 and x[1] == 2)
  assert_fails("invalid_argument", "argument 1 of doubled is written, and overlaps", adjit.grad(program.doubled), x, x)
  assert_fails("invalid_argument", "is argument 2 too, of another type", program.counted, x, x)
  assert_close(adjit.grad(program.doubled, 2)({1}, {3}), {6})
end

function tests.the_default_input_is_no_output_and_no_scratch_memory()
  assert_close(adjit.grad(program.kept)({0}, {3}), {6})
  assert_fails("invalid_argument", "give argnums, as 1 or 2", adjit.grad, program.worked)
  assert_close(adjit.grad(program.worked, 2)({0}, {3, 0}), {6, 0})
end

local function list(count, element)
  local made = {}
  for i = 1, count do made[i] = element(i) end
  return made
end

local function fold_jacobian(n, m, s)
  return list(m, function(i) return list(n, function(j) return (j - i) % m == 0 and 2 * s * j or 0 end) end)
end

function tests.a_jacobian_of_any_shape_has_the_effects_of_one_call()
  for run, shape in ipairs {{2, 2}, {11, 11}, {70, 9}} do
    local n, m = unpack(shape)
    local function point() return list(n, tonumber), list(m, function() return 0 end) end
    local x, y = point()
    local by_s, by_x = adjit.jacobian(program.fold, {4, 3})(n, m, x, 3, y)
    assert(x[2] == 4 and #by_s == n + m and by_s[n + 1][1] == y[1] / 3) -- x is written, so its rows come first
    assert_close({unpack(by_x, n + 1)}, fold_jacobian(n, m, 3))
    assert_close({unpack(adjit.jacobian(program.drawn)(n, m, point()), n + 1)}, fold_jacobian(n, m, run))
  end
  assert_close(adjit.jacobian(program.dot)(20, list(20, tonumber), {5}, list(20, function() return 0 end)),
               {list(20, function() return 5 end)})
end

local function from_source(suffix, text, flags)
  local base = os.tmpname()
  local file = assert(io.open(base .. suffix, "w"))
  file:write(text)
  file:close()
  local loaded = adjit.from_file(base .. suffix, flags)
  os.remove(base .. suffix)
  os.remove(base)
  return loaded
end

function tests.the_runtime_of_fortran_is_loaded()
  local f = from_source(".f90", [[
    real(8) function f(x) bind(c)
      real(8), value :: x
      character(3) :: text
      real(8) :: k
      text = "2.5"
      read (text, *) k
      f = k * x
    end]]).f
  assert(adjit.grad(f)(3) == 2.5)
end

function tests.the_runtime_of_openmp_is_loaded()
  local f = adjit.from_c([[
    double f(const double *x) {
      double sum = 0;
      #pragma omp parallel for reduction(+ : sum) num_threads(2)
      for (int i = 0; i < 4; i++) sum += x[i] * x[i];
      return sum;
    }]], {"-fopenmp"}).f
  assert_close(adjit.grad(f)({1, 2, 3, 4}), {2, 4, 6, 8})
end

function tests.the_declarations_are_those_of_the_header()
  local function bare(text) return (text:gsub("//[^\n]*", ""):gsub("%s+", "")) end
  local file = assert(io.open(arg[0]:gsub("[^/]*$", "") .. "../../api/adjit.h"))
  local header, count = bare(file:read("*a")), 0
  file:close()
  local declarations = bare(require "adjit.declarations"):gsub("%b{}", function(body) return body:gsub(";", "@") end)
  for declaration in declarations:gmatch("[^;]+;") do
    assert(header:find(declaration:gsub("@", ";"), 1, true), declaration)
    count = count + 1
  end
  assert(count > 0)
end

function tests.a_pullback_outlives_its_program_and_serves_many_seeds()
  local p = ffi.new("double[2]", 2, 3)
  local _, pullback = adjit.vjp(adjit.from_c("double f(double *p) { return p[0] * p[1]; }").f, {p})
  p[0] = 100
  for seed = 1, 300 do -- enough for LuaJIT to compile the loop
    if seed % 50 == 1 then collectgarbage() end
    local gradient = pullback(seed)
    assert(gradient[0] == 3 * seed and gradient[1] == 2 * seed)
  end
end

function tests.the_collector_destroys_a_program()
  local freed = ffi.new("int[1]")
  local function use()
    adjit.from_c([[
      static int *flag;
      void watch(void *p) { flag = p; *flag = 1; }
      __attribute__((destructor)) static void end(void) { *flag = 2; }
    ]]).watch(freed)
    assert(freed[0] == 1)
  end
  use()
  for _ = 1, 3 do collectgarbage() end
  assert(freed[0] == 2)
end

function tests.files_and_ir_are_loaded()
  local ir = "define double @f(double %x) {\n %y = fmul double %x, %x\n ret double %y\n}"
  assert(adjit.grad(adjit.from_ir(ir).f)(3) == 6)
  local loaded = from_source(" ;$(x).cpp", 'extern "C" double f(double x) { return [](auto y) { return 5 * y; }(x); }')
  assert(adjit.grad(loaded.f)(3) == 5)
end

function tests.errors_have_a_status_and_name_their_cause()
  assert_fails("not_found", "no function named 'square'", function() return program.square end)
  assert_fails("not_found", "/no/such.c", adjit.from_file, "/no/such.c")
  assert_fails("invalid_ir", "source.ll:1:", adjit.from_ir, "define oops")
  assert_fails("invalid_ir", "reader crashed", adjit.from_ir, [[
    define i8 @f() { %a = add i8 %a, 1 ret i8 %a } ; LLVM aborts on invalid IR that has this flag
    !llvm.module.flags = !{!0} !0 = !{i32 2, !"Debug\20Info Version", i32 3}
  ]])
  assert_fails("exception", "threw an exception of the type int", adjit.from_c([[
    extern char _ZTIi;
    void *__cxa_allocate_exception(long), __cxa_throw(void *, void *, void *);
    void throws(void) { __cxa_throw(__cxa_allocate_exception(4), &_ZTIi, 0); }
  ]]).throws)
  assert_fails("invalid_ir", "does not compile", adjit.from_c, "#error this message is expected")
  assert_fails("not_differentiable", "source.c:14", adjit.grad(program.refused), 1)
  assert_fails("invalid_argument", "takes 1 argument, not 2", program.cube, 1, 2)
  assert_fails("invalid_argument", "argument 1 of cube must be a number, not string", program.cube, "2")
  assert_fails("invalid_argument", "must be an integer of 32 bits, not 1.5", program.dot, 1.5, {1}, {1}, {0})
  assert_fails("invalid_argument", "argument 2 of dot[2] must be a number", program.dot, 1, {1, {}}, {1}, {0})
  assert_fails("invalid_argument", "argument 1 of dot holds no floating", adjit.grad(program.dot, 1), 0, {}, {}, {})
  assert_fails("invalid_argument", "no argument 0", adjit.grad, program.cube, 0)
  assert_fails("invalid_argument", "use vjp", adjit.grad, program.polar)
  assert_fails("invalid_argument", "function of a program", adjit.grad, math.sin)
  assert_fails("invalid_argument", "must have 2 elements, not 1", adjit.jvp, program.polar, {{2, 1}, {0, 0}}, {{1}})
end

local failed = false
for name, test in pairs(tests) do
  local passed, message = xpcall(test, debug.traceback)
  print((passed and "ok     " or "FAILED ") .. name, not passed and tostring(message) or "")
  failed = failed or not passed
end
os.exit(not failed, true)
