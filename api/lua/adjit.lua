-- Exact derivatives of compiled code, for LuaJIT. docs/lua.md is the guide.
local ffi = require "ffi"
local library = require "adjit.library"
local source = require "adjit.source"
local values = require "adjit.values"

local C, check, create, fail = library.C, library.check, library.create, library.fail
local WHOLE, RECORD, REPLAY = 0, 1, 2
local addresses = ffi.typeof("void *[?]")
local engine = create("engine", function(place) return C.adjit_engine_create(nil, place) end)
local adjit = {version = ffi.string(C.adjit_version())}

local Function = {}

local function function_of(program, name)
  local signature = create("signature", function(place) return C.adjit_program_describe(program, name, place) end)
  local f = {program = program, name = name, parameters = {}, derivatives = {}}
  for i = 1, tonumber(C.adjit_signature_count(signature)) do
    f.parameters[i] = values.type_of(C.adjit_signature_parameter(signature, i - 1))
  end
  f.result = values.type_of(C.adjit_signature_result(signature))
  C.adjit_signature_destroy(ffi.gc(signature, nil))
  if not f.result.is_void and (f.result.is_array or not f.result.element) then
    fail("invalid_argument", "%s returns %s, which Lua can't take", name, f.result.text)
  end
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
  local call = {f = f, slots = {}, companions = {}, result = count + 1}
  for i, t in ipairs(f.parameters) do call.slots[i] = values.slot(t, arguments[i], argument_name(f, i)) end
  share_tables(f, call.slots)
  if not f.result.is_void then call.slots[call.result] = values.slot(f.result, 0, "the result") end
  return call
end

local function activate(call, i)
  local slot, what = call.slots[i], argument_name(call.f, i)
  if not (slot and slot.type.is_real) then fail("invalid_argument", "%s holds no floating-point numbers", what) end
  call.companions[i] = call.companions[i] or values.companion(slot, what)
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

-- The output is the result, or else each array that is written. Active values may travel through any of those.
local function activate_outputs(call)
  local outputs = {}
  for i, t in ipairs(call.f.parameters) do
    if t.is_real and t.written then
      activate(call, i)
      refuse_overlap(call, i)
      outputs[#outputs + 1] = i
    end
  end
  if call.f.result.is_real then
    activate(call, call.result)
    return {call.result}
  end
  if #outputs == 0 then fail("not_differentiable", "%s returns and writes no floating-point numbers", call.f.name) end
  return outputs
end

local function derivative_for(call, mode)
  local f, words = call.f, {mode}
  for i = 1, call.result do
    local is_array = call.slots[i] and call.slots[i].type.is_array
    local active = mode == "Forward" and "Dual" or is_array and "Duplicated" or "Active"
    words[i + 1] = call.companions[i] and active or "Const"
  end
  local spec = table.concat(words, ",")
  f.derivatives[spec] = f.derivatives[spec]
    or create("derivative", function(place) return C.adjit_compile(f.program, f.name, spec, nil, place) end)
  return f.derivatives[spec]
end

local function run(call, mode, part)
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
  local result = call.slots[call.result]
  check(C.adjit_call(derivative_for(call, mode), part, result and result.data, arguments))
  for i = 1, part == REPLAY and 0 or call.result - 1 do values.write_back(call.slots[i]) end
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

-- An array that is only written is an output. One that is written before it is read may be scratch memory.
local function first_input(f)
  local first
  for _, i in ipairs(all_inputs(f)) do
    local t = f.parameters[i]
    if first and f.parameters[first].written_first and t.is_array and not t.written then
      local what = argument_name(f, first)
      fail("invalid_argument", "%s is written as well as read; give argnums, as %d or %d", what, first, i)
    end
    first = first or (t.read or not t.written) and i
  end
  return {first or nil}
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
  call.tape = create("tape", C.adjit_tape_create)
  run(call, "ReverseSplit", RECORD)
  collectgarbage("step", tonumber(C.adjit_tape_size(call.tape)) / 1024) -- which it can't see for itself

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

-- Every key of a program is one of its functions, so its handle lives in the metatable.
local function program_of(modules, labels)
  local program = create("program", function(place) return C.adjit_program_create(engine, place) end)
  for i, ir in ipairs(modules) do check(C.adjit_program_add_stored_ir(program, ir, #ir, labels[i])) end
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
  return program_of({ir}, {"source.ll"})
end

function adjit.from_c(text, flags)
  expect("string", text, "the source")
  expect("table", flags or {}, "the list of flags")
  return program_of({source.ir_of_c(text, flags)}, {"source.c"})
end

function adjit.from_file(paths, flags)
  local modules = {}
  if type(paths) ~= "table" then paths = {paths or false} end
  expect("table", flags or {}, "the list of flags")
  for i, path in ipairs(paths) do
    expect("string", path, "a path")
    modules[i] = source.ir_of_file(path, flags)
  end
  return program_of(modules, paths)
end

return adjit
