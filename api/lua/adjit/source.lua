-- Has the adjit command compile sources. Lua's own ways to start a process all go through a shell.
local ffi = require "ffi"
local library = require "adjit.library"

-- Under names of our own, as another module may declare these differently.
ffi.cdef [[
int adjit_lua_spawn(int *, const char *, void *, void *, const char **, char **) asm("posix_spawnp");
int adjit_lua_wait(int, int *, int) asm("waitpid");
int adjit_lua_make_file(char *, int) asm("mkstemps");
int adjit_lua_close(int) asm("close");
char *adjit_lua_describe(int) asm("strerror");
extern char **adjit_lua_environment asm("environ");
]]

local libc = ffi.C
local INTERRUPTED = 4
local source = {}

local function new_file(suffix)
  local pattern = (os.getenv("TMPDIR") or "/tmp") .. "/adjit-XXXXXX" .. suffix
  local path = ffi.new("char[?]", #pattern + 1, pattern)
  local file = libc.adjit_lua_make_file(path, #suffix)
  if file < 0 then library.fail("not_found", "cannot make %s; set $TMPDIR", pattern) end
  libc.adjit_lua_close(file)
  return ffi.string(path)
end

local function succeeds(words)
  local child, status = ffi.new("int[1]"), ffi.new("int[1]", -1)
  local list = ffi.new("const char *[?]", #words + 1)
  for i, word in ipairs(words) do list[i - 1] = word end
  local cause = libc.adjit_lua_spawn(child, words[1], nil, nil, list, libc.adjit_lua_environment)
  if cause ~= 0 then
    library.fail("not_found", "cannot run %s: %s", words[1], ffi.string(libc.adjit_lua_describe(cause)))
  end
  repeat until libc.adjit_lua_wait(child[0], status, 0) >= 0 or ffi.errno() ~= INTERRUPTED
  return status[0] == 0
end

local function read(path)
  local file, cause = io.open(path, "rb")
  if not file then library.fail("not_found", "cannot read %s", cause) end
  local bytes = file:read("*a")
  file:close()
  return bytes or library.fail("invalid_argument", "cannot read %s: it is no file", path)
end

local function with_file(suffix, use)
  local path = new_file(suffix)
  local worked, result = pcall(use, path)
  os.remove(path)
  if not worked then error(result, 0) end
  return result
end

local function compiled(path, flags, label, ir, runtime)
  local words = {library.command, "bitcode", "-o", ir, "--runtime", runtime}
  for _, flag in ipairs(flags or {}) do words[#words + 1] = "-X" .. flag end
  words[#words + 1] = "--"
  words[#words + 1] = path
  if succeeds(words) then return {ir = read(ir), runtime = read(runtime)} end
  library.fail("invalid_ir", "%s does not compile; its compiler's messages are on standard error", label or path)
end

-- A module is its `ir`, and the bytes of the shared library with Fortran's `runtime` if it needs that.
function source.module_of_file(path, flags, label)
  local bytes = read(path)
  if path:match("%.ll$") or path:match("%.bc$") then return {ir = bytes} end
  return with_file(".bc", function(ir)
    return with_file(".so", function(runtime) return compiled(path, flags, label, ir, runtime) end)
  end)
end

function source.module_of_c(text, flags)
  return with_file(".c", function(path)
    local file = assert(io.open(path, "wb"))
    assert(file:write('#line 1 "source.c"\n', text))
    assert(file:close())
    return source.module_of_file(path, flags, "the source")
  end)
end

return source
