-- Carries numbers, tables and FFI arrays to and from the memory that an entry takes.
local ffi = require "ffi"
local bit = require "bit"
local library = require "adjit.library"

local C = library.C
local VOID, INTEGER, POINTER = C.ADJIT_KIND_VOID, C.ADJIT_KIND_INTEGER, C.ADJIT_KIND_POINTER
local FLOAT, DOUBLE = C.ADJIT_KIND_FLOAT, C.ADJIT_KIND_DOUBLE
local values = {}

local function element_name(kind, size)
  if kind == INTEGER and (size == 1 or size == 2 or size == 4 or size == 8) then return ("int%d_t"):format(8 * size) end
  return kind == FLOAT and "float" or kind == DOUBLE and "double" or nil
end

-- An array that the code never looks into is taken for doubles.
local function pointee_name(described)
  if described.holds == 0 then return "double" end
  for kind = INTEGER, DOUBLE do
    if described.holds == bit.lshift(1, kind) then return element_name(kind, tonumber(described.integer_size)) end
  end
end

-- What this module needs of an adjit_type. `element` is nil if only the FFI can give such a value.
function values.type_of(described)
  local t = {text = ffi.string(described.text), is_void = described.kind == VOID, written = described.written}
  t.is_array = described.kind == POINTER
  t.element = t.is_array and pointee_name(described) or element_name(described.kind, tonumber(described.size))
  t.is_real = t.element == "float" or t.element == "double"
  t.operand = {t.is_real, t.is_array, described.read, described.written, described.written_first}
  t.pointer = ffi.typeof("const " .. (described.holds ~= 0 and t.element or "void") .. " *")
  if not t.element then return t end
  t.array, t.size = ffi.typeof(t.element .. "[?]"), ffi.sizeof(t.element)
  t.bits = tonumber(t.text:match("^i(%d+)$")) or 8 * t.size
  return t
end

local function refuse(what, format, ...) library.fail("invalid_argument", "%s " .. format, what, ...) end

local function checked_number(t, value, what)
  if type(value) == "boolean" and not t.is_real then return value and 1 or 0 end
  local is_wide = ffi.istype("int64_t", value) or ffi.istype("uint64_t", value)
  if type(value) ~= "number" and not is_wide then refuse(what, "must be a number, not %s", type(value)) end
  local number = tonumber(value)
  local fits = number % 1 == 0 and number >= -2 ^ (t.bits - 1) and number < 2 ^ t.bits
  if not (t.is_real or fits or is_wide and t.bits == 64) then
    refuse(what, "must be an integer of %d bits, not %s", t.bits, tostring(value))
  end
  return (t.is_real or number < 2 ^ 31) and value or ffi.cast("uint64_t", value)
end

local function of_table(t, given, what)
  local data = t.array(#given)
  if given[0] ~= nil then refuse(what, "has an element 0, but tables count from 1") end
  for i = 1, #given do
    local value = given[i]
    data[i - 1] = t.is_real and type(value) == "number" and value or checked_number(t, value, what .. "[" .. i .. "]")
  end
  return {type = t, data = data, count = #given, table = given}
end

local function of_cdata(t, given, what)
  local spelling = tostring(ffi.typeof(given))
  local is_array = spelling:match("%[[%d?]*%]>$") and not spelling:match("[(*]")
  if not pcall(t.pointer, given) then
    refuse(what, "must be an array of %s, not %s", t.element or "any type", spelling)
  end
  return {type = t, data = given, count = is_array and t.size and math.floor(ffi.sizeof(given) / t.size) or nil}
end

-- A slot holds a value's `data` and, unless that is a bare pointer, its `count`.
function values.slot(t, given, what)
  if t.is_array and type(given) == "cdata" then return of_cdata(t, given, what) end
  if t.is_array and not t.element then refuse(what, "points to mixed types, so it must be an FFI array or pointer") end
  if not t.element then refuse(what, "has the type %s, which Lua can't give", t.text) end
  if not t.is_array then return {type = t, data = t.array(1, checked_number(t, given, what)), count = 1} end
  if type(given) ~= "table" then refuse(what, "must be a table or an FFI array, not %s", type(given)) end
  return of_table(t, given, what)
end

function values.count(slot, what)
  return slot.count or refuse(what, "is a pointer of unknown length; give an array, or leave it constant")
end

-- Zeros in the shape of a slot, with `width` lanes for each element.
function values.companion(slot, what, width)
  local count = values.count(slot, what)
  return {type = slot.type, data = slot.type.array(count * width), count = count, table = slot.table}
end

function values.overlap(a, b)
  local start, other = ffi.cast("const char *", a.data), ffi.cast("const char *", b.data)
  local function bytes(slot) return slot.count and slot.count * slot.type.size or 1 end
  return start < other + bytes(b) and other < start + bytes(a)
end

function values.clear(slot) ffi.fill(slot.data, slot.count * slot.type.size) end

function values.assign(slot, given, what)
  local from = values.slot(slot.type, given, what)
  if from.count ~= slot.count then refuse(what, "must have %d elements, not %s", slot.count, tostring(from.count)) end
  ffi.copy(slot.data, from.data, slot.count * slot.type.size)
end

local function to_table(slot, into)
  for i = 1, slot.count do into[i] = tonumber(slot.data[i - 1]) end
  return into
end

function values.write_back(slot)
  if slot.table and slot.type.written then to_table(slot, slot.table) end
end

function values.copy(slot)
  local copy = slot.type.array(slot.count)
  ffi.copy(copy, slot.data, slot.count * slot.type.size)
  return copy
end

-- A copy, in the form in which the caller gave the slot.
function values.get(slot)
  if not slot.type.is_array then return tonumber(slot.data[0]) end
  return slot.table and to_table(slot, {}) or values.copy(slot)
end

return values
