-- Finds libadjit, declares what the module uses of it, and turns its failures into errors.
local ffi = require "ffi"
local declarations = require "adjit.declarations"

ffi.cdef(declarations)

local library = {}

local Error = {__tostring = function(e) return "adjit: " .. e.message end}

function library.fail(status, format, ...)
  error(setmetatable({status = status, message = format:format(...)}, Error))
end

-- The library and the command lie beside an installed module, or in the build folder of a checkout.
local function places()
  local build = os.getenv("ADJIT_BUILD")
  if build then return {{build .. "/libadjit.so.0", build .. "/adjit"}} end
  local up = (debug.getinfo(1, "S").source:match("^@(.*)/") or ".") .. "/../../.."
  return {
    {up .. "/build/libadjit.so.0", up .. "/build/adjit"},
    {up .. "/../lib/libadjit.so.0", up .. "/../bin/adjit"},
    {up .. "/../lib64/libadjit.so.0", up .. "/../bin/adjit"},
    {"libadjit.so.0", "adjit"},
  }
end

local loaded, C
for _, place in ipairs(places()) do
  loaded, C = pcall(ffi.load, place[1])
  library.command = place[2]
  if loaded then break end
end
if not loaded then error("adjit: " .. C .. "; install adjit, or set $ADJIT_BUILD to its build folder", 0) end
library.C = C

local statuses = {}
for name in declarations:match("(.-)adjit_status;"):gmatch("ADJIT_([%u_]+)") do
  statuses[C["ADJIT_" .. name]] = name:lower()
end

function library.check(status)
  if status == C.ADJIT_OK then return end
  library.fail(statuses[tonumber(status)] or "internal_error", "%s", ffi.string(C.adjit_last_error()))
end

local place_types = {}

-- `make(place)` leaves a handle of this kind there, which the collector will destroy.
function library.create(kind, make)
  place_types[kind] = place_types[kind] or ffi.typeof("adjit_" .. kind .. " *[1]")
  local place = place_types[kind]()
  library.check(make(place))
  return ffi.gc(place[0], C["adjit_" .. kind .. "_destroy"])
end

return library
