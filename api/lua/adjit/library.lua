-- Finds libadjit, declares what the module uses of it, and turns its failures into errors.
local ffi = require "ffi"

ffi.cdef [[
typedef struct adjit_engine adjit_engine;
typedef struct adjit_program adjit_program;
typedef struct adjit_signature adjit_signature;
typedef struct adjit_derivative adjit_derivative;
typedef struct adjit_tape adjit_tape;
typedef struct adjit_options adjit_options;
typedef struct {
  int kind;
  const char *text;
  size_t size;
  unsigned holds;
  bool read, written;
  size_t integer_size;
  const char *name;
  bool written_first;
} adjit_type;

const char *adjit_version(void);
const char *adjit_last_error(void);
int adjit_engine_create(const adjit_options *, adjit_engine **);
void adjit_engine_destroy(adjit_engine *);
int adjit_program_create(adjit_engine *, adjit_program **);
void adjit_program_destroy(adjit_program *);
int adjit_program_add_stored_ir(adjit_program *, const void *, size_t, const char *);
int adjit_program_describe(adjit_program *, const char *, adjit_signature **);
void adjit_signature_destroy(adjit_signature *);
size_t adjit_signature_count(const adjit_signature *);
const adjit_type *adjit_signature_parameter(const adjit_signature *, size_t);
const adjit_type *adjit_signature_result(const adjit_signature *);
int adjit_compile(adjit_program *, const char *, const char *, const adjit_options *, adjit_derivative **);
void adjit_derivative_destroy(adjit_derivative *);
int adjit_call(const adjit_derivative *, int, void *, void **);
int adjit_tape_create(adjit_tape **);
void adjit_tape_destroy(adjit_tape *);
size_t adjit_tape_size(const adjit_tape *);
]]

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

local statuses = {
  "invalid_argument", "invalid_ir", "not_found", "not_differentiable", "frozen", "out_of_memory", "limit",
  "no_device", "internal_error", "device_error", "not_finite", "exception",
}

function library.check(status)
  if status ~= 0 then library.fail(statuses[status] or "internal_error", "%s", ffi.string(C.adjit_last_error())) end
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
