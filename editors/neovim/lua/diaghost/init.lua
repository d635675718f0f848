-- The :Diaghost command.
local heat = require('diaghost.heat')
local host = require('diaghost.host')
local lists = require('diaghost.lists')
local text = require('diaghost.text')
local tree = require('diaghost.tree')

local M = {}

local MAX_OUTPUT_LINES = 10000

---The handle of the session shown.
---@type string?
M.session = nil

---@param options? { cmd?: string[], path_map?: table<string, string>, prefix_maps?: table<string, string> }
function M.setup(options)
  host.options = vim.tbl_extend('force', host.options, options or {})
end

---@return string
local function current()
  return M.session or error('No session is open: use :Diaghost record or :Diaghost open', 0)
end

---@async
---@param session string?
local function show(session)
  local before = M.session
  M.session = session
  heat.show(session)
  if before then
    host.request('session/close', { session = before })
  end
end

---@param summary table
local function announce(summary)
  local lines = { ('%s: %d samples'):format(text.printable(summary.name), summary.sampleCount) }
  for _, diagnostic in ipairs(summary.diagnostics) do
    table.insert(lines, text.printable(diagnostic.message))
  end
  vim.notify(table.concat(lines, '\n'))
end

---@async
---@param target table
local function start(target)
  text.write(text.show_buffer('output'), {})
  -- A recording on another machine outlives the connection to it.
  show(host.request('session/start', { target = target, detached = host.is_remote() }).session)
end

---@async
---@param path string? The newest session if nil
---@return table summary
local function open(path)
  if path then
    return host.request('session/open', { path = host.to_host(path) })
  end
  local newest = host.request('session/list', { limit = 1 }).sessions[1]
  if not newest then
    error('This workspace has no saved session: use :Diaghost record', 0)
  end
  return host.request('session/open', { path = newest.path })
end

---@type table<string, async fun(...: string)>
local commands = {
  record = function(program, ...)
    if not program then
      error('Name the program to record', 0)
    end
    local is_project = program:match('%.%a%aproj$')
    start(is_project and { project = { path = host.to_host(program), args = { ... } } } or {
      launch = { program = program, args = { ... } },
    })
  end,
  attach = function(pid)
    start({ attach = { pid = tonumber(pid) or error('Give the id of the process to attach to', 0) } })
  end,
  stop = function()
    host.request('session/stop', { session = current() })
  end,
  open = function(path)
    local summary = open(path)
    show(summary.session)
    announce(summary)
  end,
  close = function()
    show(nil)
  end,
  compare = function(baseline_path, candidate_path)
    if not baseline_path then
      error('Name the baseline to compare with', 0)
    end
    if candidate_path then
      show(open(candidate_path).session)
    end
    local candidate, baseline = current(), open(baseline_path).session
    local ok, failure = pcall(lists.compare, baseline, candidate)
    host.request('session/close', { session = baseline })
    host.request('workspace/showSession', { session = candidate })
    if not ok then
      error(failure, 0)
    end
  end,
  lines = function()
    lists.hottest_lines(current())
  end,
  tree = function()
    tree.show(current(), 'profile/callTree')
  end,
  ['bottom-up'] = function()
    tree.show(current(), 'profile/bottomUp')
  end,
  heat = function()
    heat.enabled = not heat.enabled
    heat.refresh()
  end,
}

host.on['session/output'] = function(params)
  local buffer = vim.fn.bufnr('diaghost://output')
  if buffer > 0 and vim.api.nvim_buf_is_loaded(buffer) then
    text.append(buffer, params.text, MAX_OUTPUT_LINES)
  end
end

host.on['session/didChange'] = heat.refresh

host.on['session/didStop'] = function(params)
  heat.refresh()
  if type(params.message) == 'string' then
    vim.notify('diaghost: ' .. params.message, vim.log.levels.ERROR)
  elseif type(params.summary) == 'table' then
    announce(params.summary)
  end
end

host.on.exit = function()
  M.session = nil
  heat.show(nil)
end

---@param words string[]
function M.run(words)
  host.async(function()
    local command = commands[words[1]] or error(("There is no command '%s'"):format(words[1]), 0)
    command(unpack(words, 2))
  end)
end

---@param word string
---@param line string
---@return string[]
function M.complete(word, line)
  if line:match('^%S+%s+%S+%s') then
    return vim.fn.getcompletion(word, 'file')
  end
  return vim.tbl_filter(function(name)
    return vim.startswith(name, word)
  end, vim.fn.sort(vim.tbl_keys(commands)))
end

return M
