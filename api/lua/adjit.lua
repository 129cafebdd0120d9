-- Exact derivatives of compiled code, for LuaJIT. docs/lua.md is the guide.
local bit = require "bit"
local ffi = require "ffi"
local library = require "adjit.library"
local new_table = require "table.new"
local source = require "adjit.source"
local values = require "adjit.values"

local C, check, create, fail = library.C, library.check, library.create, library.fail
local WHOLE, RECORD, REPLAY = C.ADJIT_WHOLE, C.ADJIT_RECORD, C.ADJIT_REPLAY
local addresses = ffi.typeof("void *[?]")
local blocks_of, doubles = ffi.typeof("adjit_block[?]"), ffi.typeof("double[?]")
local passes_of = ffi.typeof("adjit_passes")
local engine = create("engine", function(place) return C.adjit_engine_create(nil, place) end)
local adjit = {version = ffi.string(C.adjit_version())}

local Function = {}

-- Positions, of which the result's comes after the parameters'.
local function find_defaults(f)
  local count = #f.parameters
  local operands, roles = ffi.new("adjit_operand[?]", count + 1), ffi.new("unsigned[?]", count + 1)
  for i = 0, count do operands[i] = (f.parameters[i + 1] or f.result).operand end
  check(C.adjit_default_roles(operands, count, roles))
  f.outputs, f.first_inputs = {}, {}
  for i = 0, count do
    if bit.band(roles[i], C.ADJIT_ROLE_OUTPUT) ~= 0 then table.insert(f.outputs, i + 1) end
    if bit.band(roles[i], C.ADJIT_ROLE_FIRST_INPUT) ~= 0 then table.insert(f.first_inputs, i + 1) end
  end
end

local function function_of(program, name)
  local signature = create("signature", function(place) return C.adjit_program_describe(program, name, place) end)
  local f = {program = program, name = name, parameters = {}, derivatives = {}}
  for i = 1, tonumber(C.adjit_signature_count(signature)) do
    f.parameters[i] = values.type_of(C.adjit_signature_parameter(signature, i - 1))
  end
  f.result = values.type_of(C.adjit_signature_result(signature))
  f.has_effects = C.adjit_signature_has_effects(signature)
  C.adjit_signature_destroy(ffi.gc(signature, nil))
  if not f.result.is_void and (f.result.is_array or not f.result.element) then
    fail("invalid_argument", "%s returns %s, which Lua can't take", name, f.result.text)
  end
  find_defaults(f)
  return setmetatable(f, Function)
end

local function expect(kind, value, what)
  local fits = kind == "function of a program" and getmetatable(value) == Function or type(value) == kind
  if not fits then fail("invalid_argument", "%s must be a %s, not %s", what, kind, type(value)) end
end

local function expect_argument(f, i)
  if f.parameters[i] then return end
  fail("invalid_argument", "%s has no argument %s; they count from 1", f.name, tostring(i))
end

local function argument_name(f, i) return ("argument %d of %s"):format(i, f.name) end

-- A table that is passed twice is one array, so that what is written through one parameter shows through the other.
local function share_tables(f, slots)
  for i, written in ipairs(slots) do
    for j, other in ipairs(written.table and written.type.written and slots or {}) do
      if rawequal(other.table, written.table) then
        if other.type.element ~= written.type.element then
          fail("invalid_argument", "%s is written, and is argument %d too, of another type", argument_name(f, i), j)
        end
        other.data = written.data
      end
    end
  end
end

