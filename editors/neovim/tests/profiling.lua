-- From an empty editor to a comparison: nvim --headless -l profiling.lua OPTIONS_AS_JSON, in the workspace.
local diaghost = require('diaghost')
diaghost.setup(vim.json.decode(arg[1]))

local notes = {}
vim.notify = function(message)
  table.insert(notes, message)
end

local function eventually(what, condition)
  assert(vim.wait(90000, condition, 10), ('Never saw %s; notified: %s'):format(what, vim.inspect(notes)))
end

local function lines_of(name)
  local buffer = vim.fn.bufnr('diaghost://' .. name)
  return buffer > 0 and table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), '\n') or ''
end

local function line_with(code)
  return vim.fn.search(code, 'nw')
end

local function heat_at(code)
  local row = line_with(code) - 1
  local mark = vim.api.nvim_buf_get_extmarks(0, -1, { row, 0 }, { row, -1 }, { type = 'sign', details = true })[1]
  return mark and tonumber(mark[4].sign_text) or 0
end

local function record(arguments)
  notes = {}
  vim.cmd('Diaghost record ./page-phases ' .. arguments)
  eventually('the end of the recording', function()
    return (notes[1] or ''):match('%d+ samples')
  end)
  assert(lines_of('output'):match('started</b>\nfinished'))
  return vim.fn.sort(vim.fn.glob('.diaghost/sessions/*', true, true))
end

vim.cmd.edit('page-phases.c')
local before = record('700 300')[1]
eventually('the heat', function()
  return math.abs(heat_at('HOT first') - 70) < 8 and math.abs(heat_at('HOT second') - 30) < 8
end)

local document = { textDocument = { uri = vim.uri_from_bufnr(0) } }
local hints = vim.lsp.buf_request_sync(0, 'textDocument/inlayHint', document, 60000)
local hinted = vim.tbl_map(function(hint)
  return hint.position.line + 1
end, select(2, next(hints)).result)
assert(vim.list_contains(hinted, line_with('HOT first')))

vim.api.nvim_buf_set_lines(0, 0, 0, false, { '/* two new', ' * lines */' })
vim.fn.setline(line_with('HOT second'), '    sink = 0; /* HOT second */')
vim.api.nvim_exec_autocmds('TextChanged', {})
eventually('the heat follow unsaved edits', function()
  return heat_at('HOT first') > 60 and heat_at('HOT second') == 0
end)
local hot_line = line_with('HOT first')

vim.cmd('Diaghost lines')
eventually('the quickfix list', function()
  return #vim.fn.getqflist() > 0
end)
assert(vim.fn.getqflist()[1].lnum == hot_line)
vim.cmd.cclose()

vim.cmd('Diaghost tree')
eventually('the hot path', function()
  return lines_of('tree'):match('▾ main.*first_phase')
end)
vim.fn.search('▾ main')
vim.api.nvim_feedkeys('\t', 'x', false)
assert(not lines_of('tree'):match('first_phase'))
vim.api.nvim_feedkeys('\t\t', 'x', false)
eventually('the callees again', function()
  return lines_of('tree'):match('first_phase')
end)
vim.fn.search('first_phase')
vim.api.nvim_feedkeys('\r', 'x', false)
eventually('the source', function()
  return vim.fn.expand('%:t') == 'page-phases.c' and vim.fn.line('.') == hot_line
end)
assert(select(2, lines_of('tree'):gsub('first_phase', '')) == 1, 'two quick presses opened the call twice')

record('200 800')
vim.cmd('Diaghost compare ' .. before)
eventually('the comparison', function()
  return lines_of('compare'):match('%+[45]%d%.%d[^\n]* significant +second_phase')
end)

vim.cmd('Diaghost open ' .. before)
eventually('the first session again', function()
  return heat_at('HOT first') > 60
end)
vim.cmd('Diaghost close')
eventually('the heat go', function()
  return heat_at('HOT first') == 0
end)

notes = {}
vim.cmd('Diaghost record seq 200000')
eventually('the end of the output', function()
  return #notes > 0
end)
local output = vim.split(lines_of('output'), '\n')
assert(#output == 10000 and output[1] == '190002' and output[9999] == '200000')

notes = {}
vim.cmd('Diaghost open no-such-file')
eventually('the error', function()
  return (notes[1] or ''):match('no%-such%-file')
end)
io.write('done\n')