-- A call has a slot for each argument and then one for the result, and a companion for each active one.
local function begin_call(f, arguments, count)
  if count ~= #f.parameters then
    local plural = #f.parameters == 1 and "" or "s"
    fail("invalid_argument", "%s takes %d argument%s, not %d", f.name, #f.parameters, plural, count)
  end
  local call = {f = f, slots = {}, companions = {}, result = count + 1, width = 1}
  for i, t in ipairs(f.parameters) do call.slots[i] = values.slot(t, arguments[i], argument_name(f, i)) end
  share_tables(f, call.slots)
  if not f.result.is_void then call.slots[call.result] = values.slot(f.result, 0, "the result") end
  return call
end

local function real_slot(call, i)
  local slot, what = call.slots[i], argument_name(call.f, i)
  if not (slot and slot.type.is_real) then fail("invalid_argument", "%s holds no floating-point numbers", what) end
  return slot, what
end

local function activate(call, i)
  local slot, what = real_slot(call, i)
  call.companions[i] = call.companions[i] or values.companion(slot, what, call.width)
  return call.companions[i]
end

-- Each argument gets a companion of its own, so a write through one would go unseen by the other.
local function refuse_overlap(call, written)
  for i, slot in ipairs(call.slots) do
    if i ~= written and slot.type.is_array and values.overlap(slot, call.slots[written]) then
      fail("invalid_argument", "%s is written, and overlaps argument %d", argument_name(call.f, written), i)
    end
  end
end

-- Active values may travel through any array that is written, even if it is no output.
local function activate_outputs(call)
  local f = call.f
  if #f.outputs == 0 then fail("not_differentiable", "%s returns and writes no floating-point numbers", f.name) end
  for i, t in ipairs(f.parameters) do
    if t.is_real and t.written then
      activate(call, i)
      refuse_overlap(call, i)
    end
  end
  if f.result.is_real then activate(call, call.result) end
  return f.outputs
end

local function derivative_for(call, mode)
  local f, words = call.f, {call.width == 1 and mode or mode .. "," .. call.width}
  local is_forward = mode == "Forward" or mode == "ForwardSplit"
  for i = 1, call.result do
    local is_array = call.slots[i] and call.slots[i].type.is_array
    local active = is_forward and "Dual" or is_array and "Duplicated" or "Active"
    words[i + 1] = call.companions[i] and active or "Const"
  end
  local spec = table.concat(words, ",")
  f.derivatives[spec] = f.derivatives[spec]
    or create("derivative", function(place) return C.adjit_compile(f.program, f.name, spec, nil, place) end)
  return f.derivatives[spec]
end

local function entry_arguments(call)
  local arguments, pointers, count = addresses(2 * call.result), addresses(2 * call.result), 0
  local function pass(data, as_pointer)
    pointers[count] = ffi.cast("void *", data)
    arguments[count] = as_pointer and pointers + count or pointers[count]
    count = count + 1
  end
  for i = 1, call.result do
    if i < call.result then pass(call.slots[i].data, call.slots[i].type.is_array) end
    if call.companions[i] then pass(call.companions[i].data, true) end
  end
  if call.tape then pass(call.tape, true) end
  call.pointers = pointers -- the collector doesn't see `arguments` refer to them
  return arguments
end

local function write_back(call)
  for i = 1, call.result - 1 do values.write_back(call.slots[i]) end
end

local function run(call, mode, part)
  local result = call.slots[call.result]
  check(C.adjit_call(derivative_for(call, mode), part, result and result.data, entry_arguments(call)))
  if part ~= REPLAY then write_back(call) end
end

local function record(call, mode)
  call.tape = create("tape", C.adjit_tape_create)
  run(call, mode, RECORD)
  collectgarbage("step", tonumber(C.adjit_tape_size(call.tape)) / 1024) -- which it can't see for itself
end

-- One value, or a list of several.
local function gather(slots, indices)
  local list = {}
  for k, i in ipairs(indices) do list[k] = values.get(slots[i]) end
  return #list == 1 and list[1] or list
end

local function gradients(call, inputs, k)
  if inputs[k] then return values.get(call.companions[inputs[k]]), gradients(call, inputs, k + 1) end
end

function Function.__call(f, ...)
  local call = begin_call(f, {...}, select("#", ...))
  run(call, "Primal", WHOLE)
  if call.slots[call.result] then return values.get(call.slots[call.result]) end
end

local function all_inputs(f)
  local inputs = {}
  for i, t in ipairs(f.parameters) do
    if t.is_real then inputs[#inputs + 1] = i end
  end
  return inputs
end

local function first_input(f)
  local first, rival = unpack(f.first_inputs)
  if not rival then return {first} end
  local what = argument_name(f, first)
  fail("invalid_argument", "%s is written as well as read; give argnums, as %d or %d", what, first, rival)
end

local function inputs_of(f, argnums, default)
  expect("function of a program", f, "what is differentiated")
  local inputs = argnums == nil and default(f) or type(argnums) == "table" and {unpack(argnums)} or {argnums}
  for _, i in ipairs(inputs) do expect_argument(f, i) end
  if #inputs == 0 then fail("invalid_argument", "%s has no argument to differentiate by", f.name) end
  return inputs
end

function adjit.value_and_grad(f, argnums)
  local inputs = inputs_of(f, argnums, first_input)
  if not f.result.is_real then fail("invalid_argument", "%s returns %s; use vjp, not grad", f.name, f.result.text) end
  return function(...)
    local call = begin_call(f, {...}, select("#", ...))
    for _, i in ipairs(inputs) do activate(call, i) end
    activate_outputs(call)
    call.companions[call.result].data[0] = 1
    run(call, "Reverse", WHOLE)
    return values.get(call.slots[call.result]), gradients(call, inputs, 1)
  end
end

function adjit.grad(f, argnums)
  local both = adjit.value_and_grad(f, argnums)
  return function(...) return select(2, both(...)) end
end

function adjit.jvp(f, arguments, tangents)
  expect("function of a program", f, "what is differentiated")
  expect("table", arguments, "the list of arguments")
  expect("table", tangents, "the list of tangents")
  local call = begin_call(f, arguments, #arguments)
  for i, tangent in pairs(tangents) do
    expect_argument(f, i)
    if tangent then values.assign(activate(call, i), tangent, "the tangent of " .. argument_name(f, i)) end
  end
  local outputs = activate_outputs(call)
  run(call, "Forward", WHOLE)
  return gather(call.slots, outputs), gather(call.companions, outputs)
end

function adjit.vjp(f, arguments, argnums)
  local inputs = inputs_of(f, argnums, all_inputs)
  expect("table", arguments, "the list of arguments")
  local call = begin_call(f, arguments, #arguments)
  for _, i in ipairs(inputs) do activate(call, i) end
  local outputs = activate_outputs(call)
  record(call, "ReverseSplit")

  local function pullback(seed)
    if #outputs > 1 then expect("table", seed, "the list of seeds") end
    for _, companion in pairs(call.companions) do values.clear(companion) end
    local seeds = #outputs == 1 and {seed} or seed
    for k, i in ipairs(outputs) do values.assign(call.companions[i], seeds[k], "the seed") end
    run(call, "ReverseSplit", REPLAY)
    return gradients(call, inputs, 1)
  end
  return gather(call.slots, outputs), pullback
end

local function total_count(call, positions)
  local total, counted = 0, {}
  for _, i in ipairs(positions) do
    if not counted[i] then counted[i], total = true, total + values.count(real_slot(call, i)) end
  end
  return total
end

-- Whether no one can tell how often the function runs, as all that it writes can be put back.
local function may_rerun(call)
  for i, t in ipairs(call.f.parameters) do
    if t.written and not call.slots[i].count then return false end
  end
  return not call.f.has_effects
end

-- The library lays the columns out in the order of the parameters. This notes where each input's begin.
local function list_blocks(call, inputs, restores)
  local blocks, column = blocks_of(call.result), 0
  call.blocks, call.initial, call.columns = blocks, {}, {}
  for _, i in ipairs(inputs) do blocks[i - 1].is_input = true end
  for _, i in ipairs(call.f.outputs) do blocks[i - 1].is_output = true end
  for i, slot in ipairs(call.slots) do
    local block, companion = blocks[i - 1], call.companions[i]
    block.count, block.element_size = slot.count or 0, slot.type.size or 0
    block.companion = companion and companion.data
    if restores and slot.type.written then
      call.initial[i] = values.copy(slot)
      block.values, block.initial = ffi.cast("void *", slot.data), call.initial[i]
    end
    if block.is_input then call.columns[i], column = column, column + slot.count end
  end
  return blocks
end

local function make_passes(call, passes)
  local split = passes.plan.split
  local mode = (passes.plan.direction == C.ADJIT_FORWARD and "Forward" or "Reverse") .. (split and "Split" or "")
  if split then record(call, mode) end
  local derivative, arguments = derivative_for(call, mode), entry_arguments(call)
  check(C.adjit_passes_advance(passes))
  while not passes.finished do
    check(C.adjit_call(derivative, split and REPLAY or WHOLE, nil, arguments))
    check(C.adjit_passes_advance(passes))
  end
  if not split then write_back(call) end
end

local function rows_of(matrix, m, n, first, count)
  local rows = {}
  for i = 1, m do
    local row, start = new_table(count, 0), (i - 1) * n + first - 1
    for j = 1, count do row[j] = matrix[start + j] end
    rows[i] = row
  end
  return rows
end

function adjit.jacobian(f, argnums)
  local inputs = inputs_of(f, argnums, first_input)
  return function(...)
    local call, passes = begin_call(f, {...}, select("#", ...)), passes_of()
    local n, m = total_count(call, inputs), total_count(call, f.outputs)
    check(C.adjit_plan_jacobian(n, m, may_rerun(call), passes.plan))
    call.width = tonumber(passes.plan.width)
    for _, i in ipairs(inputs) do activate(call, i) end
    activate_outputs(call)
    call.matrix = doubles(m * n)
    passes.blocks, passes.block_count = list_blocks(call, inputs, not passes.plan.split), call.result
    passes.matrix, passes.element_size = call.matrix, ffi.sizeof("double")
    make_passes(call, passes)
    local found = {}
    for k, i in ipairs(inputs) do found[k] = rows_of(call.matrix, m, n, call.columns[i], call.slots[i].count) end
    return unpack(found)
  end
end

-- Every key of a program is one of its functions, so its handle lives in the metatable.
local function program_of(modules, labels)
  local program = create("program", function(place) return C.adjit_program_create(engine, place) end)
  for i, module in ipairs(modules) do
    check(C.adjit_program_add_stored_ir(program, module.ir, #module.ir, labels[i]))
    check(C.adjit_program_load_runtimes(program, module.runtime, #(module.runtime or "")))
  end
  return setmetatable({}, {
    __index = function(functions, name)
      expect("string", name, "a function's name")
      functions[name] = function_of(program, name)
      return functions[name]
    end,
  })
end

function adjit.from_ir(ir)
  expect("string", ir, "the IR")
  return program_of({{ir = ir}}, {"source.ll"})
end

function adjit.from_c(text, flags)
  expect("string", text, "the source")
  expect("table", flags or {}, "the list of flags")
  return program_of({source.module_of_c(text, flags)}, {"source.c"})
end

function adjit.from_file(paths, flags)
  local modules = {}
  if type(paths) ~= "table" then paths = {paths or false} end
  expect("table", flags or {}, "the list of flags")
  for i, path in ipairs(paths) do
    expect("string", path, "a path")
    modules[i] = source.module_of_file(path, flags)
  end
  return program_of(modules, paths)
end

return adjit
